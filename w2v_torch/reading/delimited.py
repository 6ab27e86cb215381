"""CSV and TSV as spreadsheets and scripts write them."""

import csv
import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from pathlib import Path

from w2v_torch.errors import W2VError
from w2v_torch.reading.files import MAX_LINE

DELIMITERS = "\t,;|"
HEADER_SEARCH = 50  # lines of titles and notes that may stand above the header
MAX_CELL_LINES = 10_000
_TAB_CELL = re.compile(r'"((?:[^"]|"")*+)"(?=\t|\Z)|([^\t]*)')

csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))


def split_line(line: str, delimiter: str) -> list[str]:
    if '"' not in line:
        return [cell.lstrip(" ") for cell in line.split(delimiter)] if line else []
    return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])


def read_delimited(
    lines: Iterable[str], path: Path, rank_header: Callable[[list[str]], tuple[int, ...]]
) -> Iterator[list[str]]:
    """The header, then the rows. The header is the first line that `rank_header` likes best."""
    lines = iter(lines)
    top = list(islice(lines, HEADER_SEARCH))
    if not top:
        return
    splits = [(at, one, split_line(line, one)) for at, line in enumerate(top) for one in DELIMITERS]
    at, delimiter, header = max(splits, key=lambda split: rank_header(split[2]))
    yield header
    rest = chain(top[at + 1 :], lines)
    if delimiter != "\t" and len(header) == 1 and ".csv" in path.name.lower():
        delimiter = ","
    rows = _tab_rows(rest, len(header)) if delimiter == "\t" else _csv_rows(rest, delimiter)
    line = at + 2
    try:
        for row, used in rows:
            if len(header) == 1:  # one column needs no separator, so any is part of its text
                row = [delimiter.join(row)]
            if len(row) > len(header) and "".join(row[len(header) :]).strip():
                raise W2VError(
                    f"{path}, line {line}: {len(row)} cells under a header of {len(header)}; "
                    f"put quotes around text that holds {delimiter!r}"
                )
            yield row
            line = at + 2 + used
    except csv.Error as error:
        raise W2VError(f"{path}, line {line}: a quote is not closed properly ({error})") from None


def _csv_rows(lines: Iterator[str], delimiter: str) -> Iterator[tuple[list[str], int]]:
    ended = (line + "\n" for line in lines)
    reader = csv.reader(ended, delimiter=delimiter, strict=True, skipinitialspace=True)
    return ((row, reader.line_num) for row in reader)


def _split_tabs(text: str) -> list[str]:
    """Cells, unquoted only where the quotes are as a spreadsheet writes them."""
    cells, at = [], 0
    while at <= len(text) and (cell := _TAB_CELL.match(text, at)):
        cells.append(cell[2] if cell[1] is None else cell[1].replace('""', '"'))
        at = cell.end() + 1
    return cells


def _tab_rows(lines: Iterator[str], width: int) -> Iterator[tuple[list[str], int]]:
    """Scripts write TSV with no quoting and spreadsheets with it, so a quote may be just text.

    A quote joins lines only if it closes and they are not all whole rows by themselves.
    """
    ahead: deque[str] = deque()
    used = 0
    while (line := ahead.popleft() if ahead else next(lines, None)) is not None:
        used += 1
        if not line.startswith('"') and '\t"' not in line:
            yield line.split("\t"), used
            continue
        row, parts, quotes = _split_tabs(line), [line], line.count('"')
        while quotes % 2 and len(parts) < MAX_CELL_LINES:
            if (following := ahead.popleft() if ahead else next(lines, None)) is None:
                break
            parts.append(following)
            quotes += following.count('"')
        tabs = [part.count("\t") for part in parts if part]
        whole = width > 1 and all(count >= width - 1 for count in tabs)
        if len(parts) > 1 and not whole:
            joined = _split_tabs("\n".join(parts))
            if len(joined) == width and quotes % 2 == 0 and joined != "\n".join(parts).split("\t"):
                row, used, parts = joined, used + len(parts) - 1, parts[:1]
        ahead.extendleft(reversed(parts[1:]))
        yield (line.split("\t") if len(row) < width == line.count("\t") + 1 else row), used
