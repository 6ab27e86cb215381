"""Named columns out of any table, as text, so that `007`, `NA` and `1.0` keep their spelling."""

import io
import json
import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

from w2v_torch.errors import W2VError
from w2v_torch.reading.columns import (
    Cell,
    Places,
    Row,
    as_cell,
    count_named,
    find_columns,
    matches,
    parts,
    pick,
    whole_text,
)
from w2v_torch.reading.delimited import HEADER_SEARCH, read_delimited
from w2v_torch.reading.files import is_compressed, open_bytes, read_lines, suffix

log = logging.getLogger(__name__)

JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
TABLE_SUFFIXES = (".csv", ".tsv", ".tab", ".parquet", *JSON_SUFFIXES, *WORKBOOK_SUFFIXES)


def read_table(path: Path, columns: Sequence[str], encoding: str) -> Iterator[Row]:
    """The cells of `columns` in each row. Rows with nothing in any column are not rows."""
    if suffix(path) == ".parquet":
        return _read_parquet(path, columns)
    if suffix(path) in WORKBOOK_SUFFIXES:
        return _read_workbook(path, columns)
    return parse_table(read_lines(path, encoding), path, columns)


def parse_table(lines: Iterable[str], path: Path, columns: Sequence[str]) -> Iterator[Row]:
    if suffix(path) in JSON_SUFFIXES:
        return _read_json(lines, path, columns)
    rows = read_delimited(lines, path, lambda cells: _rank_header(cells, columns))
    return _select(rows, columns, path)


def frame_rows(frame: Any, columns: Sequence[str]) -> Iterator[Row]:
    """Of a pandas or Polars DataFrame."""
    places = find_columns(list(frame.columns), columns, "the DataFrame")
    return _from_columns(lambda at: frame[frame.columns[at]].to_list(), places)


def frame_labels(frame: Any, column: str) -> list[Any] | None:
    """A column's own values, in which numbers are still numbers."""
    [[at, *others]] = find_columns(list(frame.columns), [column], "the DataFrame")
    return None if others else list(frame[frame.columns[at]].to_list())


def _from_columns(values: Callable[[int], list[Any]], places: Places) -> Iterator[Row]:
    def cells(at: int) -> Iterator[Cell]:
        return map(as_cell, values(at))

    columns = [cells(*at) if len(at) == 1 else zip(*map(cells, at), strict=True) for at in places]
    return map(list, zip(*columns, strict=True))


def _rank_header(cells: Row, columns: Sequence[str]) -> tuple[int, ...]:
    """Most wanted names first; failing that, the widest line is the one to show the user."""
    named = count_named(cells, columns)
    filled = sum(bool(cell.strip()) for cell in cells)
    short = all(len(cell) <= 40 for cell in cells)
    return named, filled if named else min(filled, 2) * short


def _select(rows: Iterator[Row], columns: Sequence[str], path: Path) -> Iterator[Row]:
    header = next(rows, None)
    if header is None:
        return
    places, padding = find_columns(header, columns, path), [""] * len(header)
    skipped = inside = 0
    for row in rows:
        if row == header or not any(map(str.strip, row)):  # joined files repeat their header
            skipped += 1
            continue
        inside = skipped
        yield pick(row if len(row) >= len(header) else row + padding, places)
    if inside:
        log.info(f"{path}: empty rows and repeated headers are not rows ({inside:,} here)")


def _read_json(lines: Iterable[str], path: Path, columns: Sequence[str]) -> Iterator[Row]:
    decode = json.JSONDecoder(parse_int=str, parse_float=str, strict=False).decode
    numbered = ((number, line) for number, line in enumerate(lines, 1) if line.strip())
    places: dict[tuple[str, ...], Places] = {}  # for each set of fields
    for number, line in numbered:
        if not places and line.lstrip().startswith("["):  # one array, not a record a line
            line = "\n".join(chain([line], (rest for _, rest in numbered)))
        try:
            value = decode(line)
        except (ValueError, RecursionError) as error:
            raise W2VError(f"{path}, line {number}: this is not JSON ({error})") from None
        for record in value if isinstance(value, list) else [value]:
            if not isinstance(record, dict):
                raise W2VError(f"{path}, line {number}: expected an object with named fields")
            if (keys := tuple(record)) not in places:
                places[keys] = [_fields(keys, column) for column in columns]
            values, here = [*record.values(), None], places[keys]
            yield pick({at: as_cell(values[at]) for at in chain.from_iterable(here)}, here)
    if seen := list(dict.fromkeys(chain.from_iterable(places))):
        wanted = [part for column in columns for part in parts(column, seen)]
        find_columns(seen, [name for name in wanted if not matches(seen, name)], path)


def _fields(keys: Sequence[str], column: str) -> list[int]:
    """A field that one record lacks is at -1, and empty."""
    return [[*matches(keys, part), -1][0] for part in parts(column, keys)]


def _read_parquet(path: Path, columns: Sequence[str]) -> Iterator[Row]:
    import pyarrow.parquet

    with open_bytes(path) as file:
        try:
            source = io.BytesIO(file.read()) if is_compressed(path) else file
            table = pyarrow.parquet.ParquetFile(source, page_checksum_verification=True)
            header = table.schema_arrow.names
            places = find_columns(header, columns, path)
            names = list({header[at] for at in chain.from_iterable(places)})
            for batch in table.iter_batches(8192, columns=names):
                values = {header.index(name): batch[name].to_pylist() for name in names}
                yield from _from_columns(values.__getitem__, places)
        except (pyarrow.ArrowException, UnicodeError) as error:
            raise W2VError(f"cannot read {path} as Parquet: {error}") from None


def read_sheets(path: Path) -> Iterator[list[Row]]:
    from python_calamine import CalamineError, CalamineWorkbook

    with open_bytes(path) as file:
        try:
            book = CalamineWorkbook.from_filelike(io.BytesIO(file.read()))
            for name in book.sheet_names:
                sheet = book.get_sheet_by_name(name, load_merged_cells=False)
                yield [list(map(whole_text, row)) for row in sheet.to_python()]
        except CalamineError as error:
            raise W2VError(f"cannot read {path} as a workbook: {error}") from None


def _read_workbook(path: Path, columns: Sequence[str]) -> Iterator[Row]:
    """Every sheet that has the columns."""
    sheets = []
    for rows in filter(None, read_sheets(path)):
        top = rows[:HEADER_SEARCH]
        header = max(top, key=lambda cells: _rank_header(cells, columns))
        sheets.append((_rank_header(header, columns)[0], rows[top.index(header) :]))
    best = max((named for named, _ in sheets), default=0)
    for named, rows in sheets:
        if named == best:
            yield from _select(iter(rows), columns, path)
