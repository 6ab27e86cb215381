"""A run folder: its settings, its checkpoint and its TensorBoard files. None is ever reused."""

import os
from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import Any

import yaml

from w2v_torch.config import Settings
from w2v_torch.config.choices import as_yaml, flatten
from w2v_torch.config.settings import IN_MEMORY
from w2v_torch.errors import W2VError
from w2v_torch.reading import files
from w2v_torch.storage.atomic import PARTIAL
from w2v_torch.storage.checkpoint import Checkpoint, load_checkpoint
from w2v_torch.storage.names import CONFIG_NAME, FILE_NAME

OUTPUTS = Path("outputs")


def check_paths(settings: Settings) -> Settings:
    """Refuse missing inputs and a used `out`. Inputs become absolute, for `resume`."""
    check_unused(settings.out)
    data = {name: getattr(settings.data, name) for name in ("path", "test_path", "validation_path")}
    model = {name: getattr(settings.model, name) for name in settings.model.paths}
    for section, paths in (("data", data), ("model", model)):
        settings = settings.where(section, **{name: _absolute(p) for name, p in paths.items()})
    return replace(settings, init=_absolute(settings.init))


def _absolute(path: str | None) -> str | None:
    if path in (None, "-", IN_MEMORY):
        return path
    files.find_files(path)
    return str(files.locate(path).absolute())


def check_unused(out: str | None) -> None:
    if out is None:
        return
    folder = Path(out).expanduser()
    if folder.exists() and not folder.is_dir():
        raise W2VError(f"out={out} is a file; name a folder")
    config = folder / CONFIG_NAME
    if config.is_file() and config.stat().st_size == 0:  # left by a run that never began
        config.unlink()
    if (folder / FILE_NAME).exists() or config.exists():
        raise W2VError(f"out={out} already holds a run; name another, or `w2v resume` it")
    if taken := [name for name in ("words.tsv", "vectors.tsv") if (folder / name).exists()]:
        raise W2VError(f"out={out} holds a {taken[0]} that the run would replace; name another")


def create_run(values: Mapping[str, Any]) -> Path:
    """Claim the settings' `out`, or a new folder in `outputs/`, and write them there."""
    try:
        if values["out"]:
            folder = Path(values["out"]).expanduser()
            folder.mkdir(parents=True, exist_ok=True)
        else:
            folder = new_folder(values["model"]["name"])
        config = folder / CONFIG_NAME
        file = config.open("x", encoding="utf-8")  # of two runs that race, one gets it
    except OSError as error:
        raise W2VError(f"cannot start a run in {error.filename}: {error.strerror}") from None
    try:
        with file:
            file.write(as_yaml(values))
    except OSError as error:
        config.unlink()
        raise W2VError(f"cannot write {config}: {error.strerror}") from None
    return folder


def new_folder(title: str) -> Path:
    name = f"{datetime.now():%Y-%m-%d_%H-%M-%S}_{title}"
    OUTPUTS.mkdir(exist_ok=True)
    for number in count(1):
        folder = OUTPUTS / (name if number == 1 else f"{name}_{number}")
        try:
            folder.mkdir()
        except FileExistsError:
            continue
        break
    return folder


def run_folder(run: str | os.PathLike[str]) -> Path:
    path = files.locate(run)
    if not path.exists():
        raise W2VError(f"no such run: {os.fspath(run)}")
    return path.parent if path.name == FILE_NAME else path


def last_checkpoint(folder: Path) -> Checkpoint | None:
    return load_checkpoint(folder / FILE_NAME) if (folder / FILE_NAME).exists() else None


def read_values(folder: Path, targets: Mapping[str, Any]) -> dict[str, Any]:
    """A run's settings, with the user's own `targets` for its model, optimizer and schedule."""
    try:
        values = yaml.safe_load((folder / CONFIG_NAME).read_text(encoding="utf-8"))
    except OSError, ValueError, yaml.YAMLError:
        values = None
    if not isinstance(values, dict):
        raise W2VError(f"{folder} is not a run folder: it has no readable {CONFIG_NAME}")
    dotted = dict(flatten(values))
    if any(str(name).endswith("_target_") for name in dotted):
        raise W2VError(f"{folder / CONFIG_NAME} names a _target_, and a run never causes an import")
    for group, target in targets.items():
        is_own = (
            "class" in values["model"]
            if group == "model"
            else "." in str(dotted.get(f"{group}.name"))
        )
        if target is not None and not is_own:
            raise W2VError(f"{folder} has no {group} of your own, so it takes none")
        if target is not None:
            dotted[f"{group}._target_"] = getattr(target, "func", target)  # it has its own keys
    return dotted


def remove_partial_files(folder: Path) -> None:
    """What a save that was killed left behind."""
    for path in [*folder.glob(f".*{PARTIAL}"), *folder.glob(".tmp??????")]:
        path.unlink(missing_ok=True)
