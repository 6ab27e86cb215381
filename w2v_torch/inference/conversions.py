"""From what a caller gives as words, tables and queries to the forms that `Vectors` keeps."""

from collections.abc import Iterable
from typing import Any

import numpy as np
lazy from scipy.sparse import csr_array

from w2v_torch.errors import W2VError
from w2v_torch.reading.cells import is_list, whole_text


def read_only(table: Any) -> Any:
    """Give up writing to a table, so that `Vectors` need not copy it."""
    if isinstance(table, np.ndarray):
        table.flags.writeable = False
    else:
        table.sum_duplicates()  # which SciPy would otherwise do in place, later
        table.data.flags.writeable = False
    return table


def as_words(words: Iterable[Any]) -> list[str]:
    if isinstance(words, str) or hasattr(words, "columns"):
        raise W2VError(f"expected a list of words, not a {type(words).__name__}")
    words = words if isinstance(words, list) else list(words)
    return words if set(map(type, words)) <= {str} else list(map(str, map(whole_text, words)))


def as_table(table: Any) -> Any:
    """From an array, a tensor or an `nn.Embedding`. What may still change is copied."""
    if hasattr(table, "tocsr"):
        table = table.tocsr()
        return read_only(csr_array(table, dtype=np.float32, copy=table.data.flags.writeable))
    if isinstance(table, np.ndarray) and not table.flags.writeable:
        return read_only(np.asarray(table, np.float32))
    if hasattr(table, "forward") and not hasattr(table, "weight"):
        raise W2VError("for a whole module, use Vectors.from_module(module, words)")
    table = table.weight if hasattr(table, "forward") else table
    try:
        return read_only(np.array(_untensored(table), np.float32, order="C"))
    except TypeError, ValueError:
        raise W2VError("the vectors must be a table of numbers, with a row for each word") from None


def _untensored(value: Any) -> Any:
    if not hasattr(value, "detach"):
        return value
    return (value.float() if value.is_floating_point() else value).numpy(force=True)


def as_queries(queries: Any) -> list[Any]:
    if not is_list(queries):
        raise W2VError("most_similar_batch takes a list of queries; for one, use most_similar")
    return list(queries.to_numpy() if hasattr(queries, "to_numpy") else queries)


def as_terms(query: Any) -> list[Any]:
    """The words and the vectors of one side of a query. Whole numbers are items' IDs."""
    if isinstance(query, str):
        return [query]
    if hasattr(query, "toarray"):
        return list(query.toarray().reshape(-1, query.shape[-1]))
    query = query.to_numpy() if hasattr(query, "to_numpy") else _untensored(query)
    if not is_list(query):
        return [query]
    if isinstance(query, np.ndarray) and query.dtype.kind == "f" and query.ndim == 1:
        return [query]
    items = list(query)
    if any(isinstance(item, float | np.floating) and item % 1 > 0 for item in items):
        return [np.array(items, np.float32)]
    return [term for item in items for term in as_terms(item)]
