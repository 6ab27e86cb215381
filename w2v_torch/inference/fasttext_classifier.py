"""A supervised fastText model, which predicts here as it does there."""

from collections.abc import Iterator
from functools import cached_property, partial
from typing import Any

import numpy as np
lazy import torch
lazy from torch import nn

from w2v_torch.hardware import usable_cores
from w2v_torch.inference.chances import largest
from w2v_torch.inference.classifier import Classifier
from w2v_torch.inference.fasttext_rows import Bags
from w2v_torch.inference.fasttext_scores import EVERY_LABEL, Scored, Scorer
from w2v_torch.inference.label_tree import label_directions
from w2v_torch.inference.neighbors import Ranking
from w2v_torch.inference.result import check_k, check_probability
from w2v_torch.reading.cells import Document
from w2v_torch.reading.examples import Texts
from w2v_torch.reading.text_files import LABEL_PREFIX
from w2v_torch.storage import fasttext
from w2v_torch.storage.checkpoint import Checkpoint
from w2v_torch.storage.quantised import Quantised
from w2v_torch.threads import map_shares

_CORES = usable_cores()


class FastTextClassifier(Classifier):
    """With the loss `ova` or `ns`, its probabilities need not sum to one."""

    def __init__(self, file: fasttext.FastTextFile) -> None:
        labels = [label.removeprefix(LABEL_PREFIX) for label in file.labels]
        self.file, counts = file, file.counts[len(file.words) :].astype(float).clip(min=1)
        bias, prior = np.zeros(len(labels)), counts / counts.sum()
        super().__init__(labels, Bags(file), file.inputs, bias, prior)

    @cached_property
    def _scorer(self) -> Scorer:
        return Scorer(self.featurizer, self.prior)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_scorer"}

    def _score_in_shares(self, texts: list[Document], k: int) -> Iterator[Scored]:
        return map_shares(partial(self._scorer.score, k=k), texts, _CORES)

    def _batch(self, texts: Texts) -> tuple[np.ndarray, np.ndarray]:
        _, probabilities, known = zip(*self._score_in_shares(texts.first, EVERY_LABEL), strict=True)
        return np.concatenate(probabilities), np.concatenate(known)

    def predict_proba(self, texts: Any) -> np.ndarray:
        if isinstance(texts, str):  # batching would take longer than the text does
            _, probabilities, _ = self._scorer.score([texts], EVERY_LABEL)
            return np.asarray(probabilities[0])
        return super().predict_proba(texts)

    def predict(
        self, texts: Any, k: int | None = None, min_probability: float | None = None
    ) -> Any:
        """The compiled call ranks the labels itself, so that it can pass over most of a tree."""
        if self.threshold is not None:
            return super().predict(texts, k, min_probability=min_probability)
        if k is not None:
            check_k(k)
        size = 1 if k is None else min(k, len(self.labels))
        if isinstance(texts, str):
            return self._named(self._scorer.score([texts], size), k, min_probability)[0]
        answers: list[Any] = []
        for scored in self._score_in_shares(self._texts(texts)[0].first, size):
            answers += self._named(scored, k, min_probability)
        return answers

    def _named(self, scored: Scored, k: int | None, min_probability: float | None) -> list[Any]:
        best, chances, _ = scored
        labels = self.labels
        if min_probability is None and k is None:
            return [labels[at] for [at] in best.tolist()]
        check_probability(min_probability)
        sizes = (chances >= (min_probability or 0)).sum(axis=1).tolist()
        rows = [[labels[at] for at in row[:n]] for row, n in zip(best.tolist(), sizes, strict=True)]
        return rows if k else [row[0] if row else None for row in rows]

    @cached_property
    def _columns(self) -> dict[str, int]:
        return {label: at for at, label in enumerate(self.labels)}

    def _column(self, label: Any) -> int:
        return self._columns[label] if label in self._columns else super()._column(label)

    @cached_property
    def _directions(self) -> np.ndarray:
        """(labels, dim): what raises each label's score above the average label's."""
        directions = self._scorer.layer.table.dense()
        if self.file.arguments.loss == fasttext.HIERARCHICAL:
            directions = label_directions(self._scorer.layer.children, directions)
        return np.asarray(directions - directions.mean(axis=0))

    def _leads(self, columns: Any, label: int) -> np.ndarray:
        return self._scorer.inputs.products(columns, self._directions[label])

    def _ranked(self, columns: np.ndarray, pushes: np.ndarray, k: int, name: Any) -> Ranking:
        check_k(k)
        best = largest(pushes, k)
        return super()._ranked(columns[best], pushes[best], k, name)

    @cached_property
    def module(self) -> nn.Module:
        """From the ids of a text's rows to the output layer's scores."""
        inputs = torch.from_numpy(self._scorer.inputs.dense())
        bag = torch.nn.EmbeddingBag.from_pretrained(inputs, freeze=False)
        output = torch.nn.Linear(self.file.arguments.dim, len(self.labels), bias=False)
        output.weight.data = torch.from_numpy(self._scorer.layer.table.dense())
        return torch.nn.Sequential(bag, output)

    def to_checkpoint(self) -> Checkpoint:
        file = self.file
        values = {"arguments": file.arguments._asdict(), "words": file.words, "labels": file.labels}
        values["encoding"] = file.encoding
        arrays, parts = {"counts": file.counts}, {}
        if file.kept_buckets is not None:
            arrays["kept_buckets"] = file.kept_buckets
        for name, matrix in [("inputs", file.inputs), ("outputs", file.outputs)]:
            if isinstance(matrix, Quantised):
                parts[name] = Checkpoint("quantised", {"width": matrix.width}, matrix.arrays)
            else:
                arrays[name] = matrix
        return Checkpoint("fasttext_classifier", values, arrays, parts)

    @classmethod
    def from_checkpoint(cls, checkpoint: Checkpoint) -> FastTextClassifier:
        values: dict[str, Any] = checkpoint.values | checkpoint.arrays
        values["arguments"] = fasttext.Arguments(**values["arguments"])
        for name, part in checkpoint.parts.items():
            values[name] = Quantised(**part.arrays, width=part.values["width"])
        return cls(fasttext.FastTextFile(**values))
