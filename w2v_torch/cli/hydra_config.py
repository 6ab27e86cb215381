"""From overrides to settings. All the Hydra code is here.

Hydra composes the configs and expands sweeps. It does not launch the run: it would reuse folders,
take `+model.dimm=3` in silence, and misread paths such as `a,b.txt` or `1.10`.
"""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import product
from pathlib import Path
from typing import Any

from hydra import compose, initialize_config_dir
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException
from yaml import YAMLError

from w2v_torch import config
from w2v_torch.errors import W2VError
from w2v_torch.resolving import alternatives, check_key, resolve

Overrides = dict[str, str]  # values as they were typed


@contextmanager
def _as_one_line() -> Iterator[None]:
    try:
        yield
    except (HydraException, OmegaConfBaseException, YAMLError, UnicodeError) as error:
        raise W2VError(" ".join(str(error).split("\n\n")[0].split("\nSee ")[0].split())) from None


def _is_text(key: str) -> bool:
    return key in config.KEYS and str in alternatives(key)


def expand(arguments: list[str], sweep: bool, own_groups: list[str]) -> list[Overrides]:
    """The overrides of each trial. A key that does not exist stops the whole sweep."""
    options: dict[str, list[str]] = {}
    for argument in arguments:
        key, equals, value = argument.partition("=")
        key = key.lstrip("+")
        if not equals:
            is_key = key in config.KEYS or key in config.GROUPS
            fix = "put no space before =" if is_key else f"for a corpus, write data.path={argument}"
            raise W2VError(f"expected KEY=VALUE, not {argument!r}; {fix}")
        if key not in (*config.GROUPS, *own_groups):
            key = "out" if key in ("hydra.run.dir", "hydra.sweep.dir") else key
            check_key(key)
        options[key] = _values(key, value, sweep)
    return [dict(zip(options, values, strict=True)) for values in product(*options.values())]


def _values(key: str, value: str, sweep: bool) -> list[str]:
    if _is_text(key):
        is_list = sweep and all(value.split(",")) and _unquoted(value) == value
        is_path = os.path.exists(os.path.expanduser(value))
        return value.split(",") if is_list and not is_path else [value]
    try:
        override = OverridesParser.create().parse_override(f"{key}={value}")
    except HydraException:
        raise W2VError(f"{key}={value} cannot be read as a value") from None
    if not override.is_sweep_override():
        return [value]
    if not sweep:
        raise W2VError(f"{key}={value} is several values; add -m to sweep over them")
    with _as_one_line():
        if override.value_type and override.value_type.name == "GLOB_CHOICE_SWEEP":
            return list(override.value().filter(config.choices(key)))  # type: ignore[union-attr]
        return list(override.sweep_string_iterator())


def _unquoted(value: str) -> str:
    is_quoted = re.fullmatch("\"[^\"]*\"|'[^']*'", value) and not os.path.exists(value)
    return value[1:-1] if is_quoted else value


def own_groups(folder: str | None) -> list[str]:
    if folder and not os.path.isdir(folder):
        raise W2VError(f"--config-dir {folder} is not a folder")
    return [path.name for path in Path(folder).iterdir() if path.is_dir()] if folder else []


def settings_for(overrides: Overrides, folder: str | None, name: str | None) -> config.Settings:
    groups = (*config.GROUPS, *own_groups(folder))
    for group in overrides.keys() & config.GROUPS:
        if not (folder and Path(folder, group, f"{overrides[group]}.yaml").exists()):
            config.preset(group, overrides[group])  # whose refusal lists the choices
    texts = {key: _text(value) for key, value in overrides.items() if _is_text(key)}
    others = {key: value for key, value in overrides.items() if key not in texts}
    passed = [f"{'' if key in groups else '++'}{key}={value}" for key, value in others.items()]

    has_main = folder is not None and (name is not None or Path(folder, "config.yaml").exists())
    main, other = (folder, config.CONF) if has_main else (config.CONF, folder)
    passed += [f"hydra.searchpath=['file://{os.path.abspath(other)}']"] if other else []
    with _as_one_line(), initialize_config_dir(os.path.abspath(str(main)), version_base="1.3"):
        composed = _compose(name or "config", passed, groups)
        values = dict(config.flatten(OmegaConf.to_container(composed, resolve=True)))  # type: ignore[arg-type]
    return resolve(_chosen(values, overrides) | texts)


def _chosen(values: dict[str, Any], overrides: Overrides) -> dict[str, Any]:
    """Leave out what only repeats one of our defaults, which `init=` may then replace."""
    chosen = dict(values)
    for group in filter(lambda group: values.get(f"{group}.name"), config.GROUPS):
        for last, default in config.preset(group, values[f"{group}.name"]).items():
            key = f"{group}.{last}"
            if last != "name" and key not in overrides and values.get(key, default) == default:
                chosen.pop(key, None)
    return chosen


def _text(value: str) -> str | None:
    return None if value == "null" else _unquoted(value)


def _compose(name: str, overrides: list[str], groups: tuple[str, ...]) -> Any:
    """Hydra wants `+group=` if the main config has no such group, and `group=` if it has."""
    try:
        return compose(name, overrides)
    except HydraException as error:
        for at, override in enumerate(overrides):
            key = override.partition("=")[0].lstrip("+")
            if key in groups and override[0] != "+" and f"Could not override '{key}'" in str(error):
                added = [*overrides[:at], f"+{override}", *overrides[at + 1 :]]
                return _compose(name, added, groups)
        raise
