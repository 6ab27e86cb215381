"""Files of similarity ratings and of analogy questions, as people save them."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

from w2v_torch.config import DataSettings
from w2v_torch.errors import W2VError
from w2v_torch.reading import files, header
from w2v_torch.reading.binary_tables import WORKBOOK_SUFFIXES, read_sheets
from w2v_torch.reading.cells import is_list, items_of
from w2v_torch.reading.columns import fold
from w2v_torch.reading.sources import Wanted, is_path, read_batches
from w2v_torch.reading.text_files import JSON_SUFFIXES

_MISSING = ("nan", "na", "n/a", "null", "inf", "infinity")
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?", re.IGNORECASE)
_COMMENT = re.compile(r"\n(?:[#:] .*|#(?=\n|$))")
_RATING_NAMES = ("score", "similarity", "rating", "sim", "mean", "simlex999", "human (mean)")
_INDEX_NAMES = ("", "id", "index", "idx", "row", "no", "nr", "#", "unnamed: 0", "pair id")
_WORD_NAME = re.compile(r"(word|w|term|question)? ?[1-4a-d]|answer|target|expected|solution")

Cells = tuple[str, ...]


@dataclass(frozen=True)
class WordTest:
    """Pairs with ratings, or questions of four words with none."""

    rows: list[Cells]
    ratings: list[float]


def read_word_test(source: Any, encoding: str = "utf-8") -> WordTest:
    """Rows of two words and a rating, or of four words. Titles and headers are passed over."""
    where = source if is_path(source) else "the test"
    lines = _without_index(_named_analogies(_read_cells(source, encoding)))
    numbers = set(filter(_NUMBER.fullmatch, set(chain.from_iterable(lines))))
    widths = Counter(len(cells) for cells in lines if len(cells) > 2)
    if not widths:
        raise W2VError(f"{where} has no rows of two words and a rating, and none of four words")
    rated = [at for at, cells in enumerate(lines if numbers else ()) if _is_rated(cells, numbers)]
    width = 5 if widths[5] > widths[4] else 4
    questions = [at for at, cells in enumerate(lines) if len(cells) == width and "" not in cells]
    if not rated and not questions:
        raise W2VError(f"{where} has no rows of two words and a rating, and none of four words")
    is_rated = len(rated) * 2 >= len(questions)
    kept = rated if is_rated else questions
    rows = [lines[at] for at in kept]
    names, first = _find_start(lines[: kept[0]], rows)
    for at in sorted(set(range(first, len(lines))).difference(kept)):
        if lines[at] and lines[at] != names:
            expected = "two words and a rating" if is_rated else "four words"
            found = " ".join(lines[at])[:60]
            raise W2VError(f"{where}, line {at + 1}: expected {expected}, not {found!r}")
    if not is_rated:
        return WordTest(_questions(rows, where), [])
    a, b, rating = _columns(where, names, rows, numbers)
    ratings = [float(cells[rating].replace(",", ".")) for cells in rows]
    return WordTest([(cells[a], cells[b]) for cells in rows], ratings)


def _named_analogies(lines: list[Cells]) -> list[Cells]:
    """If a header names four words, as in `word1 word2 word3 target`, only those columns."""
    for start, names in enumerate(lines[: header.HEADER_SEARCH]):
        places = [at for at, name in enumerate(names) if _WORD_NAME.fullmatch(fold(name))]
        if len(places) == 4 and len({names[at] for at in places}) == 4:
            places.sort(key=lambda at: (len(names[at]) > 1 and names[at].isalpha(), names[at]))
            body = [() if cells == names else cells for cells in lines[start:]]
            picked = ([(*cells, *[""] * len(names))[at] for at in places] for cells in body)
            return [()] * start + list(map(_trimmed, picked))
    return lines


def _without_index(lines: list[Cells]) -> list[Cells]:
    """A first column that numbers the rows is neither a word nor a rating."""
    wide = [cells for cells in lines if len(cells) > 2]
    start = next((at for at, cells in enumerate(wide) if cells[0].isdecimal()), len(wide))
    name = fold(wide[start - 1][0]) if start else None
    body = [cells for cells in wide[start:] if not start or cells != wide[start - 1]]
    if not body or name in _RATING_NAMES or not all(cells[0].isdecimal() for cells in body):
        return lines
    firsts = [int(cells[0]) for cells in body]
    counts_up = firsts[0] <= 1 and firsts == list(range(firsts[0], firsts[0] + len(body)))
    precedes_words = len(set(firsts)) == len(body) and not any(c[1].isdecimal() for c in body)
    if name in _INDEX_NAMES or precedes_words or (counts_up and len(body[0]) > 3):
        return [cells[1:] for cells in lines]
    return lines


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


def _questions(rows: list[Cells], where: object) -> list[Cells]:
    """Without a fifth column that names their section, and so has the fewest values."""
    if len(rows[0]) == 4:
        return rows
    first, last = (len({cells[at] for cells in rows}) for at in (0, -1))
    if first == last:
        raise W2VError(f"{where} has five words in a row, and an analogy has four")
    return [cells[1:] if first < last else cells[:-1] for cells in rows]


def _columns(
    where: object, names: Cells, rows: list[Cells], numbers: set[str]
) -> tuple[int, int, int]:
    """The two columns of words and the one of ratings."""
    columns = list(zip(*rows, strict=False))
    numeric = [at for at, cells in enumerate(columns) if numbers.issuperset(cells)]
    textual = [at for at, cells in enumerate(columns) if at not in numeric and all(cells)]
    headed = [at for at in textual if at < len(names) and _WORD_NAME.fullmatch(fold(names[at]))]
    words = (headed if len(headed) >= 2 else textual)[:2]
    words = words if len(words) == 2 else [0, 1]  # item IDs may be numbers
    numeric = [at for at in numeric if at >= len(names) or fold(names[at]) not in _INDEX_NAMES]
    places = [at for at in numeric if at > words[1]] or [at for at in numeric if at not in words]
    named = [at for at in places if at < len(names) and fold(names[at]) in _RATING_NAMES]
    spare = chain.from_iterable(cells[len(columns) :] for cells in rows if len(cells) > len(names))
    is_unclear = len(named or places) != 1 or (len(textual) >= 4 and not named)
    if is_unclear or not numbers.isdisjoint(spare):  # as if 8,5 were two cells
        raise W2VError(
            f"{where} has no single column of numbers after two words; name the rating's "
            "column `score`, and put quotes around decimal commas in a comma-separated file"
        )
    return words[0], words[1], (named or places)[0]


def _read_cells(source: Any, encoding: str) -> list[Cells]:
    """Each line's cells, with none for a comment or an empty line."""
    if not is_path(source) or files.suffix(Path(source)) in (".parquet", *JSON_SUFFIXES):
        return _named_cells(source, encoding)
    path = Path(source)
    if files.suffix(path) in WORKBOOK_SUFFIXES:
        sheets = [rows for _, rows in read_sheets(path, Counter())]
        return list(map(_trimmed, chain.from_iterable(sheets)))
    lines = _COMMENT.sub("\n", "\n" + "".join(files.read_text(path, encoding))).split("\n")[1:]
    filled = list(filter(str.strip, lines))
    sample = filled[:: len(filled) // 50 + 1]
    for delimiter in header.DELIMITERS:
        if 2 * sum(line.count(delimiter) >= 2 for line in sample) >= len(sample):
            return [_trimmed(line.cells) for line in _split(lines, delimiter)]
    return list(map(tuple, map(str.split, lines)))


def _split(lines: list[str], delimiter: str) -> list[header.Line]:
    """Each line by itself, so that a stray quote joins none."""
    return [header.split_lines([line], delimiter)[0] for line in lines]


def _named_cells(source: Any, encoding: str) -> list[Cells]:
    data, lines = DataSettings(encoding=encoding, tokenizer="whitespace"), []
    for batch in read_batches(source, data, Wanted(every_column=True)):
        columns = map(batch.cells, range(len(batch.names)))
        if batch.origin == "list":
            rows = [row if is_list(row) else str(row).split() for row in batch.cells(0)]
        else:
            is_named = not all(map(str.isdecimal, batch.names))
            rows = [*[batch.names] * is_named, *zip(*columns, strict=True)]
        lines += [_trimmed(items_of(row)) for row in rows]
    return lines


def _trimmed(cells: list[str]) -> Cells:
    cells = list(map(str.strip, cells))
    while cells and not cells[-1]:
        cells.pop()
    return tuple(cells)
