"""What two texts have in common: the features of the lecture's plagiarism detector."""

from typing import Any

import numpy as np

from w2v_torch.features.ngram_loops import PAD
from w2v_torch.features.ngrams import NGrams
from w2v_torch.text.ids import END
from w2v_torch.text.tokens import Tokens

_KINDS = ("words", "word 2-grams", "word 3-grams", "word 4-grams", "character n-grams", "numbers")
OVERLAP_NAMES = [
    f"{kind}: {measure}"
    for measure in ("share of the first", "share of the second", "in one text only", "in both")
    for kind in _KINDS
]


def overlaps(tokens: Tokens) -> np.ndarray:
    """For all the first texts followed by all the second. Words unseen in training count too."""
    ngrams = NGrams.of(tokens, 4, (3, 4))
    grams, counts = ngrams.grams, ngrams.rows(tokens)
    lengths = (grams != PAD).sum(axis=1)
    is_number = np.array([any(map(str.isdigit, word)) for word in ngrams.words] + [False] * 2)
    kinds = np.zeros((len(ngrams), len(_KINDS)), np.float32)
    kinds[np.arange(len(grams)), lengths - 1] = (grams != END).all(axis=1)
    kinds[len(grams) :, 4] = 1
    kinds[: len(grams), 5] = is_number[grams[:, 0]] & (lengths == 1)
    first, second = halves(counts)
    a, b, shared = first @ kinds, second @ kinds, first.minimum(second) @ kinds
    shares = [(shared + 0.1) / (a + 0.1), (shared + 0.1) / (b + 0.1)]
    return np.hstack([*shares, np.log1p(a + b - 2 * shared), np.log1p(shared)])


def halves(rows: Any) -> tuple[Any, Any]:
    middle = rows.shape[0] // 2
    return rows[:middle], rows[middle:]
