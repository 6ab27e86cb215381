"""Naive Bayes: P(y | x) ∝ P(y) Π P(feature | y), with each factor estimated by counting."""

from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from w2v_torch.models.linear import LinearClassifier

NEVER = 1e-100  # stands for a probability of zero, so that two impossible labels give no NaN


class NaiveBayes(LinearClassifier):
    likelihood: Tensor  # (features, classes)
    prior: Tensor

    def __init__(self, features: int, classes: int, smoothing: float = 1.0) -> None:
        super().__init__()
        self.smoothing = smoothing
        self.register_buffer("likelihood", torch.zeros(features, classes, dtype=torch.float64))
        self.register_buffer("prior", torch.zeros(classes, dtype=torch.float64))

    def fit(self, rows: Any, shares: Any) -> Self:
        """From SciPy arrays: the features, and how much of each row belongs to each class."""
        documents = torch.from_numpy(np.asarray(shares.sum(axis=0), float))
        counts = torch.from_numpy((shares.T.tocsr().astype(float) @ rows).toarray().T.copy())
        self.prior = documents / documents.sum()
        self.likelihood = self._estimate(counts, documents).nan_to_num()
        return self

    def forward(self, rows: Any) -> Tensor:
        return self.scores(rows).log_softmax(-1)

    def _estimate(self, counts: Tensor, documents: Tensor) -> Tensor:
        raise NotImplementedError


class MultinomialNB(NaiveBayes):
    """A document is a bag of draws from its class's distribution over words."""

    def _estimate(self, counts: Tensor, documents: Tensor) -> Tensor:
        return (counts + self.smoothing) / (counts + self.smoothing).sum(0)

    def linear_form(self) -> tuple[Tensor, Tensor]:
        return _log(self.likelihood), _log(self.prior)


class BernoulliNB(NaiveBayes):
    """A document is a coin toss for each word, so an absent word is evidence too."""

    def _estimate(self, counts: Tensor, documents: Tensor) -> Tensor:
        return (counts + self.smoothing) / (documents + 2 * self.smoothing)

    def linear_form(self) -> tuple[Tensor, Tensor]:
        present, absent = _log(self.likelihood), _log(1 - self.likelihood)
        return present - absent, _log(self.prior) + absent.sum(0)


def _log(probabilities: Tensor) -> Tensor:
    return probabilities.clamp(min=NEVER).log()
