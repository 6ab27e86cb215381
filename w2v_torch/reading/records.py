"""JSON: a record on each line, an array of records, or an object of columns."""

import json
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

lazy import pyarrow.json

from w2v_torch.errors import W2VError
from w2v_torch.reading.cells import Number
from w2v_torch.reading.columns import Batch, fold, matches, parts

_decode = json.JSONDecoder(parse_int=Number, parse_float=Number, strict=False).decode


def record_in(line: str) -> dict[str, Any] | None:
    try:
        value = _decode(line)
    except ValueError, RecursionError:
        return None
    return value if isinstance(value, dict) else None


def read_json(blocks: Iterator[str], path: Path, columns: Sequence[str]) -> Iterator[Batch]:
    """`blocks` are of whole lines."""
    start = next(blocks, "")
    first, _, rest = start.lstrip().partition("\n")
    record = record_in(first)
    if first and (record is None or (not rest.strip() and _holds_columns(record))):
        yield _from_document(_parse("".join([start, *blocks]), path, 1), path)
        return
    line, names = 1, list(record or ())
    for block in chain([start], blocks):
        batch = _by_pyarrow(block, path, record or {}, columns)
        if batch is None:  # a column of mixed types, or with gaps
            numbered = enumerate(block.split("\n"), line)
            records = [_parse(text, path, at) for at, text in numbered if text.strip()]
            batch = from_records(records, path, names)
            names = batch.names
        if len(batch):
            yield batch
        line += block.count("\n")


def _parse(text: str, path: Path, line: int) -> Any:
    try:
        return _decode(text)
    except (ValueError, RecursionError) as error:
        line += getattr(error, "lineno", 1) - 1
        reason = getattr(error, "msg", error)
        raise W2VError(f"{path}, line {line}: this is not JSON ({reason})") from None


def _by_pyarrow(
    block: str, path: Path, first: dict[str, Any], columns: Sequence[str]
) -> Batch | None:
    """It takes only the wanted fields, if every record has them as strings or whole numbers."""
    names = list(first)
    found = [matches(names, part) for column in columns for part in parts(column, names)]
    if not found or not all(found):
        return None
    wanted = [names[at] for at in chain.from_iterable(found)]
    schema = pyarrow.schema(
        {n: "int64" if isinstance(first[n], Number) else "string" for n in wanted}
    )
    data = block.encode()
    reading = pyarrow.json.ReadOptions(block_size=1 << 20)
    parsing = pyarrow.json.ParseOptions(schema, unexpected_field_behavior="ignore")
    try:
        table = pyarrow.json.read_json(pyarrow.py_buffer(data), reading, parsing)
        table.validate(full=True)
    except pyarrow.ArrowException:
        return None
    if any(column.null_count for column in table.columns):
        return None
    cells = [c if c.type == "string" else list(map(str, c.to_pylist())) for c in table.columns]
    return Batch(path, table.column_names, cells)


def _holds_columns(value: Mapping[str, Any]) -> bool:
    is_column = [isinstance(cells, list | dict) for cells in value.values()]
    return all(is_column) and len(set(map(len, value.values()))) == 1


def _from_document(value: Any, path: Path) -> Batch:
    if not isinstance(value, dict):
        return from_records(value if isinstance(value, list) else [value], path)
    if not _holds_columns(value):
        return from_records([value], path)
    [first, *_] = value.values()
    rows = list(first) if isinstance(first, dict) else range(len(first))  # pandas writes dicts
    try:
        return Batch(path, list(value), [[cells[row] for row in rows] for cells in value.values()])
    except KeyError, TypeError:
        raise W2VError(f"{path} is neither a list of records nor an object of columns") from None


def from_records(records: list[Any], where: object, names: Sequence[str] = ()) -> Batch:
    """A field that a record lacks is empty. `names` are those of the earlier records."""
    if not all(isinstance(record, Mapping) for record in records):
        raise W2VError(f"{where}: expected an object with named fields for each row")
    shapes = dict.fromkeys(map(tuple, records))
    spellings: dict[str, list[Any]] = {}  # `Text` in one record is `text` in another
    for key in dict.fromkeys(chain(names, *shapes)):
        alike = (name for name in spellings if fold(name) == fold(str(key)))
        apart = (name for name in alike if not any(name in s and key in s for s in shapes))
        spellings.setdefault(next(apart, str(key)), []).append(key)
    columns = []
    for first, *others in spellings.values():
        cells = [record.get(first) for record in records]
        for key in others:
            cells = [record.get(key, cell) for record, cell in zip(records, cells, strict=True)]
        columns.append(cells)
    return Batch(where, list(spellings), columns)
