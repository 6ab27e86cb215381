"""The files in `conf/`: one for each choice of a model, data, an optimizer or a schedule."""

from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any

import yaml

from w2v_torch.config.targets import import_target
from w2v_torch.errors import W2VError

_PACKAGE = Path(__file__).parent.parent
CONF = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent / "conf"
GROUPS = ("model", "data", "optimizer", "schedule")
SECTIONS = (*GROUPS, "trainer")
# What says which model it is, and is no key of it. Runs of format version 1 have `kind`.
IDENTITY = ("name", "family", "kind", "rates", "_target_", "class")
_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


@cache
def choices(group: str) -> list[str]:
    return sorted(path.stem for path in (CONF / group).glob("*.yaml"))


@cache
def preset(group: str, name: str) -> dict[str, Any]:
    if name not in choices(group):
        raise W2VError(f"{group}={name} is not one of {', '.join(choices(group))}")
    text = (CONF / group / f"{name}.yaml").read_text(encoding="utf-8")
    return dict(yaml.load(text, _LOADER))


@cache
def our_models() -> dict[Any, str]:
    """Each model's class or function, with its name."""
    return {import_target(preset("model", name)["_target_"]): name for name in choices("model")}


def flatten(values: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """Nested settings as dotted keys, with `model: cbow` standing for `model.name`."""
    for name, value in values.items():
        if name in SECTIONS and isinstance(value, Mapping):
            yield from ((f"{name}.{inner}", item) for inner, item in value.items())
        else:
            yield f"{name}.name" if name in GROUPS else name, value


def section_of(values: Mapping[str, Any], section: str) -> dict[str, Any]:
    """Of dotted keys, those in one section, without its name."""
    split = ((name.partition("."), value) for name, value in values.items())
    return {last: value for (first, _, last), value in split if first == section and last}


def as_yaml(values: Mapping[str, Any]) -> str:
    return yaml.safe_dump(values, sort_keys=False, allow_unicode=True)
