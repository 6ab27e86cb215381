"""A trained text classifier. Nothing here needs torch until `.module`."""

import copy
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np
lazy from torch import nn

from w2v_torch.config import DataSettings
from w2v_torch.config.choices import our_models
from w2v_torch.config.targets import dotted_name
from w2v_torch.errors import W2VError
from w2v_torch.hardware import usable_cores
from w2v_torch.inference.chances import Link, likeliest, softmax
from w2v_torch.inference.neighbors import Ranking
from w2v_torch.inference.ngram_scores import LONGEST_TEXT, NGramScorer
from w2v_torch.inference.result import Result, check_k, check_probability, result_class
from w2v_torch.inference.stored_classifier import classifier_fields, sparse_weight, store_classifier
from w2v_torch.kernels.products import multiply
from w2v_torch.reading.cells import are_texts
from w2v_torch.reading.examples import PAIR_COLUMN, Texts
from w2v_torch.reading.label_sets import find_label
from w2v_torch.reading.sources import Wanted, read_batches
from w2v_torch.storage.checkpoint import Checkpoint
from w2v_torch.threads import map_shares
lazy from w2v_torch.inference.modules import build, copy_weights, fill_weights, module_class

MAX_ANSWERS = 100  # labels for one row, unless the caller asks for more
_ROWS, _SCORES = 50_000, 1 << 22  # at most, that are predicted at a time
_CORES = usable_cores()
_KEPT_BY_A_MODULE = ("labels", "featurizer", "prior", "temperature", "threshold", "link")


@dataclass(eq=False, repr=False)
class Classifier(Result):
    """Each method takes a list of texts (or of pairs), a DataFrame, a `Path`, or one text."""

    kind = checkpoint_kind = "classifier"

    labels: list[Any]
    featurizer: Any
    weight: Any  # (features, labels)
    bias: Any
    prior: np.ndarray
    temperature: float = 1.0  # divides the scores, so that probabilities can be trusted
    threshold: float | None = None  # for tags: the chance, or with no link the share of the top
    weights: dict[str, np.ndarray] = field(default_factory=dict)
    settings: dict[str, Any] = field(default_factory=dict)
    validation: dict[str, float] = field(default_factory=dict)  # scores on rows not trained on
    link: Link | None = None  # for tags, in place of the softmax; format version 1 has none

    def __setattr__(self, name: str, value: Any) -> None:
        """What has been worked out from the table is kept until that changes."""
        if name in ("weight", "bias", "featurizer"):
            self.__dict__.pop("_compiled", None)
            self.__dict__.pop("_by_label", None)
        super().__setattr__(name, value)

    def __repr__(self) -> str:
        return f"Classifier({len(self.labels):,} labels, {self.featurizer.size:,} features)"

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
        if type(texts) is list and not self.paired and are_texts(texts):
            return Texts(texts), False
        is_pair = self.paired and isinstance(texts, tuple) and isinstance(texts[0], str)
        is_one = is_pair or isinstance(texts, str)
        batches = read_batches([texts] if is_one else texts, self.data_settings, Wanted())
        return Texts.of(batches, self.data_settings), is_one

    def features(self, texts: Any) -> Any:
        """The SciPy sparse rows that `module` takes. A row is empty if nothing in it is known."""
        return self.featurizer(self._texts(texts)[0], _CORES)

    @cached_property
    def _compiled(self) -> Any:
        """What takes a text to its scores in one call; None if its features are not all n-grams."""
        if self.weight is None or not NGramScorer.serves(self.featurizer):
            return None
        return NGramScorer(self.featurizer, self.weight, np.asarray(self.bias))

    def __getstate__(self) -> dict[str, Any]:
        """Compiled code cannot be pickled for a worker process, which loads its own."""
        return {name: value for name, value in vars(self).items() if name != "_compiled"}

    def _scores(self, texts: Texts) -> tuple[np.ndarray, np.ndarray]:
        """(texts, labels), before any calibration, and each text's count of known features."""
        first = texts.first
        if self._compiled and are_texts(first) and max(map(len, first)) <= LONGEST_TEXT:
            scores, known = zip(*map_shares(self._compiled.score, first, _CORES), strict=True)
            return np.concatenate(scores), np.concatenate(known)
        rows = self.featurizer(texts, _CORES)
        return self._scores_of_rows(rows), np.diff(rows.indptr)

    def _scores_of_rows(self, rows: Any) -> np.ndarray:
        return np.asarray(multiply(self.weight, rows) + self.bias)

    def _batch(self, texts: Texts) -> tuple[np.ndarray, np.ndarray]:
        scores, known = self._scores(texts)
        return self.link(scores) if self.link else softmax(scores / self.temperature), known

    def _parts(self, texts: Texts) -> Iterator[Texts]:
        step = max(1, min(_ROWS, _SCORES // len(self.labels)))
        return (texts[start : start + step] for start in range(0, len(texts), step))

    def batches(self, texts: Texts) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Probabilities, and counts of known features. A row with none gets the prior."""
        for part in self._parts(texts):
            probabilities, known = self._batch(part)
            probabilities[known == 0] = self.prior
            yield probabilities, known

    def predict_proba(self, texts: Any) -> np.ndarray:
        """(texts, labels), with columns in the order of `labels`. Tags need not sum to one."""
        rows, is_one = self._texts(texts)
        parts = [np.empty((0, len(self.labels))), *(part for part, _ in self.batches(rows))]
        return parts[1][0] if is_one else np.concatenate(parts)

    def known_features(self, texts: Any) -> Any:
        rows, is_one = self._texts(texts)
        counts = [int(count) for _, known in self.batches(rows) for count in known]
        return counts[0] if is_one else counts

    def predict(
        self, texts: Any, k: int | None = None, min_probability: float | None = None
    ) -> Any:
        """Each text's label, or None if it is unsure. With `k`, or for tags, a list, best first."""
        if k is None and min_probability is None and self.threshold is None:
            return self._best(texts)
        rows, is_one = self._texts(texts)
        answers: list[Any] = []
        for probabilities, _ in self.batches(rows):
            order, sizes = self._ranking(probabilities, k, min_probability)
            ranked = zip(self._names(order), sizes, strict=True)
            answers += [labels[:size] for labels, size in ranked]
        if k is None and self.threshold is None:
            answers = [labels[0] if labels else None for labels in answers]
        return answers[0] if is_one else answers

    def _best(self, texts: Any) -> Any:
        """The top score names the label, so this needs no probabilities."""
        if isinstance(texts, str) and self._compiled and len(texts) <= LONGEST_TEXT:
            scores, known = self._compiled.score([texts])  # batching would take as long again
            return self.labels[(scores if known[0] else self.prior).argmax()]
        rows, is_one = self._texts(texts)
        answers = []
        for scores, known in map(self._scores, self._parts(rows)):
            best = np.where(known, scores.argmax(axis=1), self.prior.argmax())
            answers += [self.labels[at] for at in best.tolist()]
        return answers[0] if is_one else answers

    def answers(
        self, texts: Texts, k: int | None, explain: bool, min_probability: float | None = None
    ) -> Iterator[dict[str, Any]]:
        check_probability(min_probability)
        for part in self._parts(texts):
            [(batch, known)] = self.batches(part)
            order, sizes = self._ranking(batch, k, min_probability)
            labels, chances = self._names(order), np.take_along_axis(batch, order, axis=1)
            columns = (labels, chances.tolist(), sizes, known.tolist())
            for row, (names, odds, size, count) in enumerate(zip(*columns, strict=True)):
                answer = {
                    "labels": names[:size],
                    "probabilities": odds[:size],
                    "known_features": count,
                }
                if explain:
                    ranking = self._explain(part[row : row + 1], int(order[row, 0]), k=5)
                    answer["features"] = [name for name, _ in ranking]
                yield answer

    def answer_sizes(
        self, probabilities: np.ndarray, k: int | None = None, min_probability: float | None = None
    ) -> np.ndarray:
        """How many labels each row is given."""
        if k is not None:
            check_k(k)
        check_probability(min_probability)
        most = k or (1 if self.threshold is None else MAX_ANSWERS)
        least: Any = min_probability
        if least is None and k is None and self.threshold is not None:
            least = self.threshold * (1 if self.link else probabilities.max(axis=1, keepdims=True))
        if least is None:
            return np.full(len(probabilities), most)
        return np.asarray((probabilities >= least).sum(axis=1).clip(max=most))

    def _ranking(
        self, probabilities: np.ndarray, k: int | None, min_probability: float | None
    ) -> tuple[np.ndarray, list[int]]:
        """Each row's likeliest columns, and how many of them to answer with."""
        sizes = self.answer_sizes(probabilities, k, min_probability).tolist()
        return likeliest(probabilities, max(sizes, default=1)), sizes

    def _names(self, columns: np.ndarray) -> list[Any]:
        return list(np.fromiter(self.labels, object, len(self.labels))[columns].tolist())

    def _column(self, label: Any) -> int:
        return find_label(label, self.labels, self.data_settings.merge_labels, "there is no label")

    def _leads(self, columns: Any, label: int) -> np.ndarray:
        """How much more the features add to this label's score than to the average label's."""
        if isinstance(self.weight, np.ndarray):
            weight = self.weight[columns]
            own, mean = weight[:, label], weight.mean(axis=1)
        else:
            by_label, means = self._by_label
            own, mean = by_label[[label]].toarray()[0, columns], means[columns]
        return np.asarray((own - mean) / self.temperature)

    @cached_property
    def _by_label(self) -> tuple[Any, np.ndarray]:
        return self.weight.T.tocsr(), self.weight.mean(axis=1)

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
        if label is not None:
            return self._explain(texts, self._column(label), k)
        [(probabilities, _)] = self.batches(texts)
        return self._explain(texts, int(probabilities.argmax()), k)

    def _explain(self, text: Texts, label: int, k: int) -> Ranking:
        row = self.featurizer(text)
        return self._ranked(
            row.indices, self._pushes(row, label), k, self.featurizer.names_in(text)
        )

    def _pushes(self, row: Any, label: int) -> np.ndarray:
        return np.asarray(self._leads(row.indices, label) * row.data)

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

    def shrink(self, megabytes: float) -> Classifier:
        """A new classifier with the weights that matter most, whose file takes at most so much."""
        small: Classifier = result_class("small_classifier").of(self, megabytes)
        return small

    @cached_property
    def module(self) -> nn.Module:
        """A copy of the trained module. It takes the rows that `features` makes."""
        module: Any = self._build_module()
        module.origin = replace(self, weight=None, bias=None, weights={})  # for `from_module`
        return module

    def _build_module(self) -> Any:
        keys, sizes = self.model_keys, (self.featurizer.size, len(self.labels))
        module = build(
            module_class(keys, self.own_class),
            sizes,
            keys,
            self.settings["seed"],
            pairs=len(self.weights.get("labels", ())) or None,
        )
        return fill_weights(module, self.weights, assign=True)

    @classmethod
    def from_module(cls, module: Any, like: Classifier | None = None) -> Classifier:
        """A copy of a fine-tuned module, with the features, labels and temperature of `like`.

        By default, that is the classifier whose `.module` it was.
        """
        like = like or getattr(module, "origin", None)
        if not isinstance(like, Classifier) or not hasattr(module, "scores"):
            raise W2VError(
                "from_module takes a module with `scores`, and the classifier it is like"
            )
        weights, keys = copy_weights(module), like.model_keys
        parts = {name: getattr(like, name) for name in _KEPT_BY_A_MODULE}
        if type(module) not in our_models():
            settings = like.settings | {"model": keys | {"class": dotted_name(module)}}
            result = result_class("module_classifier")(
                weight=None, bias=None, weights=weights, settings=settings, **parts
            )
            result.own_class, result._scorer = type(module), copy.deepcopy(module).eval()
            return result
        weight, bias = module.linear_form()
        if weight.shape != (like.featurizer.size, len(like.labels)):
            raise W2VError(f"a module of {tuple(weight.shape)} does not fit {like}")
        keys = {name: value for name, value in keys.items() if name != "class"}
        settings = like.settings | {"model": keys | {"name": our_models()[type(module)]}}
        is_stored = weight is getattr(module, "weight", None)
        if weight.is_sparse_csr:
            weight = sparse_weight(weights, len(like.labels))
        else:
            weight = weights["weight"] if is_stored else weight.numpy(force=True)
        bias = bias.numpy(force=True).copy()
        return Classifier(weight=weight, bias=bias, weights=weights, settings=settings, **parts)

    def to_checkpoint(self) -> Checkpoint:
        return store_classifier(self)

    @classmethod
    def from_checkpoint(cls, checkpoint: Checkpoint) -> Classifier:
        return cls(**classifier_fields(checkpoint))
