"""A cell's value as text, so that `007`, `NA` and `1.0` keep their spelling."""

import json
import os
from collections.abc import Iterable, Sequence
from decimal import Decimal
from typing import Any

from w2v_torch.errors import W2VError

Document = str | Sequence[str]  # a text, or its tokens


class Number(str):
    """A JSON number as it was written, so that 1.10 is not 1.1."""


def cell_text(value: Any) -> str:
    """A missing value is empty."""
    if isinstance(value, str):
        return value
    if isinstance(value, os.PathLike):
        raise W2VError(f"found the path {value} among texts; name a folder or a glob instead")
    if isinstance(value, Iterable) and getattr(value, "ndim", True):
        raise W2VError(f"expected text but found {type(value).__name__}: {value!r:.40}")
    if hasattr(value, "detach"):  # a tensor of one number
        value = value.item()
    return "" if value is None or str(value) in ("nan", "<NA>", "NaT") else str(value)


def whole_text(value: Any) -> str:
    """101.0 as `101`: workbooks keep every number as a float, and pandas IDs that have gaps."""
    return cell_text(int(value) if isinstance(value, float) and value.is_integer() else value)


def is_list(value: Any) -> bool:
    is_single = isinstance(value, str | bytes | dict) or getattr(value, "ndim", 1) == 0
    return isinstance(value, Iterable) and not is_single


def items_of(value: Any) -> list[str]:
    """The texts in a list, however deeply it is nested."""
    if not is_list(value):
        return [whole_text(value)]
    items = [text for item in value for text in items_of(item)]
    return sorted(items) if isinstance(value, set | frozenset) else items


def as_document(value: Any, lists_are_tokens: bool = True) -> Document:
    """A list that is not of tokens is of sentences. A tab separates tokens for every tokenizer."""
    if not is_list(value):
        return cell_text(value)
    if not lists_are_tokens:
        return "\t".join(items_of(value))
    if isinstance(value, set | frozenset):
        return items_of(value)
    return value.tolist() if hasattr(value, "tolist") else list(value)


def copy_of(value: Any) -> Any:
    """A cell that is only passed on: its text, or a list or an object as it is."""
    return _with_numbers(value) if isinstance(value, list | dict) else cell_text(value)


def _with_numbers(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _with_numbers(item) for name, item in value.items()}
    if isinstance(value, list):
        return list(map(_with_numbers, value))
    if not isinstance(value, Number):
        return value
    number = json.loads(value)
    return number if Decimal(repr(number)) == Decimal(value) else str(value)  # no digit is lost


def flat_text(copy: Any) -> str:
    """A `copy_of` for a table, where a list or an object is written as JSON."""
    return copy if isinstance(copy, str) else json.dumps(copy, ensure_ascii=False, default=str)


def are_texts(cells: Iterable[Any]) -> bool:
    return set(map(type, cells)) <= {str}
