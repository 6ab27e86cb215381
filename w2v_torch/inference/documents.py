"""A vector for a whole document."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from w2v_torch.config import usable_cores
from w2v_torch.inference.similarity import dense
from w2v_torch.text.ragged import Ragged
from w2v_torch.text.tokens import tokenize

if TYPE_CHECKING:
    from w2v_torch.inference.vectors import Vectors


def document_vectors(vectors: "Vectors", documents: Iterable[Any]) -> np.ndarray:
    tokens = tokenize(documents, vectors.tokenizer, usable_cores())
    found = map(vectors.find, tokens.types)
    rows = np.array([-1 if at is None else at for at in found], np.int64)
    table, usable = dense(vectors.vectors[rows]), rows >= 0
    if vectors.subwords:
        unseen = np.flatnonzero(~usable)
        ngrams = vectors.subwords.rows([tokens.types[at] for at in unseen])
        table[unseen] = ngrams.means(vectors.weights["input.weight"][len(vectors) :])
        usable[unseen] = table[unseen].any(axis=1)
    words: Ragged = tokens.documents().keep(np.append(usable, False)[tokens.ids])
    return words.means(table)
