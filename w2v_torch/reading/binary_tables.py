"""Parquet files and workbooks."""

import io
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

lazy import pyarrow.parquet
lazy from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from w2v_torch.errors import W2VError
from w2v_torch.reading.cells import whole_text
from w2v_torch.reading.columns import Batch, find_places, missing
from w2v_torch.reading.files import is_compressed, open_bytes
from w2v_torch.reading.header import HEADER_SEARCH, Line, find_header, no_header, only_rows

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")


def read_parquet(path: Path, columns: Sequence[str]) -> Iterator[Batch]:
    """With no `columns`, all of them."""
    with open_bytes(path) as file:
        try:
            source = io.BytesIO(file.read()) if is_compressed(path) else file
            table = pyarrow.parquet.ParquetFile(  # buffered, since a row group may be any size
                source, buffer_size=1 << 20, pre_buffer=False, page_checksum_verification=True
            )
            names = table.schema_arrow.names
            places = {at for one in columns for at in find_places(names, one, path, True)}
            for rows in table.iter_batches(8192, columns=[names[at] for at in places] or None):
                yield Batch(path, rows.schema.names, list(map(with_strings, rows.columns)))
        except (pyarrow.ArrowException, UnicodeError) as error:
            raise W2VError(f"cannot read {path} as Parquet: {error}") from None


def with_strings(column: Any) -> Any:
    """Impala, Hive and older Spark store text as bytes."""
    if "binary" not in str(column.type):
        column.validate(full=True)
        return column
    return list(map(_decoded, column.to_pylist()))


def _decoded(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_decoded, value))
    return value.decode() if isinstance(value, bytes) else value


def read_sheets(path: Path, passed_over: Counter[str]) -> Iterator[tuple[str, list[list[str]]]]:
    """The name and the rows of each sheet that a person sees."""
    with open_bytes(path) as file:
        try:
            book = CalamineWorkbook.from_filelike(io.BytesIO(file.read()))
            for sheet in book.sheets_metadata:
                if sheet.visible != SheetVisibleEnum.Visible:
                    passed_over["hidden sheets"] += 1
                    continue
                rows = book.get_sheet_by_name(sheet.name, load_merged_cells=False).to_python()
                if rows:
                    yield sheet.name, [list(map(whole_text, row)) for row in rows]
        except CalamineError as error:
            raise W2VError(f"cannot read {path} as a workbook: {error}") from None


def read_workbook(
    path: Path, columns: Sequence[str], header: bool | None, passed_over: Counter[str]
) -> Iterator[Batch]:
    """Every sheet that has the text's column, which is the first. It must have the others too."""
    batches, others = [], []
    for name, rows in read_sheets(path, passed_over):
        where = f"{path}, sheet {name!r}"
        top = [Line(at, cells) for at, cells in enumerate(rows[:HEADER_SEARCH], 1)]
        found = Line(0, [str(at + 1) for at in range(len(rows[0]))])
        if header is not False:
            found = find_header(top, columns, bool(header)) or Line(0, [])
        if not missing(found.cells, columns):
            passed_over["lines above the header"] += max(found.end - 1, 0)
            body = rows[found.end :]
            cells = [[row[at] for row in body] for at in range(len(found.cells))]
            batches.append(only_rows(Batch(where, found.cells, cells), 0, passed_over))
        elif (partial := find_header(top, columns[:1])) and partial.end < len(rows):
            raise no_header(top, columns, where)
        else:
            passed_over[f"rows of sheet {name!r}, which has no column {columns[0]!r}"] += len(rows)
            others.append((len(rows), no_header(top, columns, where)))
    if others and not batches:
        raise max(others, key=lambda other: other[0])[1]
    yield from batches
