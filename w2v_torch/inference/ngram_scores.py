"""One compiled call from texts' bytes to a linear classifier's scores, for one text or many.

It runs the loops that made the training rows, one after another.
"""

from typing import Any

import numpy as np

from w2v_torch.features import ngram_loops
from w2v_torch.features.featurizer import Featurizer
from w2v_torch.features.ngram_loops import Lookup
from w2v_torch.hardware import keep_freed_memory
from w2v_torch.jit import compiled_for, jit
from w2v_torch.kernels import products
from w2v_torch.text.plain_words import character_kinds, number_tokens, space_tokens, split_odd

LONGEST_TEXT = 1 << 20  # characters; the call takes some 30 bytes of memory for each


class NGramScorer:
    def __init__(self, featurizer: Featurizer, weight: Any, bias: np.ndarray) -> None:
        self.tokenizer = featurizer.tokenizer
        kinds = character_kinds(self.tokenizer.punctuation)
        table = products.as_table(products.with_full_rows(weight, least=max(len(bias) / 8, 2)))
        self._model = (kinds, featurizer.ngrams.lookup(), bias, *table)
        self._score_lines = compiled_for(_score_lines, b"", b"", *self._model)
        keep_freed_memory()

    @staticmethod
    def serves(featurizer: Featurizer) -> bool:
        tokenizer = featurizer.tokenizer
        has_plain_words = tokenizer.kind == "words" and not tokenizer.phrases
        return has_plain_words and featurizer.dense_scaling is None

    def score(self, texts: list[str]) -> tuple[np.ndarray, np.ndarray]:
        """(texts, labels) scores, and how many known features each text has."""
        normalize = self.tokenizer.normalize
        lines = [normalize(t.replace("\n", " ")).encode("utf-8", "surrogatepass") for t in texts]
        data = b"\n".join(lines) + b"\n"
        scores, known, odd = self._score_lines(data, b"", *self._model)
        if len(odd):
            scores, known, _ = self._score_lines(data, split_odd(odd, self.tokenizer), *self._model)
        return scores, known


@jit
def _score_lines(
    data: bytes, odd_tokens: bytes, kinds: np.ndarray, lookup: Lookup,
    bias: np.ndarray, weights: np.ndarray, labels: Any, starts: Any,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:  # fmt: skip
    """If there are odd pieces and no `odd_tokens`, it scores nothing, and returns those pieces.

    A call of its own to look for them would add a fifth to the time of a text that has none.
    """
    spaced, odd = space_tokens(data, odd_tokens, kinds)
    if len(odd) and not len(odd_tokens):
        return np.empty((0, 0), weights.dtype), np.empty(0, np.int64), odd
    ids, codes, marked, ends = number_tokens(spaced)
    bags = ngram_loops.character_columns(marked, ends, lookup)
    values, columns, offsets = ngram_loops.make_rows(ids, codes, *bags, lookup)
    scores = np.empty((len(offsets) - 1, len(bias)), weights.dtype)
    products.fill(scores, weights, labels, starts, values, columns, offsets)
    known = np.empty(len(scores), np.int64)
    for row in range(len(scores)):
        known[row] = offsets[row + 1] - offsets[row]
        for label in range(len(bias)):
            scores[row, label] += bias[label]
    return scores, known, odd
