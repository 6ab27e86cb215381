"""Which line of a table names its columns, and what separates its cells."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from typing import NamedTuple

from w2v_torch.errors import W2VError
from w2v_torch.reading.columns import Batch, fold, missing, no_column
from w2v_torch.reading.files import MAX_LINE

DELIMITERS = "\t,;|"
HEADER_SEARCH = 50  # lines of titles and notes that may stand above the header
_NO_HEADER = (
    "; if it has no header, set data.header=false (after training, --header false) "
    "and name its columns by number, from 1"
)
_ONE_ITEM_A_ROW = "; if each row is one item of an order, also set data.group_column="

csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))


class Line(NamedTuple):
    """One way to read a line near the top of a table."""

    end: int  # the number of its last line: a quoted cell may span several
    cells: list[str]
    delimiter: str = ""

    @property
    def filled(self) -> int:
        return sum(bool(cell.strip()) for cell in self.cells)


def split_lines(lines: Sequence[str], delimiter: str) -> list[Line]:
    ended = (line + "\n" for line in lines)
    reader = csv.reader(ended, delimiter=delimiter, skipinitialspace=True)
    return [Line(reader.line_num, cells, delimiter) for cells in reader]


def find_header(
    lines: Sequence[Line], columns: Sequence[str], is_promised: bool = False
) -> Line | None:
    """The first line that names the columns, unless it is a row that happens to hold a name."""
    hopeful = _mentioning(lines, columns)
    naming = sorted((line for line in hopeful if not missing(line.cells, columns)), key=_earliest)
    if not naming:
        return None
    first = naming[0]
    if first.filled == 1:  # a title such as "Reviews" may stand over `id,reviews`
        wider = (line for line in naming if line.filled > 1 and line.end <= first.end + 3)
        first = next(wider, first)
    names = [column for column in columns if not column.isdecimal()]
    if len(names) > 1 or (names and any(mark in names[0] for mark in "+,")):
        return first
    if not names and not is_promised and not _counts_from_zero(first.cells):
        return None
    above = [line for line in lines if line.delimiter == first.delimiter and line.end < first.end]
    is_under_a_row = bool(above) and above[-1].filled > len(first.cells) / 2
    return None if is_under_a_row else first


def _mentioning(lines: Sequence[Line], columns: Sequence[str]) -> list[Line]:
    """Those with a word of a column's name. It is much quicker to find that than a whole name."""
    words = re.findall(r"[^\W_]+", " ".join(columns).casefold()) or [""]
    mentions = re.compile("|".join(words)).search
    return [line for line in lines if mentions("".join(line.cells).casefold())]


def _earliest(line: Line) -> tuple[int, int]:
    return line.end, -len(line.cells)


def _counts_from_zero(cells: list[str]) -> bool:
    """pandas names columns so when they have no names."""
    names = list(filter(None, cells))
    return len(names) > 1 and names == list(map(str, range(len(names))))


def no_header(lines: Sequence[Line], columns: Sequence[str], where: object) -> W2VError:
    """Show the user the line that looks most like a header: the first of the usual width."""
    delimiter = next(iter(steady_delimiters(lines)), "")
    split = [line for line in lines if line.delimiter == delimiter] or lines
    width = usual_width(split)
    shown = next((line for line in split if line.filled > width / 2), split[0])
    hopeful = _mentioning(lines, columns)
    partial = [line for line in hopeful if len(missing(line.cells, columns)) < len(columns)]
    shown = min([shown, *partial], key=lambda line: (line.filled < 2, *_earliest(line)))
    absent = missing(shown.cells, columns) or columns
    advice = _NO_HEADER + (_ONE_ITEM_A_ROW if list(columns) == ["text"] else "")
    if absent[0] == columns[0] != "text":
        advice = "; after training, --text-column names another" + advice
    return no_column(shown.cells, absent[0], where, advice)


def usual_width(lines: Sequence[Line]) -> int:
    widths = Counter(len(line.cells) for line in lines if line.filled)
    return max(widths, key=lambda width: (widths[width], width), default=1)


def steady_delimiters(lines: Sequence[Line], fewest: int = 2) -> list[str]:
    """Those that split the most lines, and over half of them, into the same number of cells."""
    shares = {}
    for delimiter in DELIMITERS:
        split = [line for line in lines if line.delimiter == delimiter and line.filled]
        width = usual_width(split)
        if width >= fewest:
            shares[delimiter] = sum(len(line.cells) == width for line in split) / len(split)
    if shares.get("\t", 0) > 0.5:  # text is full of commas, but seldom has tabs
        return ["\t"]
    return [one for one, share in shares.items() if share == max(shares.values()) > 0.5]


def _is_total(cells: list[str]) -> bool:
    label, *sums = [fold(cell) for cell in cells if cell.strip()] or [""]
    is_named = re.fullmatch("(grand )?totals?:?|sum:?", label) and fold(cells[0]) == label
    return bool(is_named and sums) and all(re.fullmatch(r"[-\d.,]+", cell) for cell in sums)


def only_rows(batch: Batch, at: int, passed_over: Counter[str]) -> Batch:
    """Without empty rows, repeats of the header or a total. Column `at` shows where to look."""
    names = list(map(fold, batch.names))
    longest = max(map(len, names)) + 8
    cells = batch.cells(at)
    short = set(compress(cells, map(longest.__ge__, map(len, cells))))
    suspects = {cell for cell in short if fold(cell) in ("", *names)}
    if len(batch) > 1 and _is_total([str(column[-1]) for column in batch.columns]):
        passed_over["rows of totals"] += 1
        batch = replace(batch, columns=[column[:-1] for column in batch.columns])
    if not suspects:
        return batch
    columns = list(map(batch.cells, range(len(names))))
    is_row = [True] * len(batch)
    has_names = len(names) > 1 and not all(map(str.isdecimal, filter(None, names)))
    for row in compress(range(len(batch)), map(suspects.__contains__, columns[at])):
        cells = [fold(column[row]) for column in columns]
        if not any(cells) or (has_names and cells == names):
            passed_over["repeated headers" if any(cells) else "empty rows"] += 1
            is_row[row] = False
        elif has_names and sorted(cells) == sorted(names):
            raise W2VError(f"{batch.where} repeats its header in another order; split the file")
    return replace(batch, columns=[list(compress(column, is_row)) for column in columns])
