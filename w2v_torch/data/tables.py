"""Named columns out of any table, as text, so that `007`, `NA` and `1.0` keep their spelling."""

import io
import json
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

from w2v_torch.data.delimited import HEADER_SEARCH, read_delimited
from w2v_torch.data.files import is_compressed, open_bytes, read_lines, suffix
from w2v_torch.errors import W2VError

ITEM_SEPARATOR = "\x1f"  # between the items of a cell that holds a list
JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
TABLE_SUFFIXES = (".csv", ".tsv", ".tab", ".parquet", *JSON_SUFFIXES, *WORKBOOK_SUFFIXES)

Row = list[str]


def cell_text(value: Any) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, set | frozenset):
        value = sorted(map(cell_text, value))
    if isinstance(value, list | tuple) or getattr(value, "ndim", False):
        return ITEM_SEPARATOR.join(map(cell_text, value))
    if isinstance(value, bytes | dict):
        raise W2VError(f"expected text but found {type(value).__name__}: {value!r:.40}")
    return "" if value is None or str(value) in ("nan", "<NA>", "NaT") else str(value)


def fold(name: Any) -> str:
    return " ".join(str(name).replace("_", " ").split()).casefold()


def find_columns(header: Sequence[Any], columns: Sequence[str], where: object) -> list[int]:
    """Where each column stands in `header`, whatever its letter case or stray spaces."""
    places = []
    for column in columns:
        matches = [at for at, name in enumerate(header) if str(name) == column]
        matches = matches or [at for at, name in enumerate(header) if fold(name) == fold(column)]
        if len(matches) != 1:
            found = ", ".join(repr(str(name)[:40]) for name in header[:30] if name != "") or "none"
            problem = "more than one column" if matches else "no column"
            raise W2VError(f"{where} has {problem} {column!r}; the columns found are {found}")
        places.append(matches[0])
    return places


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


def frame_column(frame: Any, column: str) -> list[Any]:
    """The values in a column of a pandas or Polars DataFrame."""
    [at] = find_columns(list(frame.columns), [column], "the DataFrame")
    return list(frame[frame.columns[at]].to_list())


def frame_rows(frame: Any, columns: Sequence[str]) -> Iterator[Row]:
    cells = [map(cell_text, frame_column(frame, column)) for column in columns]
    return map(list, zip(*cells, strict=True))


def _rank_header(cells: Row, columns: Sequence[str]) -> tuple[int, ...]:
    """Most wanted names first; failing that, the widest line is the one to show the user."""
    named = len(set(map(fold, columns)) & set(map(fold, cells)))
    filled = sum(bool(cell.strip()) for cell in cells)
    short = all(len(cell) <= 40 for cell in cells)
    return named, filled if named else min(filled, 2) * short


def _select(rows: Iterator[Row], columns: Sequence[str], path: Path) -> Iterator[Row]:
    header = next(rows, None)
    if header is None:
        return
    places, padding = find_columns(header, columns, path), [""] * len(header)
    for row in rows:
        if row != header and any(map(str.strip, row)):  # joined files repeat their header
            row = row if len(row) >= len(header) else row + padding
            yield [row[at] for at in places]


def _read_json(lines: Iterable[str], path: Path, columns: Sequence[str]) -> Iterator[Row]:
    decode = json.JSONDecoder(parse_int=str, parse_float=str, strict=False).decode
    numbered = ((number, line) for number, line in enumerate(lines, 1) if line.strip())
    places: dict[tuple[str, ...], list[str | None]] = {}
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
                folded = {fold(name): name for name in keys}
                places[keys] = [c if c in record else folded.get(fold(c)) for c in columns]
            yield [cell_text(record.get(name)) for name in places[keys]]
    if places:
        seen = list(dict.fromkeys(chain.from_iterable(places)))
        find_columns(seen, [c for c in columns if fold(c) not in map(fold, seen)], path)


def _read_parquet(path: Path, columns: Sequence[str]) -> Iterator[Row]:
    import pyarrow.parquet

    with open_bytes(path) as file:
        try:
            source = io.BytesIO(file.read()) if is_compressed(path) else file
            table = pyarrow.parquet.ParquetFile(source, page_checksum_verification=True)
            header = table.schema_arrow.names
            names = [header[at] for at in find_columns(header, columns, path)]
            for batch in table.iter_batches(8192, columns=names):
                cells = [map(cell_text, batch[name].to_pylist()) for name in names]
                yield from map(list, zip(*cells, strict=True))
        except (pyarrow.ArrowException, UnicodeError) as error:
            raise W2VError(f"cannot read {path} as Parquet: {error}") from None


def read_sheets(path: Path) -> Iterator[list[Row]]:
    from python_calamine import CalamineError, CalamineWorkbook

    def shown(value: Any) -> str:  # a workbook keeps every number as a float
        return cell_text(int(value) if isinstance(value, float) and value.is_integer() else value)

    with open_bytes(path) as file:
        try:
            book = CalamineWorkbook.from_filelike(io.BytesIO(file.read()))
            for name in book.sheet_names:
                sheet = book.get_sheet_by_name(name, load_merged_cells=False)
                yield [list(map(shown, row)) for row in sheet.to_python()]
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
