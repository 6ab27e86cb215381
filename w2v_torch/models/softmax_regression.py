"""The discriminative maximum-entropy classifier: P(y | x) = exp(θ_y · x + b_y) / Z(x)."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from w2v_torch.models.linear import LinearClassifier
from w2v_torch.models.sparse_rows import product


class SoftmaxRegression(LinearClassifier):
    """With a `margin`, the true label's score is lowered by that much while it trains."""

    def __init__(
        self, features: int, classes: int, margin: float = 0.0, sparse: bool = False
    ) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.zeros(features, classes))
        self.bias = nn.Parameter(torch.zeros(classes))
        self.loss = nn.CrossEntropyLoss(weight=torch.ones(classes))
        self.margin, self.sparse = margin, sparse

    def prepare(self, prior: Tensor, class_weight: Tensor, totals: Tensor) -> None:
        """Start from the prior. `totals`, each feature's sum, is for models that need it."""
        self.bias.data, self.loss.weight = prior.log() - prior.log().mean(), class_weight

    def linear_form(self) -> tuple[Tensor, Tensor]:
        return self.weight, self.bias

    def scores(self, rows: Any) -> Tensor:
        weight, bias = self.linear_form()
        return product(rows, weight, self.sparse and weight is self.weight) + bias

    def forward(self, rows: Any, labels: Tensor) -> Tensor:
        scores = self.scores(rows)
        shares = labels if labels.ndim == 2 else F.one_hot(labels, len(self.bias))
        return self.loss(scores - self.margin * (shares > 0), shares.to(scores.dtype))
