"""The errors that a user can act on. The command line prints them as one line."""

import difflib
import shlex
from collections.abc import Iterable
from pathlib import Path


class W2VError(ValueError):
    """Bad input or settings. The message names the cause and, where there is one, the fix."""


class UnknownWordError(W2VError, KeyError):
    def __str__(self) -> str:
        return str(self.args[0])  # KeyError would add quotes


class Interrupted(KeyboardInterrupt):
    """Training stopped on a signal, after saving if it had a folder."""

    def __init__(self, signal: int, done: float, folder: Path | None) -> None:
        self.signal = signal
        hint = f"; go on with: w2v resume {shlex.quote(str(folder))}" if folder else ""
        super().__init__(f"stopped at {done:.0%}{hint}")


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """The end of a message that offers close spellings, if there are any."""
    letters = set(name)
    candidates = [other for other in known if len(letters.symmetric_difference(other)) <= 4]
    close = difflib.get_close_matches(name, candidates, n=3, cutoff=0.7)
    return f"; did you mean {', '.join(map(repr, close))}?" if close else ""


def printable(text: object) -> str:
    """Users' text, kept from moving the cursor or breaking a row."""
    return str(text) if str(text).isprintable() else repr(str(text))[1:-1]
