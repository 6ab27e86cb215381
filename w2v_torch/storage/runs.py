"""A run folder: its settings, its checkpoint and its TensorBoard files. None is ever reused."""

from datetime import datetime
from itertools import count
from pathlib import Path

import yaml

from w2v_torch.config import Settings, resolve
from w2v_torch.errors import W2VError
from w2v_torch.storage.atomic import PARTIAL, replacing
from w2v_torch.storage.checkpoint import FILE_NAME

CONFIG_NAME = "config.yaml"
OUTPUTS = Path("outputs")


def check_unused(out: str) -> None:
    folder = Path(out).expanduser()
    if folder.exists() and not folder.is_dir():
        raise W2VError(f"out={out} is a file; name a folder")
    config = folder / CONFIG_NAME
    if (folder / FILE_NAME).exists() or config.exists():
        raise W2VError(f"out={out} already holds a run; name another, or `w2v resume` it")


def create_run(settings: Settings) -> Path:
    """Claim `settings.out`, or a new folder in `outputs/`, and write the settings there."""
    try:
        if settings.out:
            folder = Path(settings.out).expanduser()
            folder.mkdir(parents=True, exist_ok=True)
        else:
            folder = _new_folder(f"{datetime.now():%Y-%m-%d_%H-%M-%S}_{settings.model.name}")
        (folder / CONFIG_NAME).touch(exist_ok=False)  # of two runs that race, one gets it
    except OSError as error:
        raise W2VError(f"cannot start a run in {error.filename}: {error.strerror}") from None
    with replacing(folder / CONFIG_NAME) as temporary:
        text = yaml.safe_dump(settings.to_dict(), sort_keys=False, allow_unicode=True)
        temporary.write_text(text, encoding="utf-8")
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
