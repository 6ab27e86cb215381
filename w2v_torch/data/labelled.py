"""Labelled rows, from files or from memory."""

import numbers
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import compress
from typing import Any

from w2v_torch.config import DataSettings
from w2v_torch.data import datasets
from w2v_torch.data.sources import Document, as_document, is_frame, is_path, read_rows
from w2v_torch.data.tables import ITEM_SEPARATOR, cell_text, frame_column
from w2v_torch.errors import W2VError


@dataclass
class Texts:
    """One document a row, and for a model of pairs a second."""

    first: list[Document]
    second: list[Document] | None = None

    @property
    def documents(self) -> list[Document]:
        return self.first + (self.second or [])

    def __len__(self) -> int:
        return len(self.first)

    def __getitem__(self, rows: slice) -> "Texts":
        return Texts(self.first[rows], None if self.second is None else self.second[rows])

    @classmethod
    def of(cls, rows: Iterable[Any], paired: bool) -> "Texts":
        if not paired:
            return cls([row if isinstance(row, str) else as_document(row) for row in rows])
        pairs = list(rows)
        if any(isinstance(pair, str) or len(pair) != 2 for pair in pairs):
            raise W2VError("this model compares two texts; give each row as a pair of them")
        return cls([as_document(a) for a, _ in pairs], [as_document(b) for _, b in pairs])


@dataclass
class Examples:
    texts: Texts
    labels: list[tuple[str, ...]]  # each row's, as written
    groups: list[str] | None = None  # rows that a split must keep together
    values: dict[str, Any] = field(default_factory=dict)  # labels that were given as numbers

    def complete(self) -> "Examples":
        """Only the rows with a label and with something in each text."""
        first, second = self.texts.first, self.texts.second
        keep = [
            bool(labels) and _has_content(text)
            for labels, text in zip(self.labels, first, strict=True)
        ]
        if second is not None:
            keep = [kept and _has_content(text) for kept, text in zip(keep, second, strict=True)]
        return self.where(keep)

    def where(self, keep: list[bool]) -> "Examples":
        def kept(column: Any) -> Any:
            return None if column is None else list(compress(column, keep))

        texts = Texts(kept(self.texts.first), kept(self.texts.second))
        return Examples(texts, kept(self.labels), kept(self.groups), self.values)


def _has_content(document: Document) -> bool:
    return bool(document) and not (isinstance(document, str) and document.isspace())


def read_examples(
    source: Any, labels: Any, data: DataSettings, paired: bool | None = None
) -> Examples:
    """From a path or a DataFrame, or from texts with their `labels`. A pair is a tuple of two."""
    if is_path(source) or is_frame(source):
        if labels is not None:
            raise W2VError("a table holds its own labels; name their column with label_column=")
        rows = [row for batch in read_rows(source, data, labelled=True) for row in batch]
        texts = Texts(
            [row[0] for row in rows], [row[1] for row in rows] if data.pair_column else None
        )
        labels = [row[-1] for row in rows]
        if is_frame(source):
            labels = frame_column(source, data.label_column or "label")
    elif labels is None or isinstance(labels, str):
        raise W2VError("a classifier needs a label for each text: train(texts, labels)")
    else:
        source, labels = list(source), list(labels)
        if len(source) != len(labels):
            raise W2VError(f"there are {len(source):,} texts but {len(labels):,} labels")
        are_pairs = bool(source) and all(isinstance(row, tuple) and len(row) == 2 for row in source)
        texts = Texts.of(
            source, bool(data.pair_column) or (are_pairs if paired is None else paired)
        )
    cells = list(map(cell_text, labels))
    split = {cell: _split(cell, data.label_separator) for cell in set(cells)}
    values = {
        cell: label.item() if hasattr(label, "item") else label
        for cell, label in dict(zip(cells, labels, strict=True)).items()
        if isinstance(label, numbers.Real) or getattr(label, "ndim", None) == 0
    }
    return Examples(texts, [split[cell] for cell in cells], None, values)


def _split(cell: str, separator: str | None) -> tuple[str, ...]:
    parts = cell.replace(separator or ITEM_SEPARATOR, ITEM_SEPARATOR).split(ITEM_SEPARATOR)
    return tuple(dict.fromkeys(filter(None, map(str.strip, parts))))


def demo_examples(name: str, test: bool = False) -> Examples:
    """`data=sotu` keeps every fifth speech, whole, for the test."""
    texts, labels, groups = datasets.labelled_rows(name)
    examples = Examples(Texts(list(texts)), [(label,) for label in labels], groups)
    if name == "toy":
        return examples
    tested = set(sorted(set(groups))[2::5])
    return examples.where([(group in tested) == test for group in groups])
