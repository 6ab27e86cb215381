"""Where a verb writes, so that it never costs the user a file."""

from collections.abc import Iterable
from itertools import count
from pathlib import Path

from w2v_torch.errors import W2VError


def new_path(stem: str, suffix: str) -> Path:
    """In the current folder, with a number if the name is taken."""
    paths = (Path(f"{stem}{f'_{number}' if number > 1 else ''}{suffix}") for number in count(1))
    return next(path for path in paths if not path.exists())


def check_output(out: Path, inputs: Iterable[Path], force: bool) -> None:
    """Another file is replaced only with `force`, and an input never is."""
    if not out.exists():
        return
    if any(path.exists() and out.samefile(path) for path in inputs):
        raise W2VError(f"{out} is also an input; name another file")
    if not force:
        raise W2VError(f"{out} exists; add --force to replace it")
