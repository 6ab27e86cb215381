"""The errors that a user can act on. The command line prints them as one line."""

import difflib
import re
import shlex
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any


class W2VError(ValueError):
    """Bad input or settings. The message names the cause and, where there is one, the fix."""


class UnknownWordError(W2VError, KeyError):
    def __str__(self) -> str:
        return str(self.args[0])  # KeyError would add quotes


class NotSavedError(W2VError):
    """Training finished, but its checkpoint could not be written."""

    model: Any

    @classmethod
    def of(cls, model: Any, cause: W2VError) -> NotSavedError:
        error = cls(f"training finished, but the model was not saved: {cause}")
        error.model = model
        error.add_note("The trained model is this error's `model`: call its `save` elsewhere.")
        return error


class Interrupted(KeyboardInterrupt):
    """Training stopped on a signal, after saving if it had a folder."""

    def __init__(self, signal: int, done: float, folder: Path | None) -> None:
        self.signal = signal
        hint = f"; go on with: w2v resume {shell_quote(str(folder))}" if folder else ""
        super().__init__(f"stopped at {done:.0%}{hint}")


def shell_quote(argument: str) -> str:
    """For a command that the user may paste. cmd.exe knows only double quotes."""
    if sys.platform != "win32":
        return shlex.quote(argument)
    if re.fullmatch(r"[\w.:/\\-]+", argument):
        return argument
    return '"' + argument.replace('"', '""') + '"'


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """The end of a message that offers close spellings, if there are any."""
    letters = set(name)
    candidates = [other for other in known if len(letters.symmetric_difference(other)) <= 4]
    close = difflib.get_close_matches(name, candidates, n=3, cutoff=0.7)
    return f"; did you mean {', '.join(map(repr, close))}?" if close else ""


def printable(text: object) -> str:
    """Users' text, kept from moving the cursor or breaking a row."""
    return str(text) if str(text).isprintable() else repr(str(text))[1:-1]
