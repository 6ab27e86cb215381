"""Texts for a classifier, alone or with their labels."""

import math
import numbers
import re
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Any

from w2v_torch.config import DataSettings
from w2v_torch.errors import W2VError
from w2v_torch.reading import datasets
from w2v_torch.reading.cells import Document, are_texts, is_list
from w2v_torch.reading.columns import Batch, Column
from w2v_torch.reading.containers import as_list, as_table
from w2v_torch.reading.labels import Labels, row_labels
from w2v_torch.reading.sources import Wanted, documents_in, is_path, read_batches

PAIR_COLUMN = "text_b"  # of a model that was trained on pairs in memory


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

    def __getitem__(self, rows: slice) -> Texts:
        return Texts(self.first[rows], None if self.second is None else self.second[rows])

    @classmethod
    def of(cls, batches: Iterable[Batch], data: DataSettings) -> Texts:
        columns: list[list[Document]] = [[] for _ in data.text_columns]
        for batch in batches:
            for documents, name in zip(columns, data.text_columns, strict=True):
                documents += documents_in(batch, name, data, of_words=False)
        return cls(*columns)


@dataclass
class Examples:
    texts: Texts
    labels: list[Labels]  # each row's, as written
    groups: list[Any] | None = None  # rows that a split must keep together
    values: dict[str, Any] = field(default_factory=dict)  # labels that were given as numbers
    weights: list[float] | None = None
    are_lists: bool = False  # whether the labels came as lists, or in several columns
    is_split: bool = False  # by `data.label_separator`
    numbers: list[int] | None = None  # the rows' places in their source, once some are left out
    kept: dict[str, list[str]] = field(default_factory=dict)  # more columns, by those places

    @property
    def are_tags(self) -> bool:
        """Whether a row may have any number of labels, so that one with none is an example too."""
        sizes = set(map(len, self.labels))
        return max(sizes, default=0) > 1 or self.is_split or (self.are_lists and 0 in sizes)

    def complete(self, where: str, are_tags: bool) -> tuple[Examples, str]:
        """The rows that can train, and what the others lacked."""
        pairs = zip(self.texts.first, self.texts.second or self.texts.first, strict=True)
        keep = [_is_filled(first) and _is_filled(second) for first, second in pairs]
        lacking = {"text": keep.count(False)}
        for what, cells in (("label", None if are_tags else self.labels), ("weight", self.weights)):
            if cells is not None:
                before, keep = sum(keep), [k and bool(c) for k, c in zip(keep, cells, strict=True)]
                lacking[what] = before - sum(keep)
        complete = self.where(keep)
        if not any(complete.labels):
            raise W2VError(f"none of the {len(keep):,} rows of {where} has both a text and a label")
        return complete, ", ".join(f"{n:,} with no {what}" for what, n in lacking.items() if n)

    def describe(self, at: int) -> dict[str, Any]:
        """One row, for a list that a person goes through."""
        number = self.numbers[at] if self.numbers else at
        kept = {"kept": {name: cells[number] for name, cells in self.kept.items()}}
        texts = {"text": self.texts.first[at]} | (
            {"pair": self.texts.second[at]} if self.texts.second else {}
        )
        return {
            "row": number,
            **(kept if self.kept else {}),
            **texts,
            "labels": list(self.labels[at]),
        }

    def where(self, keep: Sequence[bool]) -> Examples:
        def kept(column: Any) -> Any:
            return None if column is None else list(compress(column, keep))

        return replace(
            self,
            texts=Texts(kept(self.texts.first), kept(self.texts.second)),
            labels=kept(self.labels),
            groups=kept(self.groups),
            weights=kept(self.weights),
            numbers=kept(self.numbers or range(len(keep))),
        )


def _is_filled(document: Document) -> bool:
    return bool(document) and not (isinstance(document, str) and document.isspace())


def read_examples(
    source: Any,
    labels: Any,
    data: DataSettings,
    known: Container[str] = (),
    *,
    weights: Any = None,
    keep: Sequence[str] = (),
) -> Examples:
    """From a table, or from texts with their `labels`. `known` are a trained model's labels."""
    if isinstance(source, Examples):
        return source
    if weights is not None and data.weight_column:
        raise W2VError("give the rows' weights or weight_column=, not both")
    if labels is not None and is_path(source):
        raise W2VError("a file holds its own labels; name their column with label_column=")
    if isinstance(source, set | frozenset) or isinstance(labels, set | frozenset):
        raise W2VError("a set has no order, so its texts and labels cannot be matched; give lists")
    wanted = Wanted(
        labels=labels is None, others=[*filter(None, [data.groups, data.weight_column]), *keep]
    )
    batches = list(read_batches(source, data, wanted))
    if labels is not None:
        columns = _given_columns(labels)
    elif any(batch.origin == "list" for batch in batches):
        raise W2VError("a classifier needs train(texts, labels), or a table and label_column=")
    else:
        columns = _joined([batch.label_columns(data.labels) for batch in batches])
    texts = Texts.of(batches, data)
    rows, are_lists = row_labels(columns, data.label_separator, known)
    if len(texts) != len(rows):
        raise W2VError(f"there are {len(texts):,} texts but {len(rows):,} labels")

    def cells(column: str) -> list[str]:
        return [str(cell) for batch in batches for cell in batch.texts(column)]

    is_split = data.label_separator not in (None, "none")
    examples = Examples(texts, rows, are_lists=are_lists, is_split=is_split)
    examples.kept = {column: cells(column) for column in keep}
    if data.groups:
        examples.groups = cells(data.groups)
    if data.weight_column or weights is not None:
        given = cells(data.weight_column) if data.weight_column else as_list(weights)
        examples.weights = _as_weights(given, len(rows))
    if not is_path(source) and len(columns) == 1:
        examples.values = _numbers(columns[0][1])
    return examples


def with_pairs(source: Any, data: DataSettings) -> tuple[Any, DataSettings]:
    """In Python, a list of tuples of two is a list of pairs."""
    if not is_list(source) or as_table(source) is not None or getattr(source, "ndim", 1) > 1:
        return source, data
    rows = source if isinstance(source, set | frozenset) else as_list(source)
    if rows and all(isinstance(row, tuple) and len(row) == 2 for row in rows):
        data = replace(data, pair_column=data.pair_column or PAIR_COLUMN)
    return rows, data


def _given_columns(labels: Any) -> list[Column]:
    if (table := as_table(labels)) is not None:
        return [(name, table.cells(at)) for at, name in enumerate(table.names)]
    if not is_list(labels):
        raise W2VError("give a label for each text, or name a table's column with label_column=")
    return [("label", as_list(labels.toarray() if hasattr(labels, "toarray") else labels))]


def _joined(batches: list[list[Column]]) -> list[Column]:
    """One batch's columns after another's. Files may repeat a name different numbers of times."""
    columns: list[Column] = [(name, []) for name, _ in max(batches, key=len, default=[("", [])])]
    for batch in batches:
        for at, (_, cells) in enumerate(columns):
            cells += batch[at][1] if at < len(batch) else [""] * len(batch[0][1])
    return columns


def _as_weights(cells: list[Any], rows: int) -> list[float]:
    if len(cells) != rows:
        raise W2VError(f"there are {rows:,} rows but {len(cells):,} weights")
    weights = []
    for row, cell in enumerate(cells, 1):
        try:  # a decimal comma is fine, unless it may separate thousands
            weights.append(
                float(re.sub(r",(?!\d{3}$)", ".", cell) if isinstance(cell, str) else cell)
            )
        except TypeError, ValueError:
            weights.append(math.nan)
        if not 0 <= weights[-1] < math.inf:
            raise W2VError(
                f"the weight of row {row:,} is {cell!r:.40}; it must be a number, 0 or more"
            )
    if not any(weights):
        raise W2VError("every row's weight is zero")
    return weights


def _numbers(labels: list[Any]) -> dict[str, Any]:
    if are_texts(labels):
        return {}
    plain = (label.item() if getattr(label, "ndim", None) == 0 else label for label in labels)
    return {str(label): label for label in plain if isinstance(label, numbers.Real)}


def demo_examples(name: str, test: bool = False) -> Examples:
    """`data=sotu` keeps every fifth speech, whole, for the test."""
    texts, labels, groups = datasets.labelled_rows(name)
    examples = Examples(Texts(list(texts)), [(label,) for label in labels], list(groups))
    if name == "toy":
        return examples
    tested = set(sorted(set(groups))[2::5])
    return examples.where([(group in tested) == test for group in groups])
