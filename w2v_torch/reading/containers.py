"""Data in Python: frames, arrays, records, and any iterable of texts or of token lists."""

from collections.abc import Container, Iterable, Iterator, Mapping, Sequence, Sized
from dataclasses import replace
from itertools import islice
from typing import Any

from w2v_torch.config import DataSettings
from w2v_torch.errors import W2VError
from w2v_torch.reading.binary_tables import with_strings
from w2v_torch.reading.cells import is_list
from w2v_torch.reading.columns import Batch, fold, missing
from w2v_torch.reading.records import from_records

_ROWS = 4096  # taken from a generator at a time


def as_table(source: Any) -> Batch | None:
    """A container that names its columns, or None."""
    where = f"the {type(source).__name__}"
    if hasattr(source, "iloc") and source.ndim == 2:  # pandas, whose names may repeat
        names, columns = list(source.columns), [column for _, column in source.items()]
    elif hasattr(source, "schema") and hasattr(source, "column_names"):  # Arrow
        names, columns = source.column_names, list(map(with_strings, source.columns))
    elif names := _column_names(source):
        columns = [source[name] for name in names]
        if not all(is_list(c) and isinstance(c, Sized) for c in columns):
            raise W2VError(f"{where} must have a list of cells under each column's name")
        if len(set(map(len, columns))) > 1:
            raise W2VError(f"the columns of {where} differ in length")
    else:
        return None
    return Batch(where, list(map(str, names)), columns, "frame")


def _column_names(source: Any) -> list[Any]:
    """Of a dict, a Hugging Face dataset, a Polars frame or a NumPy array of records."""
    if isinstance(source, Mapping):
        return list(source)
    names = getattr(source, "column_names", None) or getattr(source, "columns", None)
    return list(names or getattr(getattr(source, "dtype", None), "names", None) or ())


def as_list(source: Any) -> list[Any]:
    """The items of an array, a tensor, a series or an iterable. One column gives its cells."""
    if getattr(source, "ndim", 1) == 2 and source.shape[1] == 1:
        source = source[:, 0]
    for method in ("tolist", "to_list", "to_pylist"):
        if hasattr(source, method):
            return list(getattr(source, method)())
    return list(source)


def read_container(
    source: Any, data: DataSettings, columns: Sequence[str], tokens: Container[str] = ()
) -> Iterator[Batch]:
    """`tokens` are known to be single ones, although they may hold spaces."""
    if (table := as_table(source)) is not None:
        yield replace(table, names=_names(table.names, data, columns))
        return
    if not is_list(source) or hasattr(source, "nnz"):
        raise W2VError(f"expected a path, a table or texts, not {type(source).__name__}")
    names: Sequence[str] = ()
    for rows in _chunks(source):
        if isinstance(rows[0], Mapping):
            batch = replace(from_records(rows, "the records", names), origin="frame")
            names = batch.names
        elif data.pair_column:
            batch = Batch("the pairs", list(columns[:2]), _halves(rows), "list")
        else:
            rows = _unwrapped(rows, tokens) if data.tokenizer == "words" else rows
            batch = Batch("the list of texts", [columns[0]], [rows], "list")
        yield batch


def _names(names: list[str], data: DataSettings, columns: Sequence[str]) -> list[str]:
    """A table's names as the settings know them."""
    if data.header is False and missing(names, ["text"]):
        return [str(at + 1) for at in range(len(names))]
    if data.header is False:
        return [{"text": data.text, "label": data.labels}.get(fold(name), name) for name in names]
    is_the_text = len(names) == len(columns) == 1 and not data.text_column
    return list(columns) if is_the_text else names


def _chunks(source: Iterable[Any]) -> Iterator[list[Any]]:
    if isinstance(source, Sized):
        return filter(None, [as_list(source)])
    rows = iter(source)
    return iter(lambda: list(islice(rows, _ROWS)), [])


def _halves(pairs: list[Any]) -> list[list[Any]]:
    if not all(is_list(pair) and len(pair) == 2 for pair in pairs):
        raise W2VError("this model compares two texts; give each row as a pair of them")
    return [[pair[at] for pair in pairs] for at in (0, 1)]


def _unwrapped(rows: list[Any], tokens: Container[str]) -> list[Any]:
    """Lists of one length that hold sentences are a table's rows, and not lists of tokens."""
    if not all(isinstance(row, list | tuple) and len(row) == len(rows[0]) for row in rows):
        return rows
    for column in zip(*rows[:1000], strict=True):
        phrases = [c for c in column if isinstance(c, str) and " " in c and c not in tokens]
        if phrases and len(rows[0]) == 1:
            return [row[0] for row in rows]
        sentences = [phrase for phrase in phrases if phrase.count(" ") > 1]
        if 2 * len(sentences) > len(column):
            raise W2VError(
                f"each row has {len(rows[0])} cells, such as {sentences[0][:40]!r}; give one "
                "column of texts or a DataFrame, or for lists of items set tokenizer='items'"
            )
    return rows
