"""A key is a dataclass field that carries its type, its range and its help."""

import math
import numbers
import os
import re
from collections.abc import Mapping
from dataclasses import Field, field, fields
from typing import Any, Literal, get_args, get_origin

from w2v_torch.errors import W2VError

_PAIR = re.compile(r"""\s*(?:'([^']*)'|"([^"]*)"|([^,]+?))\s*:\s*([-+.\de]+)\s*(?:,|$)""")


def key(default: Any, help: str, low: float = -math.inf, high: float = math.inf) -> Any:
    return field(default=default, metadata={"help": help, "low": low, "high": high})


def keys_of(section: Any, prefix: str = "") -> dict[str, Field[Any]]:
    return {prefix + entry.name: entry for entry in fields(section) if entry.metadata}


def alternatives(entry: Field[Any]) -> list[Any]:
    """The types and literal values that a key accepts."""
    is_union = get_args(entry.type) and get_origin(entry.type) is not Literal
    found: list[Any] = []
    for kind in get_args(entry.type) if is_union else [entry.type]:
        found += get_args(kind) if get_origin(kind) is Literal else [get_origin(kind) or kind]
    return found


def checked(name: str, entry: Field[Any], value: Any) -> Any:
    allowed, limits = alternatives(entry), entry.metadata
    if isinstance(value, os.PathLike):
        value = os.fspath(value)
    if name.endswith("_column") and _is_number(value):
        return str(value)
    if _is_number(value) and limits["low"] <= value <= limits["high"]:
        if float in allowed:
            return float(value)
        if int in allowed and value == int(value):
            return int(value)
    if dict in allowed and (weights := _as_weights(value)) is not None:
        return weights
    is_plain = isinstance(value, str | bool | None) and value != ""
    if is_plain and (type(value) in allowed or value in allowed):
        return value
    raise W2VError(f"{name}={value!r:.80}: it must be {_describe_values(entry)}")


def _is_number(value: Any) -> bool:
    return isinstance(value, numbers.Real) and not isinstance(value, bool) and math.isfinite(value)


def _as_weights(value: Any) -> dict[str, float] | None:
    """From a mapping, or from `{Rückgabe:5}`, whose names Hydra's grammar would not take."""
    if isinstance(value, str) and value[:1] + value[-1:] == "{}" and not _PAIR.sub("", value[1:-1]):
        try:
            value = {"".join(name): float(weight) for *name, weight in _PAIR.findall(value[1:-1])}
        except ValueError:
            return None
    if not isinstance(value, Mapping) or not all(_is_number(w) and w > 0 for w in value.values()):
        return None
    return {str(name): float(weight) for name, weight in value.items()}


def _describe_values(entry: Field[Any]) -> str:
    low, high = entry.metadata["low"], entry.metadata["high"]
    span = f" from {low:,} to {high:,}" if high < math.inf else f" from {low:,}"
    words = {
        int: f"a whole number{span}",
        float: f"a number{span}",
        bool: "true or false",
        str: "text",
        dict: "a mapping to numbers above 0",
        type(None): "null",
    }
    return " or ".join(words.get(one, one) for one in alternatives(entry))
