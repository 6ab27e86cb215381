"""A topic model, in which a word's vector is P(topic | word). A line is a document."""

from typing import Any

import numpy as np

from w2v_torch.features.matrices import count_documents
from w2v_torch.kernels.sparse import multiply_ratios
from w2v_torch.limits import check_size
from w2v_torch.text.corpus import Corpus
from w2v_torch.text.sampler import keep_chances

DOCUMENT_PRIOR = 0.1
WORD_PRIOR = 0.01


def topics(
    corpus: Corpus, *, dim: int, subsample: float, iterations: int, seed: int, threads: int
) -> dict[str, Any]:
    """P(word | document) = Σ P(word | topic) P(topic | document), fitted by EM.

    With its two Dirichlet priors, this is the maximum a posteriori estimate of LDA.
    """
    counts = count_documents(corpus.ids, len(corpus.words))
    check_size(max(counts.shape), 2 * dim, "model.dim")
    # In place of a stop list, the commonest words count for less.
    counts.data *= keep_chances(corpus, subsample)[counts.indices] ** 2
    by_word, rng = counts.T.tocsr(), np.random.default_rng(seed)
    in_documents, in_words = (
        rng.gamma(2, 1, (size, dim)).astype(np.float32) for size in counts.shape
    )
    for _ in range(iterations):
        theta = _normalized(in_documents + DOCUMENT_PRIOR, axis=1)  # P(topic | document)
        phi = _normalized(in_words + WORD_PRIOR, axis=0)  # P(word | topic)
        # The expected number of tokens of each topic, in each document and of each word.
        in_documents = theta * multiply_ratios(counts, theta, phi, threads)
        in_words = phi * multiply_ratios(by_word, phi, theta, threads)
    in_words += WORD_PRIOR
    return {
        "vectors": _normalized(in_words, axis=1),
        "topic_words": _normalized(in_words, axis=0).T.copy(),
    }


def _normalized(table: np.ndarray, axis: int) -> np.ndarray:
    return np.asarray(table / table.sum(axis=axis, keepdims=True))
