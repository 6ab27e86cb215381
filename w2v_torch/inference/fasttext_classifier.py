"""A supervised fastText model, which predicts here as it does there."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import filterfalse
from operator import methodcaller
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.sparse import csr_array

from w2v_torch.inference.classifier import Classifier, softmax
from w2v_torch.inference.label_tree import LabelTree
from w2v_torch.inference.result import check_k
from w2v_torch.inference.vectors import Ranking
from w2v_torch.reading.examples import Texts
from w2v_torch.reading.text_files import LABEL_PREFIX
from w2v_torch.storage import fasttext
from w2v_torch.storage.checkpoint import Checkpoint
from w2v_torch.text.subwords import END_OF_LINE, hash_ngrams, hash_words

if TYPE_CHECKING:
    from torch import nn

_SCORES = 1 << 20  # held at a time
_TEXTS = 10_000  # searched at a time
_MANY_LABELS = 200  # from here, a selection for each text beats one sort of them all
_TOKEN = re.compile(r"[^ \t\n\r\v\f\0]+")
_is_label = methodcaller("startswith", LABEL_PREFIX)


def _largest(values: np.ndarray, k: int) -> np.ndarray:
    """The first `k` places of a stable sort, largest first, without sorting the rest."""
    least = np.partition(values, -k)[-k] if k < len(values) else -np.inf
    places = np.flatnonzero(values >= least)
    return places[np.argsort(-values[places], kind="stable")[:k]]


@dataclass
class _Bags:
    """Each text as the rows that fastText would average."""

    file: fasttext.FastTextFile
    paired = False

    @cached_property
    def index(self) -> dict[str, int]:
        return {word: at for at, word in enumerate(self.file.words)}

    def __call__(self, texts: Texts, threads: int = 1) -> Any:
        given, words = self.file.arguments, len(self.file.words)
        lines = [_TOKEN.findall(t) if isinstance(t, str) else t for t in texts.first]
        lines = [[*filterfalse(_is_label, line), END_OF_LINE] for line in lines]
        types: dict[str, int] = {}
        ids = np.array([types.setdefault(word, len(types)) for line in lines for word in line], int)
        line_of = np.arange(len(lines)).repeat([len(line) for line in lines])
        rows = [(line_of, np.array([self.index.get(word, -1) for word in types], int)[ids])]
        if given.buckets:
            hashed = self.file.as_hashed(list(types))
            ngrams = hash_ngrams(hashed, given.min_n, given.max_n, given.buckets)
            rows.append((line_of.repeat(ngrams.lengths[ids]), words + ngrams.concatenate(ids)))
            key = hashes = hash_words(hashed)[ids].astype(np.uint64)  # sign-extended
            for n in range(1, given.word_ngrams):
                key = key[:-1] * np.uint64(116049371) + hashes[n:]
                whole = line_of[n:] == line_of[:-n]
                rows.append((line_of[n:][whole], words + (key[whole] % given.buckets).astype(int)))
        line, row = map(np.concatenate, zip(*rows, strict=True))
        line, row = line[row >= 0], row[row >= 0]
        shares = (1 / np.bincount(line)[line]).astype(np.float32)
        return csr_array((shares, (line, row)), (len(lines), len(self.file.inputs)))

    def multiply(self, texts: Texts, weight: np.ndarray, threads: int) -> tuple[Any, np.ndarray]:
        rows = self(texts)
        return rows @ weight, np.diff(rows.indptr)

    @property
    def size(self) -> int:
        return len(self.file.inputs)

    def names_in(self, texts: Texts) -> Callable[[int], str]:
        return self.name

    def name(self, column: int) -> str:
        words = self.file.words
        return words[column] if column < len(words) else f"bucket {column - len(words)}"


class FastTextClassifier(Classifier):
    """With the loss `ova` or `ns`, its probabilities need not sum to one."""

    def __init__(self, file: fasttext.FastTextFile) -> None:
        labels = [label.removeprefix(LABEL_PREFIX) for label in file.labels]
        self.file, counts = file, file.counts[len(file.words) :].clip(min=1)
        bias, prior = np.zeros(len(labels)), counts / counts.sum()
        super().__init__(labels, _Bags(file), file.inputs, bias, prior)

    @cached_property
    def _tree(self) -> LabelTree:
        return LabelTree(self.file.counts[len(self.file.words) :], self.file.outputs)

    def _probabilities(self, products: np.ndarray) -> np.ndarray:
        loss = self.file.arguments.loss
        if loss == fasttext.HIERARCHICAL:
            return self._tree.probabilities(products)
        scores = (products @ self.file.outputs.T).astype(float)
        if loss == fasttext.SOFTMAX:
            return softmax(scores)
        return np.asarray(np.exp(-np.logaddexp(0, -scores)))

    def batches(self, texts: Texts) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        step = max(1, _SCORES // len(self.labels))
        for start in range(0, len(texts), step):
            yield from super().batches(texts[start : start + step])

    def predict(self, texts: Any, k: int | None = None) -> Any:
        if self.file.arguments.loss != fasttext.HIERARCHICAL or self.threshold is not None:
            return super().predict(texts, k)
        if k is not None:
            check_k(k)
        rows, is_one = self._texts(texts)
        answers: list[Any] = []
        for start in range(0, len(rows), _TEXTS):
            hidden, known = self.featurizer.multiply(rows[start : start + _TEXTS], self.weight, 1)
            best = self._tree.likeliest(hidden, k or 1)
            best[known == 0] = _largest(self.prior, k or 1)
            answers += [[self.labels[at] for at in row] for row in best.tolist()]
        if k is None:
            answers = [labels[0] for labels in answers]
        return answers[0] if is_one else answers

    def choose(self, probabilities: np.ndarray, k: int | None = None) -> list[list[int]]:
        if len(self.labels) < _MANY_LABELS or self.threshold is not None:
            return super().choose(probabilities, k)
        if k is not None:
            check_k(k)
        return [_largest(row, k or 1).tolist() for row in probabilities]

    @cached_property
    def _columns(self) -> dict[str, int]:
        return {label: at for at, label in enumerate(self.labels)}

    def _column(self, label: Any) -> int:
        return self._columns[label] if label in self._columns else super()._column(label)

    @cached_property
    def _directions(self) -> np.ndarray:
        """(labels, dim): what raises each label's score above the average label's."""
        is_tree = self.file.arguments.loss == fasttext.HIERARCHICAL
        directions = self._tree.directions() if is_tree else self.file.outputs
        return np.asarray(directions - directions.mean(axis=0))

    def _leads(self, columns: Any, label: int) -> np.ndarray:
        return np.asarray(self.file.inputs[columns] @ self._directions[label])

    def _ranked(self, columns: np.ndarray, pushes: np.ndarray, k: int, name: Any) -> Ranking:
        check_k(k)
        best = _largest(pushes, k)
        return super()._ranked(columns[best], pushes[best], k, name)

    @cached_property
    def module(self) -> "nn.Module":
        """From the ids of a text's rows to the output layer's scores."""
        import torch

        bag = torch.nn.EmbeddingBag.from_pretrained(torch.tensor(self.file.inputs), freeze=False)
        output = torch.nn.Linear(self.file.arguments.dim, len(self.labels), bias=False)
        output.weight.data = torch.tensor(self.file.outputs)
        return torch.nn.Sequential(bag, output)

    def to_checkpoint(self) -> Checkpoint:
        file = self.file
        values = {"arguments": file.arguments._asdict(), "words": file.words, "labels": file.labels}
        values["encoding"] = file.encoding
        arrays = {"counts": file.counts, "inputs": file.inputs, "outputs": file.outputs}
        return Checkpoint("fasttext_classifier", values, arrays)

    @classmethod
    def from_checkpoint(cls, checkpoint: Checkpoint) -> "FastTextClassifier":
        values: dict[str, Any] = checkpoint.values | checkpoint.arrays
        values["arguments"] = fasttext.Arguments(**values["arguments"])
        return cls(fasttext.FastTextFile(**values))
