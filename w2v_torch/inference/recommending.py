"""What else belongs in a basket, by the model's own P(other item | item)."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from w2v_torch.errors import W2VError
from w2v_torch.reading.cells import is_list

_CACHED_NUMBERS = 1 << 24  # 64 MB
_ROWS = 32  # of a basket, whose predictions are held at once


class Caution(NamedTuple):
    """Two ways of leaning towards popular items. A run on baskets chooses its own."""

    smoothing: float = 30.0  # an item seen this often says half its own, and half popularity's
    unthinning: float = 0.5  # the power to which the subsampling of common items is undone


class Recommender:
    """Of a `Vectors`. It remembers the latest items' predictions, for the next baskets."""

    def __init__(self, vectors: Any) -> None:
        if "output.weight" not in vectors.weights or vectors.counts is None:
            raise W2VError(
                "recommending needs a model that predicts items, with its output vectors and "
                "counts, as from model=skipgram; for similar items, ask for neighbors"
            )
        self.vectors, self.counts = vectors, vectors.counts
        self.popularity = self.counts / self.counts.sum()
        self.caution = Caution(**vectors.validation.get("caution", {}))
        # Training saw only this share of each item, by word2vec's rule.
        ratio = (vectors.model_keys.get("subsample") or 1) / self.popularity.clip(min=1e-12)
        self._kept = np.minimum(np.sqrt(ratio) + ratio, 1)
        self._given_nothing = self.counts * self._kept / (self.counts @ self._kept)
        self._given = lru_cache(_CACHED_NUMBERS // len(vectors))(self._predict)

    def _predict(self, row: int) -> np.ndarray:
        return np.asarray(self.vectors.context_probabilities(self.vectors.words[row]), np.float32)

    def known_rows(self, basket: Any) -> list[int]:
        """Of the distinct items that the model knows. A text is one item, or else is split."""
        if isinstance(basket, str) and basket not in self.vectors:
            basket = self.vectors.tokenizer(basket)
        if hasattr(basket, "columns"):
            raise W2VError("a basket is a list of items, not a table; give one of its columns")
        basket = basket.tolist() if hasattr(basket, "tolist") else basket
        items = list(basket) if is_list(basket) else [basket]
        if any(map(is_list, items)):
            raise W2VError("a basket is a list of items, and this one holds another list")
        return sorted({row for row in map(self.vectors.find, items) if row is not None})

    def scores(self, rows: list[int], cautions: Sequence[Caution]) -> np.ndarray:
        """(cautions, items): the mean of P(item | each one in the basket)."""
        smoothings, unthinnings = np.array(cautions).T[:, :, None]
        counts = self.counts[rows]
        trust = counts / (counts + smoothings) / max(len(rows), 1)  # (cautions, rows)
        chances = (1 - trust.sum(axis=1, keepdims=True)) * self._given_nothing
        for start in range(0, len(rows), _ROWS):
            some = slice(start, start + _ROWS)
            chances += trust[:, some] @ np.array([self._given(row) for row in rows[some]])
        chances /= self._kept**unthinnings
        return np.asarray(chances / chances.sum(axis=1, keepdims=True))
