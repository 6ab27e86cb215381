"""From overrides to settings. All the Hydra code is here.

Hydra composes the configs and expands sweeps. It does not launch the run: it would reuse folders,
take `+model.dimm=3` in silence, and misread paths such as `a,b.txt` or `1.10`.
"""

import os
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

Overrides = dict[str, str]  # values as they were typed


@contextmanager
def _as_one_line() -> Iterator[None]:
    try:
        yield
    except (HydraException, OmegaConfBaseException, YAMLError, UnicodeError) as error:
        raise W2VError(" ".join(str(error).split("\n\n")[0].split("\nSee ")[0].split())) from None


def _is_text(key: str) -> bool:
    return key in config.KEYS and str in config.alternatives(key)


def expand(arguments: list[str], sweep: bool, own_groups: list[str]) -> list[Overrides]:
    """The overrides of each trial. A key that does not exist stops the whole sweep."""
    options: dict[str, list[str]] = {}
    for argument in arguments:
        key, equals, value = argument.partition("=")
        key = key.lstrip("+")
        if not equals:
            raise W2VError(
                f"expected KEY=VALUE, not {argument!r}; for a corpus, write data.path={argument}"
            )
        if key not in (*config.GROUPS, *own_groups):
            key = "out" if key in ("hydra.run.dir", "hydra.sweep.dir") else key
            config.check_key(key)
        options[key] = _values(key, value, sweep)
    return [dict(zip(options, values, strict=True)) for values in product(*options.values())]


def _values(key: str, value: str, sweep: bool) -> list[str]:
    if _is_text(key):
        is_whole = (
            not sweep or os.path.exists(os.path.expanduser(value)) or not all(value.split(","))
        )
        return [value] if is_whole or _unquoted(value) != value else value.split(",")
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
    is_quoted = (
        len(value) > 1
        and value[0] == value[-1]
        and value[0] in "'\""
        and value[0] not in value[1:-1]
    )
    return value[1:-1] if is_quoted and not os.path.exists(value) else value


def own_groups(folder: str | None) -> list[str]:
    if folder and not os.path.isdir(folder):
        raise W2VError(f"--config-dir {folder} is not a folder")
    return [path.name for path in Path(folder).iterdir() if path.is_dir()] if folder else []


def settings_for(overrides: Overrides, folder: str | None, name: str | None) -> config.Settings:
    groups, passed, texts = (*config.GROUPS, *own_groups(folder)), [], {}
    for key, value in overrides.items():
        if _is_text(key):
            texts[key] = None if value == "null" else _unquoted(value)
        elif key not in groups:
            passed.append(f"++{key}={value}")
        else:
            if (
                not (folder and Path(folder, key, f"{value}.yaml").exists())
                and key in config.GROUPS
            ):
                config.preset(key, value)
            passed.append(f"{key}={value}")
    has_main = folder is not None and (name is not None or Path(folder, "config.yaml").exists())
    main, other = (folder, config.CONF) if has_main else (config.CONF, folder)
    passed += [f"hydra.searchpath=['file://{os.path.abspath(other)}']"] if other else []
    with _as_one_line(), initialize_config_dir(os.path.abspath(str(main)), version_base="1.3"):
        composed: Any = OmegaConf.to_container(
            _compose(name or "config", passed, groups), resolve=True
        )
    values = dict(config.flatten(composed))
    presets = dict(
        config.flatten(
            {
                group: config.preset(group, values[f"{group}.name"])
                for group in config.GROUPS
                if values.get(f"{group}.name")
            }
        )
    )
    chosen = {
        key: value
        for key, value in values.items()
        if key in overrides or key.endswith(".name") or presets.get(key, ...) != value
    }
    return config.resolve(chosen | texts)


def _compose(name: str, overrides: list[str], groups: tuple[str, ...]) -> Any:
    """Hydra wants `+group=` if the main config has no such group, and `group=` if it has."""
    try:
        return compose(name, overrides)
    except HydraException as error:
        for at, override in enumerate(overrides):
            key = override.partition("=")[0].lstrip("+")
            if key in groups and override[0] != "+" and f"Could not override '{key}'" in str(error):
                return _compose(
                    name, [*overrides[:at], f"+{override}", *overrides[at + 1 :]], groups
                )
        raise
