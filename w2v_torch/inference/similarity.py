"""How alike two vectors are, and the search for the most alike. Larger always means closer."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from w2v_torch.errors import W2VError

MEASURES = ("cosine", "dot", "jaccard", "dice", "js")
_BLOCK = 1 << 19  # scores held at a time, so that they stay in the cache

Scorer = Callable[[slice], np.ndarray]  # from some rows of the table to (queries, rows)


def dense(rows: Any) -> np.ndarray:
    return rows if isinstance(rows, np.ndarray) else np.asarray(rows.toarray())


def unit(vectors: Any) -> Any:
    """Rows of length one. A row of zeros stays so."""
    is_dense = isinstance(vectors, np.ndarray)
    squares = np.einsum("ij,ij->i", vectors, vectors) if is_dense else vectors.power(2).sum(axis=1)
    scale = (1 / np.sqrt(squares).clip(min=1e-20))[:, None]
    return vectors * scale if is_dense else vectors.multiply(scale).tocsr()


class Table:
    """Vectors, dense or sparse, ready to be compared with queries."""

    def __init__(self, vectors: Any) -> None:
        self.vectors = vectors

    @cached_property
    def unit(self) -> Any:
        return unit(self.vectors)

    @cached_property
    def is_signed(self) -> bool:
        return bool(self.vectors.min() < 0)

    @cached_property
    def _by_column(self) -> tuple[Any, np.ndarray]:
        from scipy import sparse

        return sparse.csc_array(self.vectors), np.asarray(self.vectors.sum(axis=1), float)

    def check(self, measure: str) -> None:
        if measure not in MEASURES:
            raise W2VError(f"measure {measure!r} is not one of {', '.join(MEASURES)}")
        if measure not in ("cosine", "dot") and self.is_signed:
            raise W2VError(
                f"{measure} is defined for non-negative vectors, and these have negative parts; "
                "use cosine or dot, or train model=cooccurrence or model=topics"
            )

    def scorer(self, queries: np.ndarray, measure: str) -> Scorer:
        self.check(measure)
        if measure in ("cosine", "dot"):
            table = self.unit if measure == "cosine" else self.vectors
            queries = unit(queries) if measure == "cosine" else queries
            return lambda rows: np.asarray(queries @ table[rows].T)
        if queries.min() < 0:
            raise W2VError(
                f"{measure} is defined for non-negative vectors, so nothing can be subtracted"
            )
        scores = np.stack([self._overlap(query, measure) for query in queries])
        return lambda rows: scores[:, rows]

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
        return np.asarray(
            shared / np.maximum(both - shared if measure == "jaccard" else both / 2, 1e-30)
        )


def top_k(
    score: Scorer, size: int, k: int, excluded: list[list[int]]
) -> tuple[np.ndarray, np.ndarray]:
    """Each query's best rows and their scores, best first; -inf where there are too few."""
    queries, k = len(excluded), min(k, size)
    banned_query = np.repeat(np.arange(queries), [len(rows) for rows in excluded])
    banned = np.array([row for rows in excluded for row in rows], int)
    best, values = np.zeros((queries, k), int), np.full((queries, k), -np.inf, np.float32)
    step = max(_BLOCK // queries, k)
    found: list[tuple[np.ndarray, ...]] = []
    for start in range(0, size, step):
        scores = score(slice(start, min(start + step, size)))
        here = (banned >= start) & (banned < start + step)
        scores[banned_query[here], banned[here] - start] = -np.inf
        # After the first block, few scores beat the best so far, so only those are sorted.
        floor = np.nextafter(values[:, -1], np.inf) if start else _floor(scores, k)
        hopeful = np.flatnonzero(scores.max(axis=1) >= floor)
        beats = np.flatnonzero(scores[hopeful] >= floor[hopeful, None])
        query, row = hopeful[beats // scores.shape[1]], beats % scores.shape[1]
        found.append((query, row + start, scores[query, row]))
        if start + step >= size or sum(len(part[0]) for part in found) >= best.size:
            earlier = (np.arange(queries).repeat(k), best.ravel(), values.ravel())
            query, row, value = map(np.concatenate, zip(earlier, *found, strict=True))
            order = np.argsort(-value)
            order = order[query[order].astype(np.uint16).argsort(kind="stable")]  # a radix sort
            kept = order[query[order].searchsorted(np.arange(queries))[:, None] + np.arange(k)]
            best, values, found = row[kept], value[kept], []
    return best, values


def _floor(scores: np.ndarray, k: int) -> np.ndarray:
    """A score that k in each row reach, found among the maxima of groups, which is quicker."""
    groups = min(scores.shape[1], 16 * k)
    whole = scores[:, : scores.shape[1] // groups * groups].reshape(len(scores), -1, groups)
    return np.partition(whole.max(axis=1), -k)[:, -k]
