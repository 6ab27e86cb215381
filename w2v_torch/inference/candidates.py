"""The words that a query may answer with: `among=` and `min_count=`."""

from collections.abc import Iterable
from numbers import Real
from typing import Any

import numpy as np

from w2v_torch.errors import W2VError
from w2v_torch.inference.conversions import as_words
from w2v_torch.reading.cells import is_list


def allowed_rows(
    vectors: Any, among: Iterable[str] | None, min_count: int | None
) -> np.ndarray | None:
    """Of a `Vectors`; None stands for all. Unknown words are passed over, unless all are."""
    if among is None and min_count is None:
        return None
    rows = np.arange(len(vectors)) if among is None else _known_rows(vectors, among)
    if min_count is None:
        return rows
    if not isinstance(min_count, Real) or not min_count >= 0:
        raise W2VError(f"min_count={min_count!r}: it must be a number from 0")
    if vectors.counts is None:
        raise W2VError("min_count needs the words' counts, and these vectors came without them")
    return np.asarray(rows[vectors.counts[rows] >= min_count])


def _known_rows(vectors: Any, among: Any) -> np.ndarray:
    if not is_list(among):
        raise W2VError(f"among takes a list of words, not {among!r:.40}")
    words = as_words(among.tolist() if hasattr(among, "tolist") else among)
    rows = {row for row in map(vectors.find, words) if row is not None}
    if words and not rows:
        raise W2VError(f"no word of among, such as {words[0][:40]!r}, is in the vocabulary")
    return np.array(sorted(rows), int)
