"""A run folder: its settings, its checkpoint and its TensorBoard files. None is ever reused."""

import os
from datetime import datetime
from itertools import count
from pathlib import Path

import yaml

from w2v_torch.config import Settings, as_yaml
from w2v_torch.errors import W2VError
from w2v_torch.reading import files
from w2v_torch.resolving import resolve
from w2v_torch.storage.atomic import PARTIAL
from w2v_torch.storage.checkpoint import FILE_NAME

CONFIG_NAME = "config.yaml"
OUTPUTS = Path("outputs")


def check_paths(settings: Settings) -> None:
    """Refuse missing inputs and a used `out`. Inputs become absolute, for `resume`."""
    inputs = [(settings.data, name) for name in ("path", "test_path", "validation_path")]
    for section, name in [*inputs, (settings.model, "embeddings"), (settings, "init")]:
        if (path := getattr(section, name)) and path != "-":
            files.find_files(path)
            setattr(section, name, str(files.locate(path).absolute()))
    if settings.out:
        _check_unused(settings.out)


def _check_unused(out: str) -> None:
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


def create_run(settings: Settings, trial: str = "") -> Path:
    """Claim `settings.out`, or a new folder in `outputs/`, and write the settings there."""
    try:
        if settings.out:
            folder = Path(settings.out).expanduser()
            folder.mkdir(parents=True, exist_ok=True)
        else:
            name = f"{datetime.now():%Y-%m-%d_%H-%M-%S}_{settings.model.name}_{trial}"
            folder = _new_folder(name.rstrip("_"))
        config = folder / CONFIG_NAME
        file = config.open("x", encoding="utf-8")  # of two runs that race, one gets it
    except OSError as error:
        raise W2VError(f"cannot start a run in {error.filename}: {error.strerror}") from None
    try:
        with file:
            file.write(as_yaml(settings.to_dict()))
    except OSError as error:
        config.unlink()
        raise W2VError(f"cannot write {config}: {error.strerror}") from None
    return folder


def _new_folder(name: str) -> Path:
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


def read_settings(folder: Path) -> Settings:
    try:
        values = yaml.safe_load((folder / CONFIG_NAME).read_text(encoding="utf-8"))
    except (OSError, ValueError, yaml.YAMLError):
        values = None
    if not isinstance(values, dict):
        raise W2VError(f"{folder} is not a run folder: it has no readable {CONFIG_NAME}")
    return resolve(values)


def remove_partial_files(folder: Path) -> None:
    """What a save that was killed left behind."""
    for path in [*folder.glob(f".*{PARTIAL}"), *folder.glob(".tmp??????")]:
        path.unlink(missing_ok=True)
