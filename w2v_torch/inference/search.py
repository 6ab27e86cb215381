"""The rows with the highest scores: for one query, and for many at once."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from w2v_torch.hardware import usable_cores
from w2v_torch.threads import map_ahead, one_blas_thread

_BLOCK = 1 << 19  # scores held at a time, so that they stay in the cache
_QUERIES = 512  # on one thread at a time
_SHARED_FROM = 1 << 22  # scores in all; for fewer, threads take longer to start than to help
_GROUPS = 256

Best = tuple[np.ndarray, np.ndarray]  # rows and their scores, best first


class _Found(NamedTuple):
    query: np.ndarray
    row: np.ndarray
    score: np.ndarray


def best(scores: np.ndarray, k: int) -> Best:
    if len(scores) < 32 * max(_GROUPS, k):
        rows = scores.argpartition(-k)[-k:] if k < len(scores) else np.arange(len(scores))
    else:
        rows = np.flatnonzero(scores >= _floor(scores, k))
    rows = rows[scores[rows].argsort()[: -k - 1 : -1]]
    return rows, scores[rows]


def best_among(scores: np.ndarray, k: int, allowed: np.ndarray | None) -> Best:
    """Of the `allowed` rows, or with None of all."""
    if allowed is None:
        return best(scores, k)
    places, found = best(scores[allowed], k)
    return allowed[places], found


def best_products(table: Any, queries: np.ndarray, k: int) -> Best:
    """`best(table @ query, k)` for each query, as two arrays of (queries, k)."""
    threads = usable_cores() if table.shape[0] * len(queries) >= _SHARED_FROM else 1
    parts = np.array_split(queries, threads * -(-len(queries) // (threads * _QUERIES)))
    search = partial(_stream, table, k=min(k, table.shape[0]))
    with one_blas_thread():
        rows, scores = zip(*map_ahead(search, filter(len, parts), threads), strict=True)
    return np.concatenate(rows), np.concatenate(scores)


def _stream(table: Any, queries: np.ndarray, k: int) -> Best:
    """Go through the table a block at a time. Few scores beat a query's k best so far."""
    count, columns = len(queries), queries.T.copy()
    step = max(_BLOCK // count, k)
    found: list[_Found] = []
    for start in range(0, table.shape[0], step):
        scores = table[start : start + step] @ columns  # (rows, queries)
        if not start:
            floor = _floor(scores, k)
        hopeful = np.flatnonzero(scores >= floor)
        row, query = np.divmod(hopeful, count)
        found.append(_Found(query, start + row, scores.take(hopeful)))
        if not start or sum(len(part.row) for part in found) >= 2 * k * count:
            found = [_keep_best(found, count, k)]
            floor = np.nextafter(found[0].score[k - 1 :: k], np.inf)
    _, row, score = _keep_best(found, count, k)
    return row.reshape(count, k), score.reshape(count, k)


def _keep_best(found: list[_Found], queries: int, k: int) -> _Found:
    """The first query's k best, best first, then the second's, and so on."""
    query, row, score = map(np.concatenate, zip(*found, strict=True))
    order = np.argsort(-score)
    order = order[query[order].astype(np.min_scalar_type(queries)).argsort(kind="stable")]
    firsts = query[order].searchsorted(np.arange(queries))
    kept = order[(firsts[:, None] + np.arange(k)).ravel()]
    return _Found(query[kept], row[kept], score[kept])


def _floor(scores: np.ndarray, k: int) -> np.ndarray:
    """A score that k rows reach. It is found among the maxima of groups, which is quicker."""
    groups = min(len(scores), max(_GROUPS // scores[0].size, 4 * k))
    whole = scores[: len(scores) // groups * groups].reshape(-1, groups, *scores.shape[1:])
    return np.partition(whole.max(axis=0), -k, axis=0)[-k]
