"""Word vectors from counts. Each model is a function from a corpus to named arrays."""

from typing import Any

import numpy as np
import torch

from w2v_torch.config import Settings
from w2v_torch.errors import W2VError
from w2v_torch.features.matrices import count_contexts, count_documents, ppmi
from w2v_torch.kernels.sparse import multiply
from w2v_torch.models.limits import check_size
from w2v_torch.text.corpus import Corpus


def cooccurrence(corpus: Corpus, settings: Settings) -> dict[str, Any]:
    """A word's vector is its sparse row of the word-context matrix."""
    model = settings.model
    counts = count_contexts(corpus, model, settings.seed, settings.threads)
    if model.weighting == "tfidf":
        raise W2VError(f"model.weighting for model={model.name} is presence, counts or ppmi")
    if model.weighting == "ppmi":
        return {"vectors": ppmi(counts, model.noise_exponent, model.shift)}
    return {"vectors": counts.sign() if model.weighting == "presence" else counts}


def ppmi_svd(corpus: Corpus, settings: Settings) -> dict[str, Any]:
    """The same rows, reduced to `dim` dimensions."""
    return {"vectors": truncated_svd(cooccurrence(corpus, settings)["vectors"], settings)}


def lsa(corpus: Corpus, settings: Settings) -> dict[str, Any]:
    """Latent semantic analysis: the term-document matrix, reduced. A line is a document."""
    counts, weighting = count_documents(corpus.ids, len(corpus.words)), settings.model.weighting
    if weighting == "tfidf":
        idf = np.log((1 + counts.shape[0]) / np.bincount(counts.indices)).astype(np.float32)
        counts.data = (1 + np.log(counts.data)) * idf[counts.indices]
        counts.data /= np.sqrt(counts.power(2).sum(axis=1)).repeat(np.diff(counts.indptr))
    elif weighting != "counts":
        counts = ppmi(counts) if weighting == "ppmi" else counts.sign()
    return {"vectors": truncated_svd(counts.T.tocsr(), settings)}


def truncated_svd(matrix: Any, settings: Settings) -> np.ndarray:
    """U S^weight for the largest singular values, by subspace iteration (Halko et al., 2011).

    scikit-learn's `randomized_svd` is the same method, with sparse products on one core.
    """
    model, threads = settings.model, settings.threads
    if not matrix.nnz:
        raise W2VError("every cell of the matrix is zero; give more text, or lower model.shift")
    rank = min(model.dim + 12, *matrix.shape)
    check_size(max(matrix.shape), 2 * rank, "model.dim")
    transposed = matrix.T.tocsr()
    rng = np.random.default_rng(settings.seed)
    basis = rng.standard_normal((matrix.shape[0], rank), np.float32)
    for _ in range(model.iterations):
        basis = multiply(matrix, multiply(transposed, basis, threads), threads)
        basis = torch.linalg.qr(torch.from_numpy(basis)).Q.numpy()
    projected = torch.from_numpy(multiply(transposed, basis, threads)).double()
    ascending = torch.linalg.eigh(projected.T @ projected)
    squares, rotation = (part.flip(-1)[..., : model.dim] for part in ascending)
    scale = squares.clamp(min=0) ** (model.singular_weight / 2)
    return np.asarray(basis @ (rotation * scale).float().numpy())
