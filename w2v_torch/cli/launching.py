"""Hydra composes each run's config, and its launchers and sweepers run them."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from hydra import initialize_config_dir
from hydra.core.config_store import ConfigStore
from hydra.core.global_hydra import GlobalHydra
from hydra.errors import HydraException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException
from yaml import YAMLError, safe_load
lazy from hydra.types import RunMode

from w2v_torch.config.choices import CONF, GROUPS, flatten
from w2v_torch.config.settings import SHARED_KEYS
from w2v_torch.errors import W2VError
from w2v_torch.storage.names import CONFIG_NAME, FILE_NAME

# Hydra would reuse folders, and write its own files into them.
_QUIET = ["hydra.output_subdir=null", "hydra/job_logging=none", "hydra/hydra_logging=none"]


@contextmanager
def as_one_line() -> Iterator[None]:
    try:
        yield
    except (HydraException, OmegaConfBaseException, YAMLError, UnicodeError) as error:
        first_paragraph = str(error).split("\n\n")[0].split("\nSee ")[0]
        if "Could not find 'hydra/" in first_paragraph:
            first_paragraph += '; for the plugins, run pip install ".[sweeps]" in a clone'
        raise W2VError(" ".join(first_paragraph.split())) from None


def values_of(config: DictConfig) -> dict[str, Any]:
    with as_one_line():
        values: Any = OmegaConf.to_container(config, resolve=True)
    return dict(flatten(values))


def launch(
    task: Callable[[DictConfig], Any],
    overrides: list[str],
    folder: str | None,
    name: str | None,
    sweep: bool,
) -> None:
    """`folder` holds the user's own configs, of which `name` is the main one."""
    has_main = folder is not None and (name is not None or Path(folder, CONFIG_NAME).exists())
    main, other = (str(folder), CONF) if has_main else (str(CONF), folder)
    name = name or "config"
    overrides = [*_QUIET, "hydra.run.dir=.", *overrides]
    if other:
        overrides.append(f"hydra.searchpath=['file://{os.path.abspath(other)}']")
    _store_shared_keys()
    with as_one_line(), initialize_config_dir(os.path.abspath(main), "w2v", version_base="1.3"):
        hydra: Any = GlobalHydra.instance().hydra
        if has_main:
            _refuse_targets_of_a_run(Path(main), name)
            overrides = _fitted(overrides, hydra, name)
        (hydra.multirun if sweep else hydra.run)(
            name, task, overrides, with_log_configuration=False
        )


def _store_shared_keys() -> None:
    """So that `${seed}` and the like have a value."""
    defaults = OmegaConf.create()
    for key, entry in SHARED_KEYS.items():
        OmegaConf.update(defaults, key, entry.default)
    ConfigStore.instance().store("shared", defaults)


def _refuse_targets_of_a_run(folder: Path, name: str) -> None:
    """A run folder may have come from anyone, and we never write these into one."""
    if (folder / FILE_NAME).exists() and name == "config":
        text = (folder / CONFIG_NAME).read_text(encoding="utf-8")
        keys = dict(flatten(safe_load(text) or {}))
        if any(str(key).endswith("_target_") or key in ("hydra", "defaults") for key in keys):
            raise W2VError(f"{folder} is a run whose config names code, and a run causes no import")


def _fitted(overrides: list[str], hydra: Any, name: str) -> list[str]:
    """Hydra wants `group=` if the user's main config has that group, and `+group=` if not."""
    paths = [one for one in overrides if one.startswith("hydra.searchpath")]
    try:
        listed = hydra.config_loader.compute_defaults_list(name, paths, RunMode.RUN)
    except HydraException:  # it may leave a group for the command line to choose
        return overrides
    fitted = []
    for override in overrides:
        key, _, value = override.lstrip("+").partition("=")
        if key in listed.overrides.known_choices and not key.startswith("hydra"):
            override = f"{key}={value}"
        elif key in GROUPS:
            override = f"+{override}"
        fitted.append(override)
    return fitted
