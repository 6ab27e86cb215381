"""The `w2v` command: it runs a verb, and turns any user error into one line."""

import atexit
import gc
import importlib.util
import io
import os
import sys
from collections.abc import Sequence
from contextlib import suppress

from w2v_torch.cli import find_code_in, log_to_stderr, report
from w2v_torch.cli.parsers import build_parsers
from w2v_torch.errors import Interrupted, W2VError


def main(argv: Sequence[str] | None = None) -> int:
    argv = list(sys.argv[1:] if argv is None else argv) or ["--help"]
    try:
        parsers = build_parsers()
        if argv[0] and argv[0] in parsers:  # so that options may come between other arguments
            arguments = parsers[argv[0]].parse_intermixed_args(argv[1:])
        else:
            arguments = parsers[""].parse_args(argv)
        if getattr(arguments, "module", None) or arguments.verb in ("resume", "audit"):
            find_code_in(".")
        home = importlib.import_module(f"{__package__}.{arguments.home}")
        with log_to_stderr():
            getattr(home, arguments.verb)(arguments)
        sys.stdout.flush()
        return 0
    except BrokenPipeError:  # as under `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (W2VError, OSError, MemoryError) as error:
        report(error)
        return 1
    except ModuleNotFoundError as error:
        package = (error.name or "").partition(".")[0]
        if not package or importlib.util.find_spec(package):  # a fault, and not a lighter install
            raise
        report(
            f"`w2v {argv[0]}` needs {package} here, which is not installed; "
            "`pip install .` in the source folder gives the full install"
        )
        return 1
    except Interrupted as stop:
        print(f"w2v: {stop}", file=sys.stderr)
        return 128 + int(stop.signal)
    except KeyboardInterrupt:
        return 130


def run() -> int:
    """`main` as a whole process."""
    gc.set_threshold(200_000)  # or it would search torch's modules many times as they load
    _use_utf8()
    status: list[int] = []
    atexit.register(_leave, status)  # before the libraries' own handlers, so it runs after them
    status.append(main())
    return status[0]


def _use_utf8() -> None:
    """Windows would give files and pipes its ANSI code page, which lacks most letters."""
    for stream in (sys.stdin, sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            encoding = stream.encoding if stream.isatty() else "utf-8"
            stream.reconfigure(encoding=encoding, errors="backslashreplace")


def _leave(status: list[int]) -> None:
    """Python would now spend a second on taking torch's modules apart."""
    if status:
        with suppress(OSError):  # which `main` has reported
            sys.stdout.flush()
        os._exit(status[0])
