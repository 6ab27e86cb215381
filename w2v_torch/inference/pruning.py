"""Which weights of a linear classifier to keep, when each byte of its file has a price.

A weight is worth its square. It stays if that pays for its own bytes, and an n-gram stays if its
weights together also pay for its hash.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from w2v_torch.features.featurizer import Featurizer
from w2v_torch.features.ngram_loops import PAD
from w2v_torch.features.ngrams import NGrams
from w2v_torch.features.selection import used_words

WEIGHT_BYTES, WORD_BYTES, CHARACTER_BYTES = 2, 11, 7
BYTES_FOR_A_NAME = 1_000  # one word n-gram keeps its spelling, for `top`, in so much of the file
LEAST_WEIGHTS = 10  # for each label; with fewer there is no classifier to speak of
_SAMPLED_ROWS = 1 << 16


class Pruner:
    def __init__(self, featurizer: Featurizer, weight: Any, is_softmax: bool, room: int) -> None:
        self.featurizer, self.names = featurizer, room // BYTES_FOR_A_NAME
        ngrams, self.blocks = featurizer.ngrams, 1 + featurizer.paired
        most = 4 * room // WEIGHT_BYTES
        self.table = _candidates(weight, is_softmax, self.blocks * len(ngrams), most)
        features = np.arange(featurizer.size).repeat(np.diff(self.table.indptr))
        # Dense features come last. They count as one more n-gram, whose weights always stay.
        is_dense = features >= self.blocks * len(ngrams)
        self.ngram_of = np.where(is_dense, len(ngrams), features % max(len(ngrams), 1))
        self.worth = np.where(is_dense, np.inf, np.square(self.table.data, dtype=float))
        sizes = (len(ngrams.keys), len(ngrams.subwords.used))
        self.ngram_bytes = np.repeat([WORD_BYTES, CHARACTER_BYTES], sizes)

    def prices(self) -> tuple[float, float]:
        """One at which every weight stays, and one that only a few for each label are worth."""
        worth = np.sort(self.worth[(self.worth > 0) & (self.worth < np.inf)])
        if not len(worth):
            return 1.0, 1.0
        few = min(LEAST_WEIGHTS * self.table.shape[1], len(worth))
        most_bytes = WEIGHT_BYTES + WORD_BYTES + 1
        return worth[0] / most_bytes, worth[-few] / most_bytes

    def at(self, price: float) -> tuple[Featurizer, Any]:
        """The features that are left, and their table as CSR."""
        gains = (self.worth - WEIGHT_BYTES * price).clip(min=0)
        ngram_gains = np.bincount(self.ngram_of, gains, len(self.ngram_bytes) + 1)[:-1]
        stays = ngram_gains > self.ngram_bytes * price
        table = self.table.copy()
        table.data[gains == 0] = 0
        table.eliminate_zeros()
        rows = np.ones(table.shape[0], bool)
        rows[: self.blocks * len(stays)] = np.tile(stays, self.blocks)
        ngrams = _only(self.featurizer.ngrams, stays, ngram_gains, self.names)
        return replace(self.featurizer, ngrams=ngrams), table[rows]


def _candidates(weight: Any, is_softmax: bool, ngram_rows: int, most: int) -> Any:
    """As CSR, with about the `most` largest weights of the n-grams."""
    table = weight.astype(np.float32)
    if not isinstance(table, np.ndarray):
        return table
    if is_softmax:  # which ignores what a feature adds to every label
        table -= np.quantile(table, 0.5, axis=1, method="lower", keepdims=True)
    sample = np.abs(table[:: len(table) // _SAMPLED_ROWS + 1])
    least = np.quantile(sample, max(0, 1 - most / table.size))
    table[:ngram_rows] *= np.abs(table[:ngram_rows]) >= least
    return csr_array(table)


def _only(ngrams: NGrams, stays: np.ndarray, gains: np.ndarray, names: int) -> NGrams:
    of_words, of_characters = np.split(stays, [len(ngrams.keys)])
    grams = ngrams.grams[of_words]
    grams[np.argsort(-gains[: len(of_words)][of_words], kind="stable")[names:]] = PAD
    words, numbers = used_words(grams, ngrams.words)
    return replace(
        ngrams, keys=ngrams.keys[of_words], words=words, grams=numbers[grams],
        subwords=replace(ngrams.subwords, used=ngrams.subwords.used[of_characters]),
        idf=None if ngrams.idf is None else ngrams.idf[stays],
    )  # fmt: skip
