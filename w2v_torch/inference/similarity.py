"""How alike two vectors are. Larger always means closer."""

from functools import cached_property
from typing import Any

import numpy as np
lazy from scipy import sparse

from w2v_torch.errors import W2VError

MEASURES = ("cosine", "dot", "jaccard", "dice", "js")
PRODUCTS = ("cosine", "dot")


def dense(rows: Any) -> np.ndarray:
    return rows if isinstance(rows, np.ndarray) else np.asarray(rows.toarray())


def unit(vectors: Any) -> Any:
    """Rows of length one. A row of zeros stays so."""
    is_dense = isinstance(vectors, np.ndarray)
    squares = np.einsum("ij,ij->i", vectors, vectors) if is_dense else vectors.power(2).sum(axis=1)
    scale = (1 / np.sqrt(squares).clip(min=1e-20))[:, None]
    return vectors * scale if is_dense else vectors.multiply(scale).tocsr()


def direction(vector: np.ndarray) -> np.ndarray:
    """`unit` for one vector, in a fifth of the time."""
    return vector * (float(vector.dot(vector)) or 1) ** -0.5


class Table:
    """Vectors, dense or sparse, ready to be compared with queries."""

    def __init__(self, vectors: Any) -> None:
        if not np.isfinite(vectors.sum()):
            raise W2VError("some of these vectors are not finite, so they cannot be compared")
        self.vectors = vectors

    @cached_property
    def unit(self) -> Any:
        return unit(self.vectors)

    @cached_property
    def is_signed(self) -> bool:
        return bool(self.vectors.min() < 0)

    @cached_property
    def _by_column(self) -> tuple[Any, np.ndarray]:
        return sparse.csc_array(self.vectors), np.asarray(self.vectors.sum(axis=1), float)

    def check(self, measure: str) -> None:
        if measure not in MEASURES:
            raise W2VError(f"measure {measure!r} is not one of {', '.join(MEASURES)}")
        if measure not in PRODUCTS and self.is_signed:
            raise W2VError(
                f"{measure} is defined for non-negative vectors, and these have negative parts; "
                "use cosine or dot, or train model=cooccurrence or model=topics"
            )

    def factor(self, measure: str) -> Any:
        """The rows whose dot product with a query is one of the `PRODUCTS`."""
        return self.unit if measure == "cosine" else self.vectors

    def scores(self, query: np.ndarray, measure: str) -> np.ndarray:
        """Of every row. For the cosine, the query has length one."""
        if measure in PRODUCTS:
            return np.asarray(self.factor(measure) @ query)
        self.check(measure)
        if query.min() < 0:
            raise W2VError(f"{measure} needs non-negative vectors, so nothing can be subtracted")
        return self._overlap(query, measure)

    def _overlap(self, query: np.ndarray, measure: str) -> np.ndarray:
        """These measures need only the places where both vectors are above zero."""
        table, totals = self._by_column
        columns, total = np.flatnonzero(query), query.sum(dtype=float)
        part = table[:, columns]
        v, w = part.data.astype(float), query[columns].repeat(np.diff(part.indptr))
        if measure == "js":  # 1 - (D(p || m) + D(q || m)) / (2 log 2), where m = (p + q) / 2
            p, q = v / totals[part.indices], w / total
            terms = (p * np.log1p(q / p) + q * np.log1p(p / q)) / (2 * np.log(2))
            return np.bincount(part.indices, terms, len(totals))
        shared, both = np.bincount(part.indices, np.minimum(v, w), len(totals)), totals + total
        whole = both - shared if measure == "jaccard" else both / 2
        return np.asarray(shared / whole.clip(min=1e-30))
