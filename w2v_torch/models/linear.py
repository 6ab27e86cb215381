"""What the classifiers share: each gives label y the score x · weight[:, y] + bias[y]."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple, Self

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from w2v_torch.config import ModelSettings


class SparseRows(NamedTuple):
    """A batch of feature rows, in the CSR layout that `embedding_bag` takes."""

    columns: Tensor
    offsets: Tensor
    values: Tensor

    @classmethod
    def of(cls, rows: Any) -> "SparseRows":
        """From a SciPy CSR array, or a dense or sparse tensor."""
        if isinstance(rows, SparseRows):
            return rows
        if isinstance(rows, Tensor):
            entries = rows.to_sparse_coo().coalesce()
            row, columns = entries.indices()
            offsets = torch.searchsorted(row, torch.arange(len(rows) + 1, device=rows.device))
            return cls(columns, offsets, entries.values())
        return cls(
            torch.tensor(rows.indices).long(),
            torch.tensor(rows.indptr).long(),
            torch.tensor(rows.data),
        )

    def to(self, device: torch.device) -> "SparseRows":
        return SparseRows(*(part.to(device, non_blocking=True) for part in self))


class _ScipyProduct(torch.autograd.Function):
    """For a whole data set at once, several times faster than `embedding_bag`, which sorts."""

    @staticmethod
    def forward(context: Any, rows: Any, weight: Tensor) -> Tensor:
        context.rows = rows
        return torch.from_numpy(rows @ weight.detach().numpy())

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[None, Tensor]:
        return None, torch.from_numpy(context.rows.T @ gradients[0].numpy())


def product(rows: Any, weight: Tensor, sparse: bool = False) -> Tensor:
    """`rows @ weight`. With `sparse`, the gradient holds only the features that occur."""
    if hasattr(rows, "indptr") and weight.is_cpu and weight.is_contiguous() and not sparse:
        return _ScipyProduct.apply(rows, weight).to(weight.dtype)
    columns, offsets, values = SparseRows.of(rows).to(weight.device)
    return F.embedding_bag(
        columns, weight, offsets, mode="sum", sparse=sparse,
        per_sample_weights=values.to(weight.dtype), include_last_offset=True,
    )  # fmt: skip


class LinearClassifier(nn.Module, ABC):
    """`labels` are class ids of (rows,), or for several labels a row shares of (rows, classes)."""

    @classmethod
    @abstractmethod
    def build(cls, features: int, classes: int, settings: ModelSettings) -> Self: ...

    @abstractmethod
    def linear_form(self) -> tuple[Tensor, Tensor]:
        """The weight of (features, classes) and the bias of (classes,)."""

    def scores(self, rows: Any) -> Tensor:
        """Their softmax is P(label | row)."""
        weight, bias = self.linear_form()
        return product(rows, weight) + bias
