"""From label cells to each row's labels: lists, printed lists and indicator columns."""

import re
from collections.abc import Container, Mapping
from itertools import chain
from typing import Any

import yaml

from w2v_torch.errors import W2VError
from w2v_torch.reading.cells import are_texts, cell_text, is_list, items_of
from w2v_torch.reading.columns import Column
from w2v_torch.reading.label_sets import label_key

Labels = tuple[str, ...]

_YES = {"1", "true", "t", "yes", "y", "wahr", "ja", "vrai", "oui", "verdadero", "sí", "si"}
_NO = {"0", "-1", "false", "f", "no", "n", "falsch", "nein", "faux", "non", "falso", "-", ""}
_MISSING = {"na", "nan", "n/a", "null", "none"}
_BRACKETED = re.compile(r"\s*(?:\[(.*)\]|\{(.*)\}|(?:c|set)?\((.*)\))\s*", re.DOTALL)
_ITEM = re.compile(
    r"""(?:np\.\w+\(|u)?(?:'((?:[^'\\]|\\.)*)'|"((?:[^"\\]|\\.)*)")\)?|([^,\s][^,]*)"""
)
_PRINTED_DICT = re.compile(r"""\s*\{\s*(["']).*?\1\s*:.*\}\s*""", re.DOTALL)
_NUMBER = re.compile(r"[-+]?\d*[.,]?\d+")
_NO_NAMES = "the labels are a matrix of 0 and 1 with no names; give each row's list of labels, or "
_NO_NAMES += "a table with a named column for each label"


def row_labels(
    columns: list[Column], separator: str | None, known: Container[str] = ()
) -> tuple[list[Labels], bool]:
    """Each row's labels, and whether the cells have a form that could hold several, or none.

    `separator` is `data.label_separator`. A cell that is a `known` label stays whole.
    """
    cells = [column if are_texts(column) else list(map(_hashable, column)) for _, column in columns]
    distinct = list(map(set, cells))
    are_flags = _find_indicators([name for name, _ in columns], cells, distinct)
    found = []
    meaning: dict[Any, Labels]
    for (name, _), column, values, is_flag in zip(columns, cells, distinct, are_flags, strict=True):
        if is_flag:
            meaning = {value: (name.strip(),) if _is_set(value) else () for value in values}
        else:
            meaning = _split_cells(values, separator, known)
        found.append(list(map(meaning.__getitem__, column)))
    if len(found) == 1:
        return found[0], any(not isinstance(cell, str) or cell == "[]" for cell in distinct[0])
    return [tuple(dict.fromkeys(chain(*row))) for row in zip(*found, strict=True)], True


def _hashable(cell: Any) -> Any:
    if isinstance(cell, Mapping):
        return _set_keys(cell)
    return tuple(items_of(cell)) if is_list(cell) else cell_text(cell)


def _is_flag(value: Any) -> bool:
    return isinstance(value, str) and label_key(value) in _YES | _NO | _MISSING


def _is_set(value: str) -> bool:
    return label_key(value) not in _NO | _MISSING


def _set_keys(cell: Mapping[Any, Any]) -> Labels:
    flags = {str(name): cell_text(value) for name, value in cell.items()}
    if not all(map(_is_flag, flags.values())):
        raise W2VError(f"the label {dict(cell)!r:.60} is neither text nor names with 0 and 1")
    return tuple(name for name, flag in flags.items() if _is_set(flag))


def _find_indicators(
    names: list[str], cells: list[list[Any]], distinct: list[set[Any]]
) -> list[bool]:
    """Which of several columns only say whether the label that is their name applies."""
    if len({re.sub(r"\.\d+$", "", name) for name in names}) == 1:
        return [False] * len(names)
    values = set().union(*distinct)
    marks = {label_key(v) if isinstance(v, str) else v for v in values} - _NO - _MISSING
    are_flags = [len(marks) == 1 or all(map(_is_flag, column)) for column in distinct]
    if not all(are_flags) and all(_NUMBER.fullmatch(str(mark)) for mark in marks):
        rows = (list(filter(None, row)) for row in zip(*cells, strict=True))
        if any(len(set(row)) < len(row) for row in rows) or re.search("[.,]", "".join(marks)):
            raise W2VError(f"the columns {', '.join(names)} hold scores; make them 0 and 1")
        return [False] * len(names)  # of labels that are numbers
    if any(is_flag and name.isdecimal() for name, is_flag in zip(names, are_flags, strict=True)):
        raise W2VError(_NO_NAMES)
    return are_flags


def _split_cells(
    cells: set[Any], separator: str | None, known: Container[str]
) -> dict[Any, Labels]:
    texts = [cell for cell in cells if isinstance(cell, str) and cell.strip() not in known]
    lists = {} if separator == "none" else _printed_lists(texts)
    split = {}
    for cell in cells:
        items = lists.get(cell, [cell] if isinstance(cell, str) else cell)
        if separator not in (None, "none"):
            items = [part for item in items for part in item.split(separator)]
        split[cell] = list(filter(None, map(str.strip, items)))
    widths = {len(items) for items in split.values() if items}
    keys = {label_key(item) for items in split.values() for item in items}
    if len(widths) == 1 and widths != {1} and keys <= {"0", "1", "true", "false"}:
        raise W2VError(_NO_NAMES)
    return {cell: tuple(dict.fromkeys(items)) for cell, items in split.items()}


def _printed_lists(cells: list[str]) -> dict[str, Labels]:
    """Cells such as `['a', 'b']`. `[deleted]` and `(none)` are lists only among other lists."""
    insides = {
        cell: match[match.lastindex or 0] for cell in cells if (match := _BRACKETED.fullmatch(cell))
    }
    are_lists = any(re.search("""^ *['"]|,""", inside) for inside in insides.values())
    are_bits = all(re.fullmatch(r"[01. ]+ [01. ]+", inside) for inside in insides.values())
    return {cell: _items(cell, inside) for cell, inside in insides.items() if are_lists or are_bits}


def _items(cell: str, inside: str) -> Labels:
    if _PRINTED_DICT.fullmatch(cell):
        try:
            return _set_keys(yaml.load(cell, yaml.BaseLoader))
        except yaml.YAMLError:
            raise W2VError(f"cannot read the labels {cell[:60]!r}") from None
    if re.fullmatch(r"[\d. ]+", inside):  # as NumPy prints numbers
        return tuple(number.rstrip(".") for number in inside.split())
    return tuple(
        _unescaped(single or double) + bare for single, double, bare in _ITEM.findall(inside)
    )


def _unescaped(text: str) -> str:
    """JSON writes `é` as `\\u00e9`."""
    return text.encode("latin-1", "backslashreplace").decode("unicode_escape", "replace")
