"""The rows of a source of any size, embedded a block at a time: to save them, or to search them."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from w2v_torch.config import DataSettings
from w2v_torch.errors import W2VError
from w2v_torch.inference.result import check_k
from w2v_torch.inference.similarity import unit
from w2v_torch.inference.token_ids import as_texts
from w2v_torch.reading.cells import Document
from w2v_torch.reading.sources import Wanted, documents_in, read_batches, read_documents

log = logging.getLogger(__name__)

_ROWS = 8192  # embedded at a time


class Rows(NamedTuple):
    first: int  # the position of the first, counted from 0
    documents: list[Document]
    vectors: np.ndarray
    kept: list[list[Any]]  # the other columns that were asked for


class Hit(NamedTuple):
    position: int
    score: float
    text: str
    kept: list[Any]


def require_dense(vectors: Any) -> None:
    if not isinstance(vectors.vectors, np.ndarray):
        raise W2VError("this needs dense vectors, and these are sparse counts; try model=ppmi_svd")


def embed_rows(
    vectors: Any, source: Any, data: DataSettings, keep: Sequence[str] = (), plain: bool = False
) -> Iterator[Rows]:
    require_dense(vectors)
    done = blank = 0
    for batch in read_batches(source, data, Wanted(others=keep, tokens=vectors.index)):
        documents = documents_in(batch, data.text, data, of_words=True)
        kept = [batch.copies(column) for column in keep]
        for start in range(0, len(documents), _ROWS):
            some = slice(start, start + _ROWS)
            embedded = vectors.embed(documents[some], plain=plain)
            blank += int(np.count_nonzero(~embedded.any(axis=1)))
            yield Rows(done, documents[some], embedded, [column[some] for column in kept])
            done += len(embedded)
    if blank:
        log.warning(f"{blank:,} of {done:,} rows have no known word, so their vectors are zeros")


def closest(vectors: Any, blocks: Iterable[Rows], queries: list[Any], k: int) -> list[list[Hit]]:
    """Each query's `k` rows of the highest cosine. Of equals, the earlier comes first."""
    check_k(k)
    require_dense(vectors)
    directions = unit(vectors.embed(queries))
    for query, direction in zip(queries, directions, strict=True):
        if not direction.any():
            raise W2VError(f"the query {query!r:.60} has no word that these vectors know")
    found: list[list[Hit]] = [[] for _ in queries]
    for block in blocks:
        is_known = block.vectors.any(axis=1)
        for hits, scores in zip(found, directions @ unit(block.vectors).T, strict=True):
            floor = hits[-1].score if len(hits) == k else -np.inf
            hopeful = np.flatnonzero(is_known & (scores > floor))
            chosen = hopeful[np.argsort(-scores[hopeful], kind="stable")[:k]]
            hits += [_hit(block, at, scores[at]) for at in chosen.tolist()]
            hits.sort(key=attrgetter("score"), reverse=True)
            del hits[k:]
    return found


def _hit(block: Rows, at: int, score: float) -> Hit:
    [text] = as_texts([block.documents[at]])
    cosine = max(-1.0, min(float(score), 1.0))
    return Hit(block.first + at, cosine, text, [column[at] for column in block.kept])


def search(vectors: Any, documents: Any, queries: Any, k: int) -> list[Any]:
    """`Vectors.search`."""
    if isinstance(queries, str):
        return list(search(vectors, documents, [queries], k)[0])
    data = vectors.data_settings
    asked = read_documents(queries, data, vectors.index)
    found = closest(vectors, embed_rows(vectors, documents, data), asked, k)
    return [[(hit.position, hit.score) for hit in hits] for hits in found]
