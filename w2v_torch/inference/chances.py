"""From a classifier's scores to probabilities."""

from typing import NamedTuple

import numpy as np

_MANY_LABELS = 200  # from here, a selection for each row beats one sort of them all


def softmax(scores: np.ndarray) -> np.ndarray:
    odds = np.exp(scores - scores.max(axis=-1, keepdims=True), dtype=float)
    return np.asarray(odds / odds.sum(axis=-1, keepdims=True))


def sigmoid(logits: np.ndarray) -> np.ndarray:
    return np.asarray(1 / (1 + np.exp(-logits.clip(-700, 700), dtype=float)))


def largest(values: np.ndarray, k: int) -> np.ndarray:
    """The first `k` places of a stable sort, largest first, without sorting the rest."""
    least = np.partition(values, -k)[-k] if k < len(values) else -np.inf
    places = np.flatnonzero(values >= least)
    return places[np.argsort(-values[places], kind="stable")[:k]]


def likeliest(probabilities: np.ndarray, k: int) -> np.ndarray:
    """Each row's `k` best columns, best first. Of equals, the first wins."""
    if k <= 1:
        return np.asarray(probabilities.argmax(axis=1)[:, None])
    if probabilities.shape[1] < max(_MANY_LABELS, 4 * k) or not len(probabilities):
        return np.argsort(-probabilities, axis=1, kind="stable")[:, :k]
    return np.array([largest(row, k) for row in probabilities])


class Link(NamedTuple):
    """For tags: from a row's scores to the chance that each label applies.

    The log odds are linear in the row's top and mean scores, and in the label's own score with one
    slope below the first bend, one between the bends, and one above them.
    """

    low_slope: float = 1.0
    middle_slope: float = 1.0
    high_slope: float = 1.0
    of_top: float = 0.0
    of_mean: float = 0.0
    offset: float = 0.0
    first_bend: float = 0.0
    second_bend: float = 0.0

    def terms(self, scores: np.ndarray) -> list[np.ndarray]:
        """What the fields before the bends multiply."""
        low = scores.clip(max=self.first_bend)
        middle = scores.clip(self.first_bend, self.second_bend) - self.first_bend
        high = scores.clip(min=self.second_bend) - self.second_bend
        top, mean = scores.max(axis=1, keepdims=True), scores.mean(axis=1, keepdims=True)
        return [low, middle, high, top, mean, np.ones_like(top)]

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        terms = zip(self, self.terms(scores), strict=False)
        return sigmoid(np.asarray(sum(factor * term for factor, term in terms)))
