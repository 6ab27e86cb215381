"""How words are weighted and whitened to make a document's vector (Arora et al. 2017)."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

FEWEST_TOKENS = 10_000  # with less text the counts say too little, and the mean stays plain
HALF_WEIGHT = 100  # a word this many times commoner than the average one has a weight of a half
WHITENED_WORDS = 100_000
WORDS_PER_DIMENSION = 5  # with fewer, the covariance is too rough to whiten by
LONGEST_WHITENED = 2_000  # dimensions; the time grows with their cube
_FLOOR = 1e-3  # of the mean variance: a direction with none is not blown up


class Whitening(NamedTuple):
    center: np.ndarray  # (dim,)
    matrix: np.ndarray  # (dim, dim)


@dataclass(frozen=True)
class Weighting:
    """The rule, which a checkpoint stores. What it gives follows from the counts and vectors."""

    smoothing: float  # a word whose share of the text is p weighs smoothing / (smoothing + p)
    whitened_words: int  # the commonest, whose weighted spread is made even; 0: no whitening

    @classmethod
    def for_new_model(cls, vectors: Any, counts: np.ndarray) -> "Weighting | None":
        """Sparse vectors are only weighted, so that a document's stays non-negative."""
        if counts.sum() < FEWEST_TOKENS:
            return None
        words, dim = int(np.count_nonzero(counts)), vectors.shape[1]
        is_dense = isinstance(vectors, np.ndarray)
        is_whitened = is_dense and dim <= min(words / WORDS_PER_DIMENSION, LONGEST_WHITENED)
        return cls(HALF_WEIGHT / words, WHITENED_WORDS if is_whitened else 0)

    def weights(self, counts: np.ndarray, total: int) -> np.ndarray:
        return np.asarray(self.smoothing / (self.smoothing + counts / total), np.float32)

    def whitening(self, vectors: np.ndarray, counts: np.ndarray) -> Whitening:
        """Of all such matrices it is the symmetric one, which no choice of eigenvectors changes."""
        rows = np.argsort(-counts, kind="stable")[: self.whitened_words]
        shares = (counts * self.weights(counts, counts.sum()).astype(float))[rows]
        shares /= shares.sum()
        table = vectors[rows].astype(float)
        center = shares @ table
        table -= center
        table *= np.sqrt(shares)[:, None]
        variances, axes = np.linalg.eigh(table.T @ table)
        floor = _FLOOR * variances.mean() if variances.max() > 1e-20 else 1.0
        matrix = axes / np.sqrt(variances.clip(min=floor)) @ axes.T
        return Whitening(center.astype(np.float32), matrix.astype(np.float32))
