"""A vector for a whole document."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from itertools import chain
from typing import Any

import numpy as np

from w2v_torch.hardware import usable_cores
from w2v_torch.inference.similarity import dense
from w2v_torch.reading.cells import Document
from w2v_torch.text.ids import END
from w2v_torch.text.ragged import Ragged
from w2v_torch.text.spelling import compiled
from w2v_torch.text.tokenizer import Tokenizer
from w2v_torch.text.tokens import Tokens, numbering, tokenize

_WITHOUT_PUNCTUATION = r"[\p{L}\p{N}](?:.*[\p{L}\p{N}\p{M}+#])?"


def document_vectors(vectors: Any, documents: list[Document], plain: bool = False) -> np.ndarray:
    """The mean of each document's words in a `Vectors`: plain, or by its weighting."""
    tokenizer, find = vectors.tokenizer, cache(vectors.find)
    if tokenizer.is_guess:
        tokens = _known_pieces(documents, tokenizer, find)
    else:
        tokens = tokenize(documents, tokenizer, usable_cores())
    rows = np.array([-1 if at is None else at for at in map(find, tokens.types)], np.int64)
    table, usable = dense(vectors.vectors[rows]), rows >= 0
    if vectors.subwords:
        unseen = np.flatnonzero(~usable)
        ngrams = vectors.subwords.rows([tokens.types[at] for at in unseen])
        table[unseen] = ngrams.means(vectors.ngram_vectors)
        usable[unseen] = table[unseen].any(axis=1)
    words: Ragged = tokens.documents().keep(np.append(usable, False)[tokens.ids])
    if plain or vectors.weighting is None:
        return words.means(table)
    weights = np.where(rows >= 0, vectors.weighting.weights[rows], np.float32(1))[:, None]
    means = words.means(table * weights) / words.means(weights).clip(min=1e-30)
    if vectors.whitening is None:
        return np.asarray(means)
    center, matrix = vectors.whitening
    has_words = words.lengths[:, None] > 0
    return np.asarray((means - center * has_words) @ matrix)


def _known_pieces(
    documents: list[Document], tokenizer: Tokenizer, find: Callable[[str], int | None]
) -> Tokens:
    """Another tool may have kept `covid-19` or `U.S.` whole, so the longest known form is taken."""

    def known(word: str) -> str | None:
        if find(word) is not None:
            return word
        return word.lower() if find(word.lower()) is not None else None

    def words_in(piece: str) -> list[str]:
        if piece.isascii() and piece.isalpha():  # so there is nothing to take off or apart
            return [known(piece) or tokenizer.normalize(piece)]
        inner = compiled(_WITHOUT_PUNCTUATION).search(piece)
        whole = inner and (known(piece) or known(inner[0]))
        return [whole] if whole else [known(word) or word for word in tokenizer.split(piece)]

    pieces = tokenize(documents, replace(tokenizer, kind="whitespace"), usable_cores())
    are_lists = bool(documents) and not isinstance(documents[0], str)
    index = numbering()
    lists = [[piece] if are_lists else words_in(piece) for piece in pieces.types]
    ids = np.fromiter(chain(map(index.__getitem__, chain(*lists)), [END]), np.int32)
    each = Ragged.from_lengths(np.array([*map(len, lists), 1]), ids)
    return Tokens(
        each.concatenate(np.where(pieces.ids == END, len(lists), pieces.ids)), list(index)
    )
