"""Files of similarity ratings and of analogy questions, as people save them."""

import re
from dataclasses import dataclass
from functools import cache
from itertools import chain, filterfalse
from pathlib import Path

from w2v_torch.errors import W2VError
from w2v_torch.reading import files, tables
from w2v_torch.reading.columns import fold
from w2v_torch.reading.delimited import DELIMITERS, split_line

SETS = Path(__file__).parent / "sets"
WORDSIM, ANALOGIES = SETS / "wordsim353.tsv", SETS / "questions-words.txt"
_MISSING = ("nan", "na", "n/a", "null", "inf", "infinity")
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?", re.IGNORECASE)
_COMMENT = re.compile(r"\n(?:[#:] .*|#(?=\n|$))")
_RATING_NAMES = ("score", "similarity", "rating", "sim", "mean", "simlex999", "human (mean)")

Cells = tuple[str, ...]


@dataclass(frozen=True)
class WordTest:
    """Pairs with ratings, or questions of four words with none."""

    rows: list[Cells]
    ratings: list[float]


@cache
def wordsim() -> WordTest:
    return read_word_test(WORDSIM)


def read_word_test(path: Path, encoding: str = "utf-8") -> WordTest:
    """Rows of two words and a rating, or of four words. Titles and headers are passed over."""
    lines = _read_cells(path, encoding)
    numbers = set(filter(_NUMBER.fullmatch, set(chain.from_iterable(lines))))
    rated = [at for at, cells in enumerate(lines if numbers else ()) if _is_rated(cells, numbers)]
    questions = [at for at, cells in enumerate(lines) if len(cells) == 4 and "" not in cells]
    if not rated and not questions:
        raise W2VError(f"{path} has no rows of two words and a rating, and none of four words")
    is_rated = len(rated) * 2 >= len(questions)
    kept = rated if is_rated else questions
    rows = [lines[at] for at in kept]
    header, first = _find_start(lines[: kept[0]], rows)
    is_kept = set(kept).__contains__
    for at in filterfalse(is_kept, range(first, len(lines))):
        if lines[at] and lines[at] != header:
            expected = "two words and a rating" if is_rated else "four words"
            found = " ".join(lines[at])[:60]
            raise W2VError(f"{path}, line {at + 1}: expected {expected}, not {found!r}")
    if not is_rated:
        return WordTest(rows, [])
    a, b, rating = _columns(path, header, rows, numbers)
    ratings = [float(cells[rating].replace(",", ".")) for cells in rows]
    return WordTest([(cells[a], cells[b]) for cells in rows], ratings)


def _is_rated(cells: Cells, numbers: set[str]) -> bool:
    return len(cells) - cells.count("") >= 3 and not numbers.isdisjoint(cells)


def _find_start(above: list[Cells], rows: list[Cells]) -> tuple[Cells, int]:
    """The header, if there is one, and the first line that is no title.

    A title is not as wide as a row, and is not made of the rows' own words.
    """
    for at, cells in enumerate(above):
        if len(cells) == len(rows[0]):
            is_name = cells[-1][:1].isalpha() and cells[-1].lower() not in _MISSING
            return cells if is_name else (), at
        if len(cells) > 2 and set(cells) <= set(chain.from_iterable(rows)):
            return (), at
    return (), len(above)


def _columns(
    path: Path, header: Cells, rows: list[Cells], numbers: set[str]
) -> tuple[int, int, int]:
    """The two columns of words and the one of ratings."""
    columns = list(zip(*rows, strict=False))
    numeric = [at for at, cells in enumerate(columns) if numbers.issuperset(cells)]
    textual = [at for at, cells in enumerate(columns) if at not in numeric and all(cells)]
    words = textual[:2] if len(textual) >= 2 else [0, 1]  # item IDs may be numbers
    places = [at for at in numeric if at > words[1]] or [at for at in numeric if at not in words]
    named = [at for at in places if at < len(header) and fold(header[at]) in _RATING_NAMES]
    spare = chain.from_iterable(cells[len(columns) :] for cells in rows if len(cells) > len(header))
    if len(named or places) != 1 or not numbers.isdisjoint(spare):  # as if 8,5 were two cells
        raise W2VError(
            f"{path} has no single column of numbers after its words; name the rating's "
            "column `score`, and put quotes around decimal commas in a comma-separated file"
        )
    return words[0], words[1], (named or places)[0]


def _read_cells(path: Path, encoding: str) -> list[Cells]:
    """Each line's cells, with none for a comment or an empty line."""
    if files.suffix(path) in tables.WORKBOOK_SUFFIXES:
        return list(map(_trimmed, next(tables.read_sheets(path))))
    lines = _COMMENT.sub("\n", "\n" + "".join(files.read_text(path, encoding))).split("\n")[1:]
    filled = list(filter(str.strip, lines))
    sample = filled[:: len(filled) // 50 + 1]
    for delimiter in DELIMITERS:
        if 2 * sum(line.count(delimiter) >= 2 for line in sample) >= len(sample):
            return [_trimmed(split_line(line, delimiter)) for line in lines]
    return list(map(tuple, map(str.split, lines)))


def _trimmed(cells: list[str]) -> Cells:
    cells = list(map(str.strip, cells))
    while cells and not cells[-1]:
        cells.pop()
    return tuple(cells)
