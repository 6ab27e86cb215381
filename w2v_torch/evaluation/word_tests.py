"""Files of similarity ratings and of analogy questions, as people save them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from w2v_torch.data import files, tables
from w2v_torch.data.delimited import DELIMITERS, split_line
from w2v_torch.errors import W2VError

SETS = Path(__file__).parent / "sets"
WORDSIM, ANALOGIES = SETS / "wordsim353.tsv", SETS / "questions-words.txt"
_MISSING = ("nan", "na", "n/a", "null", "inf", "infinity")
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?", re.IGNORECASE)
_RATING_NAMES = ("score", "similarity", "rating", "sim", "mean", "simlex999", "human (mean)")


@dataclass(frozen=True)
class WordTest:
    """Pairs with ratings, or questions of four words with none."""

    rows: list[list[str]]
    ratings: list[float]


@cache
def wordsim() -> WordTest:
    return read_word_test(WORDSIM)


def read_word_test(path: Path, encoding: str = "utf-8") -> WordTest:
    """Rows of two words and a rating, or of four words. Titles and headers are passed over."""
    rows = [(line, cells) for line, cells in _read_cells(path, encoding) if any(cells)]
    numbers = set(filter(_NUMBER.fullmatch, {cell for _, cells in rows for cell in cells}))
    rated = [row for row in rows if not numbers.isdisjoint(row[1]) and _rating_places(row[1])]
    questions = [(line, cells) for line, cells in rows if len(cells) == 4 and all(cells)]
    if not rated and not questions:
        raise W2VError(f"{path} has no rows of two words and a rating, and none of four words")
    is_rated = len(rated) * 2 >= len(questions)
    kept = rated if is_rated else questions
    above = [row for row in rows if row[0] < kept[0][0] and len(row[1]) == len(kept[0][1])]
    header = above[0][1] if above and _is_name(above[0][1][-1]) else []
    first, good = (above or kept)[0][0], {line for line, _ in kept}
    for line, cells in rows:
        if line >= first and line not in good and cells != header:
            expected = "two words and a rating" if is_rated else "four words"
            found = " ".join(cells)[:60]
            raise W2VError(f"{path}, line {line}: expected {expected}, not {found!r}")
    if not is_rated:
        return WordTest([cells for _, cells in kept], [])
    a, b, rating = _columns(path, header, [cells for _, cells in kept])
    ratings = [float(cells[rating].replace(",", ".")) for _, cells in kept]
    return WordTest([[cells[a], cells[b]] for _, cells in kept], ratings)


def _is_name(cell: str) -> bool:
    """Of a column, rather than a rating that went missing."""
    return cell[:1].isalpha() and cell.lower() not in _MISSING


def _rating_places(cells: list[str]) -> list[int]:
    enough = sum(map(bool, cells)) >= 3
    return [at for at, cell in enumerate(cells) if enough and _NUMBER.fullmatch(cell)]


def _columns(path: Path, header: list[str], rows: list[list[str]]) -> tuple[int, int, int]:
    """The two columns of words and the one of ratings."""
    width = min(map(len, rows))
    numeric = sorted(set.intersection(*(set(_rating_places(cells)) for cells in rows)))
    textual = [at for at in range(width) if at not in numeric and all(row[at] for row in rows)]
    words = textual[:2] if len(textual) >= 2 else [0, 1]  # item IDs may be numbers
    places = [at for at in numeric if at > words[1]] or [at for at in numeric if at not in words]
    named = [at for at in places if at < len(header) and tables.fold(header[at]) in _RATING_NAMES]
    is_ragged = len({len(_rating_places(cells)) for cells in rows}) > 1  # as if 8,5 were two cells
    if len(named or places) != 1 or (is_ragged and len(header) < max(map(len, rows))):
        raise W2VError(
            f"{path} has no single column of numbers after its words; name the rating's "
            "column `score`, and put quotes around decimal commas in a comma-separated file"
        )
    return words[0], words[1], (named or places)[0]


def _read_cells(path: Path, encoding: str) -> Iterator[tuple[int, list[str]]]:
    if files.suffix(path) in tables.WORKBOOK_SUFFIXES:
        rows = next(tables.read_sheets(path))
    else:
        lines = [
            "" if line[:2] in ("# ", ": ", "#") else line
            for line in files.read_lines(path, encoding)
        ]
        filled = [line for line in lines if line.strip()]
        sample = filled[:: len(filled) // 200 + 1]
        counts = {one: sum(line.count(one) >= 2 for line in sample) for one in DELIMITERS}
        delimiter = next((one for one in DELIMITERS if 2 * counts[one] >= len(sample)), None)
        rows = [split_line(line, delimiter) if delimiter else line.split() for line in lines]
    for line, cells in enumerate(rows, 1):
        cells = list(map(str.strip, cells))
        while cells and not cells[-1]:
            cells.pop()
        yield line, cells
