"""An n-gram language model, unsmoothed or with interpolated Kneser-Ney smoothing.

Both have one form, P(w | h) = share(h w) + rest(h) P(w | h without its first word), in which the
shortest history falls back on a uniform distribution. A history that was never seen has rest 1.
"""

from typing import Any

import numpy as np

from w2v_torch.text import trie
from w2v_torch.text.corpus import Corpus


def ngram_lm(
    corpus: Corpus, order: int = 3, is_smoothed: bool = True, discount: float | None = None
) -> dict[str, Any]:
    end, start, size = len(corpus.words), len(corpus.words) + 1, len(corpus.words) + 2
    symbols = nodes = trie.pad_sentences(corpus.ids, start, end)
    levels, counts = [np.arange(size)], [np.bincount(symbols[symbols != start], minlength=size)]
    for _ in range(1, order):
        keys = np.append(trie.extend(nodes, symbols, start, size), -1)
        level, longer, count = np.unique(keys, return_inverse=True, return_counts=True)
        shorter, nodes = nodes, longer[:-1] - 1
        if is_smoothed:
            # A shorter n-gram counts the different words before it, if any can come before it.
            suffixes = np.empty(len(level) - 1, np.int64)
            suffixes[nodes[nodes >= 0]] = shorter[nodes >= 0]
            continuations = np.bincount(suffixes, minlength=len(counts[-1]))
            counts[-1] = np.where(continuations > 0, continuations, counts[-1])
        levels.append(level[1:])
        counts.append(count[1:])

    arrays = {}
    for n, (level, count) in enumerate(zip(levels, counts, strict=True)):
        taken = (discount or _estimate_discount(count)) if is_smoothed else 0.0
        history, histories = level // size, len(levels[n - 1]) if n else 1
        totals = np.bincount(history, count, histories)
        kinds = np.bincount(history, count > 0, histories)
        arrays[f"keys.{n}"] = level
        arrays[f"share.{n}"] = (count - taken).clip(min=0) / totals[history]
        arrays[f"rest.{n}"] = np.where(totals > 0, taken * kinds / totals.clip(min=1), 1)
    return arrays


def _estimate_discount(counts: np.ndarray) -> float:
    """Ney's estimate, from the n-grams seen once and twice."""
    once, twice = np.count_nonzero(counts == 1), np.count_nonzero(counts == 2)
    return once / (once + 2 * twice) if once and twice else 0.75
