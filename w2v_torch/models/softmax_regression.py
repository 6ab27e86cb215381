"""The discriminative maximum-entropy classifier: P(y | x) = exp(θ_y · x + b_y) / Z(x)."""

from typing import Any, cast

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from w2v_torch.kernels.softmax import HINGE_SCALE
from w2v_torch.models.linear import LinearClassifier
from w2v_torch.models.sparse_rows import product


class SoftmaxRegression(LinearClassifier):
    """With a `margin`, the true label's score is lowered by that much while it trains.

    With `loss="hinge"`, for tags, each label is a yes or no of its own, as in an SVM: its
    score is to be over `margin` where it applies and under minus `margin` where it does not.
    """

    def __init__(
        self,
        features: int,
        classes: int,
        margin: float = 0.0,
        sparse: bool = False,
        loss: str = "softmax",
    ) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.zeros(features, classes))
        self.bias = nn.Parameter(torch.zeros(classes))
        self.loss = nn.CrossEntropyLoss(weight=torch.ones(classes), reduction="none")
        self.margin, self.sparse, self.is_hinge = margin, sparse, loss == "hinge"

    def prepare(self, prior: Tensor, class_weight: Tensor, totals: Tensor) -> None:
        """Start from the prior. `totals`, each feature's sum, is for models that need it."""
        self.loss.weight = class_weight
        if self.is_hinge:
            self.bias.data = self.margin * (2 * prior - 1)
        else:
            self.bias.data = prior.log() - prior.log().mean()

    def linear_form(self) -> tuple[Tensor, Tensor]:
        return self.weight, self.bias

    def scores(self, rows: Any) -> Tensor:
        weight, bias = self.linear_form()
        return product(rows, weight, self.sparse and weight is self.weight) + bias

    def forward(self, rows: Any, labels: Tensor, weights: Tensor | float = 1.0) -> Tensor:
        scores = self.scores(rows)
        shares = labels if labels.ndim == 2 else F.one_hot(labels, len(self.bias))
        applies = shares > 0
        if self.is_hinge:
            shortfalls = (self.margin - torch.where(applies, scores, -scores)).relu()
            costs = torch.where(applies, cast(Tensor, self.loss.weight), 1) * shortfalls.square()
            return (HINGE_SCALE / 2 * costs.sum(1) * weights).mean()
        losses: Tensor = self.loss(scores - self.margin * applies, shares.to(scores.dtype))
        return (losses * weights).mean()
