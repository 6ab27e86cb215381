"""A trained text classifier. Nothing here needs torch until `.module`."""

import os
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np

from w2v_torch.config import DataSettings
from w2v_torch.errors import W2VError
from w2v_torch.features.encoder import Encoder
from w2v_torch.features.featurizer import Embedder, Featurizer
from w2v_torch.features.ngrams import NGrams
from w2v_torch.hardware import usable_cores
from w2v_torch.inference.saved import Saved, check_k, from_checkpoint
from w2v_torch.inference.vectors import Ranking, Vectors
from w2v_torch.reading.examples import PAIR_COLUMN, Texts
from w2v_torch.reading.label_sets import find_label
from w2v_torch.reading.sources import Wanted, read_batches
from w2v_torch.storage.checkpoint import Checkpoint
from w2v_torch.text.subwords import Subwords
from w2v_torch.text.tokenizer import Tokenizer

if TYPE_CHECKING:
    from torch import nn

MAX_ANSWERS = 100  # labels for one row, unless the caller asks for more
_ROWS = 50_000  # predicted at a time
_CORES = usable_cores()


def softmax(scores: np.ndarray) -> np.ndarray:
    odds = np.exp(scores - scores.max(axis=-1, keepdims=True), dtype=float)
    return np.asarray(odds / odds.sum(axis=-1, keepdims=True))


@dataclass(eq=False, repr=False)
class Classifier(Saved):
    """Each method takes a list of texts (or of pairs), a DataFrame, a `Path`, or one text."""

    kind = "classifier"

    labels: list[Any]
    featurizer: Any
    weight: np.ndarray  # (features, labels)
    bias: np.ndarray
    prior: np.ndarray
    temperature: float = 1.0  # divides the scores, so that probabilities can be trusted
    threshold: float | None = None  # with several labels a row: this share of the top probability
    weights: dict[str, np.ndarray] = field(default_factory=dict)
    settings: dict[str, Any] = field(default_factory=dict)
    validation: dict[str, float] = field(default_factory=dict)  # scores on rows not trained on

    def __repr__(self) -> str:
        return f"Classifier({len(self.labels):,} labels, {len(self.weight):,} features)"

    @cached_property
    def data_settings(self) -> DataSettings:
        data = DataSettings(**self.settings.get("data", {}))
        return replace(data, pair_column=data.pair_column or PAIR_COLUMN) if self.paired else data

    @property
    def paired(self) -> bool:
        return bool(self.featurizer.paired)

    def _texts(self, texts: Any) -> tuple[Texts, bool]:
        """The rows, and whether there is just one that was not in a list."""
        if isinstance(texts, str) and not self.paired:
            return Texts([texts]), True
        is_pair = self.paired and isinstance(texts, tuple) and isinstance(texts[0], str)
        is_one = is_pair or isinstance(texts, str)
        batches = read_batches([texts] if is_one else texts, self.data_settings, Wanted())
        return Texts.of(batches, self.data_settings), is_one

    def features(self, texts: Any) -> Any:
        """The SciPy sparse rows that `module` takes. A row is empty if nothing in it is known."""
        return self.featurizer(self._texts(texts)[0], _CORES)

    def _probabilities(self, products: np.ndarray) -> np.ndarray:
        return softmax((products + self.bias) / self.temperature)

    def batches(self, texts: Texts) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Probabilities, and counts of known features. A row with none gets the prior."""
        step = max(1, min(_ROWS, 20_000_000 // len(self.labels)))
        for start in range(0, len(texts), step):
            some = texts[start : start + step]
            products, known = self.featurizer.multiply(some, self.weight, _CORES)
            probabilities = self._probabilities(products)
            probabilities[known == 0] = self.prior
            yield probabilities, known

    def predict_proba(self, texts: Any) -> np.ndarray:
        """(texts, labels), with columns in the order of `labels` and rows that sum to one."""
        rows, is_one = self._texts(texts)
        parts = [np.empty((0, len(self.labels))), *(part for part, _ in self.batches(rows))]
        return parts[1][0] if is_one else np.concatenate(parts)

    def known_features(self, texts: Any) -> Any:
        rows, is_one = self._texts(texts)
        counts = [int(count) for _, known in self.batches(rows) for count in known]
        return counts[0] if is_one else counts

    def predict(self, texts: Any, k: int | None = None) -> Any:
        """Each text's label. With `k`, or with several labels a row, a list, best first."""
        rows, is_one = self._texts(texts)
        answers: list[Any] = []
        for probabilities, _ in self.batches(rows):
            if k is None and self.threshold is None:
                answers += [self.labels[at] for at in probabilities.argmax(axis=1).tolist()]
            else:
                chosen = self.choose(probabilities, k)
                answers += [[self.labels[at] for at in row] for row in chosen]
        return answers[0] if is_one else answers

    def answer_sizes(self, probabilities: np.ndarray) -> np.ndarray:
        """How many labels each row is given when the caller does not say."""
        if self.threshold is None:
            return np.ones(len(probabilities), int)
        is_likely = probabilities >= self.threshold * probabilities.max(axis=1, keepdims=True)
        return np.asarray(is_likely.sum(axis=1).clip(max=MAX_ANSWERS))

    def choose(self, probabilities: np.ndarray, k: int | None = None) -> list[list[int]]:
        """The columns to answer with, for each row."""
        if k is not None:
            check_k(k)
        sizes = self.answer_sizes(probabilities) if k is None else np.full(len(probabilities), k)
        order = np.argsort(-probabilities, axis=1, kind="stable")[:, : sizes.max(initial=1)]
        return [row[:size] for row, size in zip(order.tolist(), sizes.tolist(), strict=True)]

    def _column(self, label: Any) -> int:
        return find_label(label, self.labels, self.data_settings.merge_labels, "there is no label")

    def _leads(self, columns: Any, label: int) -> np.ndarray:
        """How much more the features add to this label's score than to the average label's."""
        weight = self.weight[columns]
        return np.asarray((weight[:, label] - weight.mean(axis=1)) / self.temperature)

    def _ranked(
        self, columns: np.ndarray, pushes: np.ndarray, k: int, name: Callable[[int], str | None]
    ) -> Ranking:
        check_k(k)
        order = np.argsort(-pushes, kind="stable")
        ranking = ((name(int(columns[at])), float(pushes[at])) for at in order)
        return list(islice(((text, push) for text, push in ranking if text), k))

    def explain(self, text: Any, label: Any = None, k: int = 10) -> Ranking:
        """The text's features that most raise a label's score: by default, the predicted one's."""
        is_table = hasattr(text, "columns") or isinstance(text, os.PathLike)
        texts, _ = self._texts(text if is_table else [text])
        if len(texts) != 1:
            raise W2VError(f"explain takes one text, not {len(texts):,}")
        row, [(probabilities, _)] = self.featurizer(texts), self.batches(texts)
        column = int(probabilities.argmax()) if label is None else self._column(label)
        pushes = self._leads(row.indices, column) * row.data
        return self._ranked(row.indices, pushes, k, self.featurizer.names_in(texts))

    def top_features(self, label: Any = None, k: int = 10) -> Any:
        """A label's strongest features that have names; with no label, a dict of every label's."""
        if label is None:
            return self.top(k)
        return self._strongest(self._column(label), k)

    def top(self, k: int) -> dict[Any, Ranking]:
        return {label: self._strongest(at, k) for at, label in enumerate(self.labels)}

    def _strongest(self, column: int, k: int) -> Ranking:
        leads = self._leads(slice(None), column)
        return self._ranked(np.arange(len(leads)), leads, k, self.featurizer.name)

    @cached_property
    def module(self) -> "nn.Module":
        """A copy of the trained module. It takes the rows that `features` makes."""
        from w2v_torch.models import MODELS

        model = self.model_settings
        module: nn.Module = self._filled(MODELS[model.name].build(*self.weight.shape, model))
        return module

    def to_checkpoint(self) -> Checkpoint:
        names = ("labels", "temperature", "threshold", "settings", "validation")
        arrays = {f"module.{name}": array for name, array in self.weights.items()}
        arrays |= {"bias": self.bias, "prior": self.prior}
        if self.weight is not self.weights.get("weight"):
            arrays["weight"] = self.weight
        parts = {"features": _featurizer_to_checkpoint(self.featurizer)}
        values = {name: getattr(self, name) for name in names}
        return Checkpoint(self.kind, values, arrays, parts)

    @classmethod
    def from_checkpoint(cls, checkpoint: Checkpoint) -> "Classifier":
        arrays = checkpoint.arrays
        weights = {name[7:]: array for name, array in arrays.items() if name.startswith("module.")}
        return cls(
            featurizer=_featurizer_from_checkpoint(checkpoint.parts["features"]),
            weight=arrays["weight"] if "weight" in arrays else weights["weight"],
            bias=arrays["bias"], prior=arrays["prior"], weights=weights, **checkpoint.values,
        )  # fmt: skip


def _featurizer_to_checkpoint(featurizer: Featurizer) -> Checkpoint:
    ngrams, subwords = featurizer.ngrams, featurizer.ngrams.subwords
    encoder, vectors = map(featurizer.embedders.get, ("encoder", "embeddings"))
    values = {
        "tokenizer": asdict(featurizer.tokenizer),
        "words": ngrams.words,
        "subwords": [subwords.min_n, subwords.max_n, subwords.buckets],
        "weighting": ngrams.weighting,
        "paired": featurizer.paired,
        "encoder": encoder.to_dict() if isinstance(encoder, Encoder) else None,
    }
    arrays = {
        "keys": ngrams.keys,
        "grams": ngrams.grams,
        "subwords": subwords.used,
        "idf": ngrams.idf,
        "standard": featurizer.standard,
    }
    parts = {"embeddings": vectors.to_checkpoint()} if isinstance(vectors, Vectors) else {}
    return Checkpoint("features", values, {n: a for n, a in arrays.items() if a is not None}, parts)


def _featurizer_from_checkpoint(checkpoint: Checkpoint) -> Featurizer:
    values, arrays = checkpoint.values, checkpoint.arrays
    embedders: dict[str, Embedder] = {
        name: from_checkpoint(part) for name, part in checkpoint.parts.items()
    }
    if values["encoder"]:
        embedders["encoder"] = Encoder.from_dict(values["encoder"])
    min_n, max_n, buckets = values["subwords"]
    subwords = Subwords(min_n, max_n, buckets, arrays["subwords"])
    weighting, idf = values["weighting"], arrays.get("idf")
    ngrams = NGrams(arrays["keys"], values["words"], arrays["grams"], subwords, weighting, idf)
    tokenizer = Tokenizer.from_dict(values["tokenizer"])
    return Featurizer(tokenizer, ngrams, values["paired"], embedders, arrays.get("standard"))
