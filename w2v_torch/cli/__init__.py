"""The command line. `main` runs a verb from one of the other modules."""

import logging
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

lazy from tqdm.auto import tqdm


def report(error: object) -> None:
    message = " ".join(str(error).splitlines()) or "out of memory"
    print(f"w2v: error: {message}", file=sys.stderr)


@contextmanager
def log_to_stderr() -> Iterator[None]:
    log, handler = logging.getLogger("w2v_torch"), logging.StreamHandler()
    log.setLevel(logging.INFO if os.environ.get("RANK", "0") == "0" else logging.ERROR)
    if not log.handlers:
        log.addHandler(handler)
    try:
        yield
    finally:
        log.removeHandler(handler)


@contextmanager
def row_progress(is_shown: bool = True) -> Iterator[Callable[[int], object]]:
    """A function to tell of finished rows, which a terminal counts after the first second."""
    if not (is_shown and sys.stderr.isatty()):
        yield lambda rows: None
        return
    with tqdm(unit=" rows", unit_scale=True, delay=1) as bar:
        yield bar.update


def find_code_in(*folders: str | None) -> None:
    """Let a `_target_` or `--module` name a file there. Installed packages still come first."""
    sys.path += [
        path for one in filter(None, folders) if (path := os.path.abspath(one)) not in sys.path
    ]
