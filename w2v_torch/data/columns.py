"""Cells, and the columns of a header that a user's names stand for."""

import re
from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any

from w2v_torch.errors import W2VError

Cell = str | list[str]  # a list is of tokens, or of labels
Row = list[Any]  # of cells
Places = list[list[int]]  # for each wanted column, where it stands: several are joined


def cell_text(value: Any) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, Iterable) and getattr(value, "ndim", True):
        raise W2VError(f"expected text but found {type(value).__name__}: {value!r:.40}")
    return "" if value is None or str(value) in ("nan", "<NA>", "NaT") else str(value)


def whole_text(value: Any) -> str:
    """For workbooks, which keep every number as a float, as pandas does with IDs that have gaps."""
    return cell_text(int(value) if isinstance(value, float) and value.is_integer() else value)


def as_cell(value: Any) -> Cell:
    if isinstance(value, set | frozenset):
        return sorted(map(whole_text, value))
    if isinstance(value, list | tuple) or getattr(value, "ndim", False):
        return list(map(whole_text, value))
    return cell_text(value)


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
        message += ", or for rows of items with no header, set data.tokenizer=items"
    raise W2VError(message)


def pick(cells: Any, places: Places) -> Row:
    return [cells[at[0]] if len(at) == 1 else _join([cells[i] for i in at]) for at in places]


def _join(cells: list[Cell]) -> str:
    return " ".join(cell if isinstance(cell, str) else " ".join(cell) for cell in cells)
