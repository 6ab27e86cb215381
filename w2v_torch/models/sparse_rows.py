"""Sparse rows of features, and their product with a table of weights."""

import warnings
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F
lazy from scipy.sparse import csr_array


def as_csr_tensor(rows: Any, dtype: torch.dtype, device: torch.device | None = None) -> Tensor:
    """From a SciPy sparse array, or a tensor of any layout."""
    with warnings.catch_warnings(action="ignore"):  # that the layout is in beta
        if isinstance(rows, Tensor):
            return (rows if rows.is_sparse_csr else rows.to_sparse_csr()).to(device, dtype)
        rows = rows.tocsr()
        parts = (torch.from_numpy(part) for part in (rows.indptr, rows.indices, rows.data))
        offsets, columns, values = (part.to(device, non_blocking=True) for part in parts)
        return torch.sparse_csr_tensor(
            offsets, columns, values, rows.shape, dtype=dtype, device=device, check_invariants=False
        )  # our products do not need a row's columns in order


def _transposed(rows: Any) -> Tensor:
    """Kept with the rows, since L-BFGS asks hundreds of times and torch would work it out anew."""
    if not hasattr(rows, "transposed"):
        parts = (rows.values(), rows.col_indices(), rows.crow_indices())
        matrix = csr_array(tuple(part.numpy() for part in parts), shape=rows.shape)
        rows.transposed = as_csr_tensor(matrix.T, rows.dtype)
    return rows.transposed


class _CsrProduct(torch.autograd.Function):
    """On the CPU, for a dense gradient, it is far faster than `embedding_bag`."""

    @staticmethod
    def forward(context: Any, rows: Tensor, weight: Tensor) -> Tensor:
        context.rows = rows
        with torch.autocast("cpu", enabled=False):
            return rows @ weight

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[None, Tensor]:
        return None, _transposed(context.rows) @ gradients[0]


def product(rows: Any, weight: Tensor, sparse: bool = False) -> Tensor:
    """`rows @ weight`. With `sparse`, the gradient holds only the features that occur."""
    if isinstance(rows, Tensor) and rows.layout == torch.strided and not sparse:
        return rows.to(weight) @ weight
    rows = as_csr_tensor(rows, weight.dtype, weight.device)
    if weight.is_cpu and not sparse:
        return _CsrProduct.apply(rows, weight)
    return F.embedding_bag(
        rows.col_indices(), weight, rows.crow_indices(), mode="sum", sparse=sparse,
        per_sample_weights=rows.values(), include_last_offset=True,
    )  # fmt: skip
