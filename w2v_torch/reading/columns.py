"""Cells, and the columns of a header that a user's names stand for."""

import re
from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any

from w2v_torch.errors import W2VError

Cell = str | list[str]  # a list is of tokens, or of labels
Row = list[Any]  # of cells
Places = list[list[int]]  # for each wanted column, where it stands: several make one


def cell_text(value: Any) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, Iterable) and getattr(value, "ndim", True):
        raise W2VError(f"expected text but found {type(value).__name__}: {value!r:.40}")
    return "" if value is None or str(value) in ("nan", "<NA>", "NaT") else str(value)


def whole_text(value: Any) -> str:
    """101.0 as `101`: workbooks keep every number as a float, and pandas IDs that have gaps."""
    return cell_text(int(value) if isinstance(value, float) and value.is_integer() else value)


def as_cell(value: Any) -> Cell:
    if isinstance(value, str):
        return value
    return _flattened(value) if _is_list(value) else cell_text(value)


def _is_list(value: Any) -> bool:
    return isinstance(value, list | tuple | set | frozenset) or bool(getattr(value, "ndim", 0))


def _flattened(value: Any) -> list[str]:
    if not _is_list(value):
        return [whole_text(value)]
    items = [text for item in value for text in _flattened(item)]
    return sorted(items) if isinstance(value, set | frozenset) else items


def fold(name: Any) -> str:
    return " ".join(str(name).replace("_", " ").split()).casefold()


def matches(header: Sequence[Any], column: str) -> list[int]:
    """Where a name stands: as written, or else whatever its letter case or stray spaces."""
    exact = [at for at, name in enumerate(header) if str(name) == column]
    return exact or [at for at, name in enumerate(header) if fold(name) == fold(column)]


def parts(column: str, header: Sequence[Any] = ()) -> list[str]:
    """`subject+body` names two columns, unless the header has one of that very name."""
    several = [part for part in re.split("[+,]", column) if part.strip()]
    return several if len(several) > 1 and not matches(header, column) else [column]


def count_named(cells: Sequence[str], columns: Sequence[str]) -> int:
    """How many of the wanted names a line has, which tells a header from other lines."""
    return len(_names(*columns).intersection(map(fold, cells)))


@cache
def _names(*columns: str) -> frozenset[str]:
    return frozenset(fold(name) for column in columns for name in (column, *parts(column)))


def find_columns(header: Sequence[Any], columns: Sequence[str], where: object) -> Places:
    return [[_find(header, part, where) for part in parts(column, header)] for column in columns]


def _find(header: Sequence[Any], column: str, where: object) -> int:
    if len(found := matches(header, column)) == 1:
        return found[0]
    names = ", ".join(repr(str(name)[:40]) for name in header[:30] if name != "") or "none"
    problem = "more than one column" if found else "no column"
    message = f"{where} has {problem} {column!r}; the columns found are {names}"
    if column in ("text", "label"):
        message += f"; choose with data.{column}_column= (after training, --{column}-column)"
    if column == "text" and all(str(name).strip().isdecimal() for name in header):
        message += ", or if the rows are items with no header, set data.tokenizer=items"
    raise W2VError(message)


def pick(cells: Any, places: Places) -> Row:
    """Several columns give a tuple of their cells."""
    return [cells[at[0]] if len(at) == 1 else tuple(cells[i] for i in at) for at in places]


def as_text(cell: Cell | tuple[Cell, ...], keep_lists: bool) -> Cell:
    """A tab separates tokens for every tokenizer."""
    if isinstance(cell, str) or (keep_lists and isinstance(cell, list)):
        return cell
    return "\t".join(_flattened(cell))
