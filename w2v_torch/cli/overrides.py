"""From what was typed to Hydra's overrides.

Hydra alone would take `+model.dimm=3` in silence, and misread paths such as `a,b.txt` or `1.10`.
"""

import os
import re
from typing import NamedTuple

lazy from hydra.core.override_parser.overrides_parser import OverridesParser
lazy from hydra.core.override_parser.types import Quote, QuotedString
lazy from hydra.errors import HydraException

from w2v_torch.config.choices import GROUPS, choices, preset
from w2v_torch.config.keys import alternatives
from w2v_torch.config.resolving import check_key
from w2v_torch.config.targets import import_target
from w2v_torch.errors import W2VError
from w2v_torch.families.settings import all_keys, model_for

_COMPONENTS = ("model", "optimizer", "schedule")
_OUTSIDE_BRACES = re.compile(r",(?![^{]*\})")


class Typed(NamedTuple):
    values: dict[str, str]  # by key, as they were typed
    for_hydra: list[str]  # its own settings, such as hydra/launcher=joblib


def read_arguments(arguments: list[str], folder: str | None) -> Typed:
    """A key that does not exist is refused here, before anything slow is imported."""
    typed = Typed({}, [])
    for argument in arguments:
        key, equals, value = argument.partition("=")
        key = key.lstrip("+")
        if not equals:
            is_key = key in all_keys() or key in GROUPS
            fix = "put no space before =" if is_key else f"for a corpus, write data.path={argument}"
            raise W2VError(f"expected KEY=VALUE, not {argument!r}; {fix}")
        key = "out" if key in ("hydra.run.dir", "hydra.sweep.dir") else key
        if key.startswith(("hydra.", "hydra/")):
            typed.for_hydra.append(argument)
        else:
            typed.values[key] = value
    for key, value in typed.values.items():
        if key in GROUPS and not folder and re.fullmatch(r"\w+", value) and value != "null":
            preset(key, value)  # whose refusal lists the choices
        elif key not in groups(folder) and not _may_be_own(key, typed, folder):
            check_key(key, all_keys())
    if "model._target_" in typed.values and "model" not in typed.values and not folder:
        first = typed.values["model._target_"].split(",")[0]
        typed.values["model"] = model_for(import_target(first, "model._target_"))
    return typed


def _may_be_own(key: str, typed: Typed, folder: str | None) -> bool:
    """Whether it may be an argument of a class, which is asked once the run begins."""
    section, _, last = key.partition(".")
    if section == "optimizer":
        return bool(last)
    return section in _COMPONENTS and (bool(folder) or f"{section}._target_" in typed.values)


def groups(folder: str | None) -> list[str]:
    if folder and not os.path.isdir(folder):
        raise W2VError(f"--config-dir {folder} is not a folder")
    own = [entry.name for entry in os.scandir(folder) if entry.is_dir()] if folder else []
    return [*GROUPS, *own]


def as_override(key: str, value: str, sweep: bool, folder: str | None) -> tuple[str, bool]:
    """The override, and whether it has several values."""
    takes = alternatives(all_keys()[key]) if key in all_keys() else []
    if str in takes or (dict in takes and "{" in value):
        value = ",".join(_quoted(key, one) for one in _texts(value, sweep))
    prefix = "" if key in GROUPS else "+" if key in groups(folder) else "++"
    try:
        is_swept = OverridesParser.create().parse_override(f"{key}={value}").is_sweep_override()
    except HydraException:
        raise W2VError(f"{key}={value} cannot be read as a value; put quotes around text") from None
    if is_swept and not sweep:
        raise W2VError(f"{key}={value} is several values; add -m to sweep over them")
    if key in GROUPS and is_swept and not folder and "(" not in value:
        for name in set(value.split(",")).difference(choices(key), ["null"]):
            preset(key, name)
    return f"{prefix}{key}={value}", is_swept


def _texts(value: str, sweep: bool) -> list[str]:
    if not sweep or _exists(value) or unquoted(value) != value:
        return [value]
    texts = _OUTSIDE_BRACES.split(re.sub(r"^choice\((.*)\)$", r"\1", value))
    return texts if all(texts) else [value]


def _exists(path: str) -> bool:
    return os.path.exists(os.path.expanduser(path))


def unquoted(value: str) -> str:
    is_quoted = re.fullmatch("\"[^\"]*\"|'[^']*'", value) and not _exists(value)
    return value[1:-1] if is_quoted else value


def _quoted(key: str, text: str) -> str:
    """`${...}` is an interpolation, unless an input of that very name exists."""
    if text == "null":
        return text
    is_literal = key != "out" and _exists(text)
    return QuotedString(literal(text) if is_literal else unquoted(text), Quote.single).with_quotes()


def literal(text: str) -> str:
    """Text in which OmegaConf finds no interpolation."""
    return re.sub(r"(\\*)\$\{", r"\1\1\\${", text)
