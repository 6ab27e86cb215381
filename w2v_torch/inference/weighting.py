"""How words are weighted and whitened to make a document's vector (Arora et al. 2017)."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

FEWEST_TOKENS = 10_000  # with less text the counts say too little, and the mean stays plain
HALF_WEIGHT = 40  # a word this many times commoner than the average one has a weight of a half
MOST_REPEATS = 3
WHITENED_WORDS = 100_000
WORDS_PER_DIMENSION = 5  # with fewer, the covariance is too rough to whiten by
LONGEST_WHITENED = 2_000  # dimensions; the time grows with their cube
_FLOOR = 1e-3  # of the mean variance: a direction with none is not blown up


class Whitening(NamedTuple):
    center: np.ndarray  # (dim,)
    matrix: np.ndarray  # (dim, dim)


@dataclass(frozen=True, eq=False)
class Weighting:
    """What a checkpoint stores. The whitening follows from it and from the counts and vectors."""

    weights: np.ndarray  # of each word; one outside the vocabulary weighs 1
    whitened_words: int  # the commonest, whose weighted spread is made even; 0: no whitening

    @classmethod
    def for_new_model(
        cls, vectors: Any, counts: np.ndarray, repeats: np.ndarray
    ) -> Weighting | None:
        """A word weighs more if it is rare, and if it `repeats` in a line, as a topic's words do.

        Sparse vectors are not whitened, so that a document's stays non-negative.
        """
        if counts.sum() < FEWEST_TOKENS:
            return None
        words, dim = int(np.count_nonzero(counts)), vectors.shape[1]
        rarity = 1 / (1 + counts / (HALF_WEIGHT * counts.sum() / words))
        weights = (rarity * repeats.clip(max=MOST_REPEATS)).astype(np.float32)
        is_dense = isinstance(vectors, np.ndarray)
        is_whitened = is_dense and dim <= min(words / WORDS_PER_DIMENSION, LONGEST_WHITENED)
        return cls(weights, WHITENED_WORDS if is_whitened else 0)

    def whitening(self, vectors: np.ndarray, counts: np.ndarray) -> Whitening:
        """Of all such matrices it is the symmetric one, which no choice of eigenvectors changes."""
        rows = np.argsort(-counts, kind="stable")[: self.whitened_words]
        shares = (counts * self.weights.astype(float))[rows]
        shares /= shares.sum()
        table = vectors[rows].astype(float)
        center = shares @ table
        table -= center
        table *= np.sqrt(shares)[:, None]
        variances, axes = np.linalg.eigh(table.T @ table)
        floor = _FLOOR * variances.mean() if variances.max() > 1e-20 else 1.0
        matrix = axes / np.sqrt(variances.clip(min=floor)) @ axes.T
        return Whitening(center.astype(np.float32), matrix.astype(np.float32))
