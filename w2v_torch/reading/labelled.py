"""Labelled rows, from files or from memory."""

import numbers
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import compress
from typing import Any

import numpy as np

from w2v_torch.config import DataSettings
from w2v_torch.errors import W2VError
from w2v_torch.reading import datasets
from w2v_torch.reading.columns import Cell, as_cell
from w2v_torch.reading.sources import is_frame, is_path, read_rows
from w2v_torch.reading.tables import frame_labels
from w2v_torch.text.blocks import Document, as_document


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
        rows = zip(self.labels, first, second or first, strict=True)
        return self.where([all(map(_is_filled, row)) for row in rows])

    def where(self, keep: list[bool]) -> "Examples":
        def kept(column: Any) -> Any:
            return None if column is None else list(compress(column, keep))

        texts = Texts(kept(self.texts.first), kept(self.texts.second))
        return Examples(texts, kept(self.labels), kept(self.groups), self.values)


def _is_filled(document: Document) -> bool:
    return bool(document) and not (isinstance(document, str) and document.isspace())


def read_examples(
    source: Any, labels: Any, data: DataSettings, paired: bool | None = None
) -> Examples:
    """From a path or a DataFrame, or from texts with their `labels`. A pair is a tuple of two."""
    if labels is None and (is_path(source) or is_frame(source)):
        texts, labels = _read_table(source, data, labelled=True)
        if is_frame(source):
            labels = frame_labels(source, data.label_column or "label") or labels
    elif labels is None or isinstance(labels, str):
        raise W2VError("a classifier needs train(texts, labels), or a table and label_column=")
    elif is_path(source):
        raise W2VError("a file holds its own labels; name their column with label_column=")
    elif is_frame(source):
        texts, _ = _read_table(source, data, labelled=False)
    else:
        rows = list(source)
        are_pairs = bool(rows) and all(isinstance(row, tuple) and len(row) == 2 for row in rows)
        texts = Texts.of(rows, bool(data.pair_column) or (are_pairs if paired is None else paired))
    labels = _label_list(labels)
    if len(texts) != len(labels):
        raise W2VError(f"there are {len(texts):,} texts but {len(labels):,} labels")
    cells = [cell if isinstance(cell, str) else tuple(cell) for cell in map(as_cell, labels)]
    given = dict(zip(cells, labels, strict=True))
    split = {cell: _split(cell, data.separator) for cell in given}
    values = {
        str(cell): label.item() if hasattr(label, "item") else label
        for cell, label in given.items()
        if isinstance(label, numbers.Real) or getattr(label, "ndim", None) == 0
    }
    return Examples(texts, [split[cell] for cell in cells], None, values)


def _read_table(source: Any, data: DataSettings, labelled: bool) -> tuple[Texts, list[Cell]]:
    rows = [row for batch in read_rows(source, data, labelled) for row in batch]
    second = [row[1] for row in rows] if data.pair_column else None
    return Texts([row[0] for row in rows], second), [row[-1] for row in rows]


def _label_list(labels: Any) -> list[Any]:
    """From a sequence, or from an array or a DataFrame with a column for each of a row's labels."""
    labels = labels.to_numpy() if is_frame(labels) else labels
    labels = labels.numpy(force=True) if hasattr(labels, "detach") else labels
    if getattr(labels, "ndim", 1) == 2 and labels.shape[1] == 1:
        return list(labels[:, 0])
    if hasattr(labels, "nnz") or _are_bits(labels := list(labels)):
        raise W2VError("the labels are a matrix of 0 and 1; give each row's list of labels instead")
    return list(labels)


def _are_bits(rows: list[Any]) -> bool:
    if not rows or not all(isinstance(row, list | tuple | np.ndarray) for row in rows):
        return False
    is_wide = len({np.size(row) for row in rows}) == 1 and np.size(rows[0]) > 1
    return is_wide and all(value in (0, 1) for row in rows for value in row)


def _split(cell: str | tuple[str, ...], separator: str | None) -> tuple[str, ...]:
    items = [cell] if isinstance(cell, str) else cell
    parts = [part for item in items for part in item.split(separator)] if separator else items
    return tuple(dict.fromkeys(filter(None, map(str.strip, parts))))


def demo_examples(name: str, test: bool = False) -> Examples:
    """`data=sotu` keeps every fifth speech, whole, for the test."""
    texts, labels, groups = datasets.labelled_rows(name)
    examples = Examples(Texts(list(texts)), [(label,) for label in labels], groups)
    if name == "toy":
        return examples
    tested = set(sorted(set(groups))[2::5])
    return examples.where([(group in tested) == test for group in groups])
