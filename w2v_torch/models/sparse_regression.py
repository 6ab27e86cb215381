"""Softmax regression for many labels, with a weight only where a feature and a label have met."""

import warnings
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from w2v_torch.models.softmax_regression import SoftmaxRegression
from w2v_torch.models.sparse_rows import as_csr_tensor


class SparseRegression(SoftmaxRegression):
    """Feature f has the weights `starts[f] : starts[f + 1]`, each for the label in `labels`."""

    starts: Tensor
    labels: Tensor

    def __init__(
        self,
        features: int,
        classes: int,
        pairs: int = 0,
        margin: float = 0.0,
        sparse: bool = False,
        loss: str = "softmax",
    ) -> None:
        super().__init__(0, classes, margin, sparse, loss)
        self.weight = nn.Parameter(torch.zeros(pairs, 1))
        self.register_buffer("starts", torch.zeros(features + 1, dtype=torch.int32))
        self.register_buffer("labels", torch.zeros(pairs, dtype=torch.int16))

    def linear_form(self) -> tuple[Tensor, Tensor]:
        shape = (len(self.starts) - 1, len(self.bias))
        parts = (self.starts, self.labels.int(), self.weight[:, 0])
        with warnings.catch_warnings(action="ignore"):  # that the layout is in beta
            return torch.sparse_csr_tensor(*parts, shape, check_invariants=False), self.bias

    def scores(self, rows: Any) -> Tensor:
        rows = as_csr_tensor(rows, self.weight.dtype, self.weight.device)
        features, classes = rows.col_indices(), len(self.bias)
        row_of = torch.repeat_interleave(rows.crow_indices().diff().long())
        sizes = (self.starts[features + 1] - self.starts[features]).long()
        entry = torch.repeat_interleave(sizes)  # of the rows, for each weight that it meets
        skips = self.starts[features] - (sizes.cumsum(0) - sizes)
        pairs = torch.arange(len(entry), device=entry.device) + skips[entry]
        terms = F.embedding(pairs, self.weight, sparse=self.sparse)[:, 0] * rows.values()[entry]
        cells = row_of[entry] * classes + self.labels[pairs]
        sums = terms.new_zeros(rows.shape[0] * classes).index_add(0, cells, terms)
        return sums.view(-1, classes) + self.bias
