"""From the words of a query to the ranked words that are nearest to it, for any `Vectors`."""

from collections.abc import Sequence
from itertools import islice
from typing import Any

import numpy as np

from w2v_torch.errors import W2VError
from w2v_torch.inference.conversions import as_terms
from w2v_torch.inference.search import best_among, best_products
from w2v_torch.inference.similarity import PRODUCTS, dense, direction
from w2v_torch.reading.cells import whole_text

Ranking = list[tuple[str, float]]
Query = str | np.ndarray | Sequence[str | np.ndarray]
Rows = Sequence[int | None]
_QUERY_NUMBERS = 1 << 24  # in the queries that are searched together


def nearest(
    vectors: Any, positive: Query, negative: Query, k: int, measure: str, allowed: np.ndarray | None
) -> Ranking:
    query, asked = query_of(vectors, positive, negative, measure)
    rows, scores = best_among(vectors.table.scores(query, measure), k + len(asked), allowed)
    return ranking_of(vectors, rows.tolist(), scores.tolist(), asked, k, measure == "cosine")


def nearest_to_each(
    vectors: Any, positives: list[Query], negatives: Sequence[Query], k: int, measure: str,
    allowed: np.ndarray | None,
) -> list[Ranking]:  # fmt: skip
    pairs = zip(positives, negatives, strict=True)
    candidates = len(vectors if allowed is None else allowed)
    if measure not in PRODUCTS or min(len(positives), candidates) < 2:
        return [nearest(vectors, *pair, k, measure, allowed) for pair in pairs]
    table = vectors.table.factor(measure)
    table = table if allowed is None else table[allowed]
    rankings: list[Ranking] = []
    while some := list(islice(pairs, _QUERY_NUMBERS // vectors.dim + 1)):
        queries, asked = zip(*(query_of(vectors, *pair, measure) for pair in some), strict=True)
        rows, scores = best_products(table, np.array(queries), k + max(map(len, asked)))
        rows = rows if allowed is None else allowed[rows]
        found = zip(rows.tolist(), scores.tolist(), asked, strict=True)
        rankings += [ranking_of(vectors, *one, k, measure == "cosine") for one in found]
    return rankings


def query_of(
    vectors: Any, positive: Query, negative: Query, measure: str
) -> tuple[np.ndarray, Rows]:
    """The vector to look for, and the rows of the words that it was made from."""
    plus, minus = as_terms(positive), as_terms(negative)
    if not plus and not minus:
        raise W2VError("a query needs at least one word")
    terms, asked = zip(*[_term(vectors, term, measure) for term in plus + minus], strict=True)
    if len(terms) == len(plus) == 1:
        return terms[0], asked
    total = np.asarray(sum(terms[: len(plus)]) - sum(terms[len(plus) :]))
    return direction(total) if measure == "cosine" else total, asked


def _term(vectors: Any, term: Any, measure: str) -> tuple[np.ndarray, int | None]:
    if isinstance(term, np.ndarray):
        if term.shape != (vectors.dim,) or not np.isfinite(term).all():
            raise W2VError(f"a vector in a query must have {vectors.dim} finite numbers")
        vector, at = term.astype(np.float32), None
    elif (at := vectors.find(term)) is None:
        vector = vectors.from_subwords(whole_text(term))
    else:
        return dense(vectors.table.factor(measure)[at]), at
    return direction(vector) if measure == "cosine" else vector, at


def ranking_of(
    vectors: Any,
    rows: list[int],
    scores: list[float],
    asked: Rows,
    k: int,
    are_cosines: bool = False,
) -> Ranking:
    words, pairs = vectors.words, zip(rows, scores, strict=True)
    ranking = [(words[at], score) for at, score in pairs if at not in asked][:k]
    if are_cosines and ranking and (ranking[0][1] > 1 or ranking[-1][1] < -1):  # by rounding
        return [(word, max(-1.0, min(score, 1.0))) for word, score in ranking]
    return ranking
