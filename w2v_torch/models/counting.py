"""Word vectors from counts. Each model is a function from a corpus to named arrays."""

from typing import Any

import numpy as np
import torch

from w2v_torch.errors import W2VError
from w2v_torch.features.matrices import count_contexts, count_documents, ppmi
from w2v_torch.features.ngram_loops import inverse_frequency, weigh
from w2v_torch.kernels.sparse import multiply
from w2v_torch.limits import check_size
from w2v_torch.text.corpus import Corpus
from w2v_torch.text.sampler import Sampling


def cooccurrence(
    corpus: Corpus, *, window: int, shrink_window: bool, subsample: float,
    weighting: str, noise_exponent: float, shift: float, seed: int, threads: int,
) -> dict[str, Any]:  # fmt: skip
    """A word's vector is its sparse row of the word-context matrix."""
    counts = count_contexts(corpus, Sampling(window, shrink_window, subsample), seed, threads)
    if weighting == "ppmi":
        return {"vectors": ppmi(counts, noise_exponent, shift)}
    return {"vectors": counts.sign() if weighting == "presence" else counts}


def ppmi_svd(
    corpus: Corpus, *, dim: int, singular_weight: float, iterations: int, seed: int, threads: int,
    window: int, shrink_window: bool, subsample: float,
    weighting: str, noise_exponent: float, shift: float,
) -> dict[str, Any]:  # fmt: skip
    """The same rows, reduced to `dim` dimensions."""
    rows = cooccurrence(
        corpus, window=window, shrink_window=shrink_window, subsample=subsample,
        weighting=weighting, noise_exponent=noise_exponent, shift=shift, seed=seed, threads=threads,
    )["vectors"]  # fmt: skip
    return {"vectors": truncated_svd(rows, dim, singular_weight, iterations, seed, threads)}


def lsa(
    corpus: Corpus, *, weighting: str, dim: int, singular_weight: float, iterations: int,
    seed: int, threads: int,
) -> dict[str, Any]:  # fmt: skip
    """Latent semantic analysis: the term-document matrix, reduced. A line is a document."""
    counts = count_documents(corpus.ids, len(corpus.words))
    if weighting == "tfidf":
        idf = inverse_frequency(np.bincount(counts.indices), counts.shape[0], is_smoothed=False)
        weigh(counts.data, counts.indices, counts.indptr, idf, len(idf), True)
    elif weighting != "counts":
        counts = ppmi(counts) if weighting == "ppmi" else counts.sign()
    by_word = counts.T.tocsr()
    return {"vectors": truncated_svd(by_word, dim, singular_weight, iterations, seed, threads)}


def truncated_svd(
    matrix: Any, dim: int, singular_weight: float, iterations: int, seed: int, threads: int
) -> np.ndarray:
    """U S^weight for the largest singular values, by subspace iteration (Halko et al., 2011).

    scikit-learn's `randomized_svd` is the same method, with sparse products on one core.
    """
    if not matrix.nnz:
        raise W2VError("every cell of the matrix is zero; give more text, or lower model.shift")
    rank = min(dim + 12, *matrix.shape)
    check_size(max(matrix.shape), 2 * rank, "model.dim")
    transposed = matrix.T.tocsr()
    rng = np.random.default_rng(seed)
    basis = rng.standard_normal((matrix.shape[0], rank), np.float32)
    for _ in range(iterations):
        basis = multiply(matrix, multiply(transposed, basis, threads), threads)
        basis = torch.linalg.qr(torch.from_numpy(basis)).Q.numpy()
    projected = torch.from_numpy(multiply(transposed, basis, threads)).double()
    ascending = torch.linalg.eigh(projected.T @ projected)
    squares, rotation = (part.flip(-1)[..., :dim] for part in ascending)
    scale = squares.clamp(min=0) ** (singular_weight / 2)
    return np.asarray(basis @ (rotation * scale).float().numpy())
