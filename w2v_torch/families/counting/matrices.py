"""The lectures' two count matrices, of any texts."""

from typing import Any

import numpy as np

from w2v_torch.config import Settings
from w2v_torch.errors import W2VError
from w2v_torch.families.settings import from_keywords
from w2v_torch.features.matrices import count_contexts, count_documents
from w2v_torch.reading.sources import Source, read_documents
from w2v_torch.text.corpus import commonest_first, encode_corpus
from w2v_torch.text.sampler import Sampling
from w2v_torch.text.tokenizer import Tokenizer
from w2v_torch.text.tokens import tokenize

_READING = ("text_column", "header", "delimiter", "encoding", "tokenizer", "lowercase", "min_count")
_OF_WINDOWS = ("window", "shrink_window", "subsample", "seed", "phrases", "group_column")


def term_document_matrix(
    data: Source, presence: bool = False, **keywords: Any
) -> tuple[Any, list[str]]:
    """A row for each document (empty ones too) and a column for each word, with those words.

    The keywords are `train`'s for reading data. `min_count` is 1 unless it is given.
    """
    settings = _settings(keywords)
    tokenizer = Tokenizer.from_settings(settings.data)
    tokens = tokenize(read_documents(data, settings.data), tokenizer, settings.threads)
    counts = count_documents(tokens.ids, len(tokens.types))
    totals = counts.sum(axis=0)
    common = np.flatnonzero(totals >= (settings.data.min_count or 1))
    kept = commonest_first(common, totals, tokens.types)
    counts = counts[:, kept]
    return counts.sign() if presence else counts, [tokens.types[at] for at in kept]


def cooccurrence_matrix(data: Source, window: int = 5, **keywords: Any) -> tuple[Any, list[str]]:
    """How often each word has each other within `window` places in a line, with the words."""
    settings = _settings(keywords | {"window": window}, *_OF_WINDOWS)
    corpus = encode_corpus(data, settings.data, settings.threads)
    model = settings.model
    sampling = Sampling(model.window, model.shrink_window, model.subsample or 0.0)
    return count_contexts(corpus, sampling, settings.seed, settings.threads), corpus.words


def _settings(keywords: dict[str, Any], *others: str) -> Settings:
    for name in set(keywords).difference(_READING, others, ["threads"]):
        raise W2VError(f"{name} does not apply here; it takes {', '.join([*_READING, *others])}")
    return from_keywords({"model": "cooccurrence", "min_count": 1} | keywords)
