"""A supervised fastText model, which predicts here as it does there."""

import re
from dataclasses import dataclass
from functools import cached_property
from itertools import filterfalse
from operator import methodcaller
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.sparse import csr_array

from w2v_torch.inference.classifier import Classifier, softmax
from w2v_torch.reading.examples import Texts
from w2v_torch.reading.sources import LABEL_PREFIX
from w2v_torch.storage import fasttext
from w2v_torch.storage.checkpoint import Checkpoint
from w2v_torch.text.subwords import END_OF_LINE, hash_ngrams, hash_words

if TYPE_CHECKING:
    from torch import nn

_TOKEN = re.compile(r"[^ \t\n\r\v\f\0]+")
_is_label = methodcaller("startswith", LABEL_PREFIX)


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
            ngrams = hash_ngrams(list(types), given.min_n, given.max_n, given.buckets)
            rows.append((line_of.repeat(ngrams.lengths[ids]), words + ngrams.concatenate(ids)))
            key = hashes = hash_words(list(types))[ids].astype(np.uint64)  # sign-extended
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

    def _probabilities(self, products: np.ndarray) -> np.ndarray:
        scores = (products @ self.file.outputs.T).astype(float)
        loss = self.file.arguments.loss
        if loss == fasttext.SOFTMAX:
            return softmax(scores)
        log_right = -np.logaddexp(0, -scores)
        if loss != fasttext.HIERARCHICAL:
            return np.asarray(np.exp(log_right))
        right, left = self._paths
        return np.asarray(np.exp(log_right @ right + (log_right - scores) @ left))

    @cached_property
    def _paths(self) -> np.ndarray:
        """(2, nodes, labels): where each label's path in the Huffman tree turns right, and left."""
        size = len(self.labels)
        counts, below = self.file.counts[-size:].tolist(), [[label] for label in range(size)]
        paths, leaf, node = np.zeros((2, size, size), np.float32), size - 1, size
        for parent in range(size - 1):
            children = []
            for _ in range(2):
                takes_leaf = leaf >= 0 and (node == len(counts) or counts[leaf] < counts[node])
                children.append(leaf if takes_leaf else node)
                leaf, node = leaf - takes_leaf, node + (not takes_leaf)
            left, right = children
            paths[0, parent, below[right]] = paths[1, parent, below[left]] = 1
            counts.append(counts[left] + counts[right])
            below.append(below[left] + below[right])
        return paths

    def _leads(self, columns: Any, label: int) -> np.ndarray:
        outputs = self.file.outputs
        if self.file.arguments.loss == fasttext.HIERARCHICAL:
            outputs = (self._paths[0] - self._paths[1]).T @ outputs / 2  # to first order
        return np.asarray(self.file.inputs[columns] @ (outputs[label] - outputs.mean(axis=0)))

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
        arrays = {"counts": file.counts, "inputs": file.inputs, "outputs": file.outputs}
        return Checkpoint("fasttext_classifier", values, arrays)

    @classmethod
    def from_checkpoint(cls, checkpoint: Checkpoint) -> "FastTextClassifier":
        values: dict[str, Any] = checkpoint.values | checkpoint.arrays
        values["arguments"] = fasttext.Arguments(**values["arguments"])
        return cls(fasttext.FastTextFile(**values))
