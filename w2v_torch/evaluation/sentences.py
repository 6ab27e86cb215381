"""Score document vectors against people's ratings of pairs of sentences, as in STS-B."""

from typing import Any

import numpy as np

from w2v_torch.errors import W2VError
from w2v_torch.evaluation.word_vectors import WordScore, spearman
from w2v_torch.inference.rows import require_dense
from w2v_torch.inference.similarity import PRODUCTS, unit
from w2v_torch.reading.word_tests import WordTest


def evaluate_pairs(vectors: Any, test: WordTest, measure: str = "cosine") -> WordScore:
    """A pair is covered if each of its sentences has a known word."""
    require_dense(vectors)
    if measure not in PRODUCTS:
        raise W2VError(f"sentences are compared by cosine or dot, not by {measure}")
    first, second = (vectors.embed([pair[at] for pair in test.rows]) for at in (0, 1))
    covered = first.any(axis=1) & second.any(axis=1)
    if measure == "cosine":
        first, second = unit(first), unit(second)
    scores = (first * second).sum(axis=1)
    value = spearman(scores[covered], np.array(test.ratings)[covered])
    return WordScore("spearman", value, int(covered.sum()), len(test.rows))
