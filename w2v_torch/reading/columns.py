"""Batches of named columns, and the columns that a user's names stand for."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from w2v_torch.errors import W2VError
from w2v_torch.reading.cells import Document, are_texts, as_document, copy_of, items_of

Column = tuple[str, list[Any]]  # a name, and a cell for each row


@dataclass
class Batch:
    """Some rows of one source."""

    where: object  # for messages
    names: list[str]
    columns: list[Any]  # lists, or arrays that become lists when they are first used
    origin: Literal["table", "frame", "lines", "list"] = "table"
    prose: str = ""  # in place of columns, a piece of a corpus that may end in mid-line

    def __len__(self) -> int:
        return len(self.columns[0]) if self.columns else 0

    def cells(self, at: int) -> list[Any]:
        column = self.columns[at]
        if hasattr(column, "to_pylist"):  # Arrow
            self.columns[at] = column.to_pylist()
        elif not isinstance(column, list):
            self.columns[at] = column.tolist() if hasattr(column, "tolist") else list(column)
        return self.columns[at]

    def texts(self, column: str, lists_are_tokens: bool = False) -> list[Document]:
        """Each row's cell. The cells of `a+b` are joined by a tab."""
        found = [self.cells(at) for at in find_places(self.names, column, self.where)]
        if len(found) > 1:
            return ["\t".join(items_of(cells)) for cells in zip(*found, strict=True)]
        [cells] = found
        return cells if are_texts(cells) else [as_document(c, lists_are_tokens) for c in cells]

    def copies(self, column: str) -> list[Any]:
        """Each row's cell, to be passed on."""
        [at, *others] = find_places(self.names, column, self.where)
        if others:
            raise W2VError(f"{column!r} names several columns; give --keep once for each")
        cells = self.cells(at)
        return cells if are_texts(cells) else list(map(copy_of, cells))

    def label_columns(self, column: str) -> list[Column]:
        places = find_places(self.names, column, self.where, may_repeat=True)
        return [(self.names[at], self.cells(at)) for at in places]


def fold(name: str) -> str:
    return " ".join(name.replace("_", " ").split()).casefold()


def matches(names: Sequence[str], column: str) -> list[int]:
    """Where a name stands: as written, or else whatever its letter case or stray spaces."""
    exact = [at for at, name in enumerate(names) if name == column]
    return exact or [at for at, name in enumerate(names) if fold(name) == fold(column)]


def parts(column: str, names: Sequence[str] = ()) -> list[str]:
    """`subject+body` names two columns, unless one has that very name."""
    several = [part for part in re.split("[+,]", column) if part.strip()]
    return several if len(several) > 1 and not matches(names, column) else [column]


def missing(names: Sequence[str], columns: Sequence[str]) -> list[str]:
    wanted = [part for column in columns for part in parts(column, names)]
    return [part for part in wanted if not matches(names, part)]


def find_places(
    names: Sequence[str], column: str, where: object, may_repeat: bool = False
) -> list[int]:
    """With `may_repeat`, a name stands for all that have it, also as pandas renames them: `a.1`."""
    places = []
    for part in parts(column, names):
        found = matches(names, part)
        if not found:
            raise no_column(names, part, where)
        if may_repeat:
            renamed = re.compile(re.escape(names[found[0]]) + r"(\.\d+)?")
            found = sorted({*found, *(at for at, n in enumerate(names) if renamed.fullmatch(n))})
        elif len(found) > 1:
            raise W2VError(f"{where} has more than one column {part!r}; rename one of them")
        places += found
    return places


def listed(names: Sequence[str], most: int = 12) -> str:
    shown = [repr(name[:40]) for name in names if name]
    return ", ".join(shown[:most] + ["..."] * (len(shown) > most)) or "none"


def no_column(names: Sequence[str], column: str, where: object, advice: str = "") -> W2VError:
    message = f"{where} has no column {column!r}; the columns found are {listed(names, 30)}"
    if column in ("text", "label"):
        message += f"; choose with data.{column}_column= (after training, --{column}-column)"
    return W2VError(message + advice)
