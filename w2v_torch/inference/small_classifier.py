"""A classifier that was shrunk: a sparse table whose file has one byte for each weight."""

import copy
import logging
import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from w2v_torch.config.choices import preset
from w2v_torch.errors import W2VError
from w2v_torch.features.featurizer import Featurizer
from w2v_torch.inference.classifier import Classifier
from w2v_torch.inference.pruning import Pruner
from w2v_torch.inference.stored_classifier import sparse_state
from w2v_torch.storage.checkpoint import Checkpoint

log = logging.getLogger(__name__)

_MODEL = "sparse_regression"
_STEPS = 127


def to_codes(weights: np.ndarray) -> tuple[np.ndarray, float]:
    """Most weights are small, so the steps are even in their square roots."""
    largest = float(np.abs(weights).max(initial=0)) or 1.0
    steps = np.sqrt(np.abs(weights) / largest) * _STEPS
    return np.copysign(steps.round(), weights).astype(np.int8), largest


def from_codes(codes: np.ndarray, largest: float) -> np.ndarray:
    shares = codes / _STEPS
    return np.asarray(shares * np.abs(shares) * largest, np.float32)


@dataclass(eq=False, repr=False)
class SmallClassifier(Classifier):
    """In memory it is an ordinary `sparse_regression`, with the rounded weights of its file."""

    checkpoint_kind = "small_classifier"

    @classmethod
    def of(cls, large: Classifier, megabytes: float) -> Classifier:
        """Find, by bisection, the lowest price of a byte at which the file fits."""
        if type(large) not in (Classifier, cls):
            raise W2VError("shrink takes our linear classifiers, not fastText's or your own module")
        if not 0 < megabytes < math.inf:
            raise W2VError(f"megabytes={megabytes}: it must be over 0")
        room = int(megabytes * 1e6)
        if (size := large.to_checkpoint().size()) <= room:
            log.info(f"the classifier takes {size / 1e6:.3g} MB, so it fits as it is")
            return replace(large)
        if large.model_keys.get("name") not in ("softmax_regression", _MODEL):
            raise W2VError(  # naive Bayes gives its largest weights to the rarest words
                f"model={large.model_keys.get('name')} cannot be shrunk, since a weight's size "
                "does not say how much it matters; train it with a lower model.max_features"
            )
        pruner = Pruner(large.featurizer, large.weight, large.link is None, room)

        def stored_at(price: float) -> Checkpoint:
            return cls._like(large, *pruner.at(price)).to_checkpoint()

        cheap, dear = pruner.prices()
        if (least := stored_at(dear).size()) > room:
            tables = " and its embeddings" if "embeddings" in large.featurizer.embedders else ""
            raise W2VError(
                f"{megabytes:g} MB cannot be met: with its labels{tables}, this classifier needs "
                f"at least {math.ceil(least / 1e3) / 1e3:g} MB"
            )
        while dear > cheap * 1.01:
            price = math.sqrt(cheap * dear)
            cheap, dear = (cheap, price) if stored_at(price).size() <= room else (price, dear)
        return cls.from_checkpoint(stored_at(dear))

    @classmethod
    def _like(cls, large: Classifier, featurizer: Featurizer, table: Any) -> SmallClassifier:
        bias = large.bias.astype(np.float32)
        state = sparse_state(table) | {"bias": bias, "loss.weight": np.ones_like(bias)}
        keys = {k: value for k, value in large.model_keys.items() if k in preset("model", _MODEL)}
        settings = large.settings | {"model": keys | {"name": _MODEL}}
        return cls(
            large.labels, featurizer, table, bias, large.prior, weights=state, settings=settings,
            temperature=large.temperature, threshold=large.threshold, link=large.link,
        )  # fmt: skip

    def to_checkpoint(self) -> Checkpoint:
        checkpoint = super().to_checkpoint()
        arrays, features = checkpoint.arrays, checkpoint.parts["features"].arrays
        arrays["codes"], checkpoint.values["largest"] = to_codes(arrays.pop("module.weight")[:, 0])
        sizes = np.diff(arrays.pop("module.starts"))
        arrays["sizes"] = sizes.astype(np.min_scalar_type(int(sizes.max(initial=0))))
        if "idf" in features:
            features["idf"] = features["idf"].astype(np.float16)
        return checkpoint

    @classmethod
    def from_checkpoint(cls, checkpoint: Checkpoint) -> Classifier:
        checkpoint = copy.deepcopy(checkpoint)
        arrays, features = checkpoint.arrays, checkpoint.parts["features"].arrays
        weights = from_codes(arrays.pop("codes"), checkpoint.values.pop("largest"))
        arrays["module.weight"] = weights[:, None]
        arrays["module.starts"] = np.append(0, arrays.pop("sizes")).cumsum(dtype=np.int32)
        if "idf" in features:
            features["idf"] = features["idf"].astype(np.float32)
        return super().from_checkpoint(checkpoint)
