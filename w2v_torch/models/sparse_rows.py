"""Sparse rows of features, and their product with a table of weights."""

import warnings
from functools import cached_property
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F


class SparseRows(NamedTuple):
    """A batch of feature rows, in the CSR layout that `embedding_bag` takes."""

    columns: Tensor
    offsets: Tensor
    values: Tensor

    @classmethod
    def of(cls, rows: Any) -> "SparseRows":
        """From a SciPy sparse array, or a dense or sparse tensor."""
        if isinstance(rows, SparseRows):
            return rows
        if isinstance(rows, Tensor):
            entries = rows.to_sparse_coo().coalesce()
            row, columns = entries.indices()
            offsets = torch.searchsorted(row, torch.arange(len(rows) + 1, device=rows.device))
            return cls(columns, offsets, entries.values())
        rows = rows.tocsr()
        columns, offsets, values = map(torch.tensor, (rows.indices, rows.indptr, rows.data))
        return cls(columns.long(), offsets.long(), values)

    def to(self, device: torch.device) -> "SparseRows":
        return SparseRows(*(part.to(device, non_blocking=True) for part in self))


class CsrRows:
    """Many rows on the CPU, for which a CSR product is far faster than `embedding_bag`."""

    def __init__(self, rows: Any, dtype: torch.dtype) -> None:
        self.rows, self.dtype = rows, dtype
        self.matrix = self._tensor(rows)

    @cached_property
    def transposed(self) -> Tensor:
        """For the gradient. torch would work it out again at every step."""
        return self._tensor(self.rows.T.tocsr())

    def _tensor(self, rows: Any) -> Tensor:
        offsets, columns, values = map(torch.from_numpy, (rows.indptr, rows.indices, rows.data))
        with warnings.catch_warnings(action="ignore"):  # that the layout is in beta
            return torch.sparse_csr_tensor(
                offsets, columns, values, rows.shape, dtype=self.dtype, check_invariants=False
            )  # the product does not need a row's columns in order


class _CsrProduct(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, rows: CsrRows, weight: Tensor) -> Tensor:
        context.rows = rows
        with torch.autocast("cpu", enabled=False):
            return rows.matrix @ weight

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[None, Tensor]:
        return None, context.rows.transposed @ gradients[0]


def product(rows: Any, weight: Tensor, sparse: bool = False) -> Tensor:
    """`rows @ weight`. With `sparse`, the gradient holds only the features that occur."""
    if hasattr(rows, "tocsr") and weight.is_cpu and not sparse:
        rows = CsrRows(rows.tocsr(), weight.dtype)
    if isinstance(rows, CsrRows):
        return _CsrProduct.apply(rows, weight)
    columns, offsets, values = SparseRows.of(rows).to(weight.device)
    return F.embedding_bag(
        columns, weight, offsets, mode="sum", sparse=sparse,
        per_sample_weights=values.to(weight.dtype), include_last_offset=True,
    )  # fmt: skip
