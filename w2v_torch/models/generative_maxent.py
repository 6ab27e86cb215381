"""The generative maximum-entropy classifier: P(y | x) ∝ P(y) Π P(word | y), by Bayes' rule."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from w2v_torch.models.linear import LinearClassifier


class GenerativeMaxent(LinearClassifier):
    """P(word | y) = exp(background[word] + weight[word, y]) / Z(y).

    The L2 penalty is on `weight` alone, so it draws each class towards the words' overall
    frequencies. With no penalty this is multinomial naive Bayes without smoothing.
    """

    background: Tensor
    class_weight: Tensor

    def __init__(self, features: int, classes: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.zeros(features, classes))
        self.bias = nn.Parameter(torch.zeros(classes))  # its softmax is the prior
        self.register_buffer("background", torch.zeros(features))
        self.register_buffer("class_weight", torch.ones(classes))

    def prepare(self, prior: Tensor, class_weight: Tensor, totals: Tensor) -> None:
        self.bias.data, self.class_weight = prior.log(), class_weight
        self.background = (totals / totals.sum()).log()

    def linear_form(self) -> tuple[Tensor, Tensor]:
        return (self.background[:, None] + self.weight).log_softmax(0), self.bias.log_softmax(0)

    def forward(self, rows: Any, labels: Tensor, weights: Tensor | float = 1.0) -> Tensor:
        """The mean of -log P(x, y): the texts are predicted too, not only their labels."""
        joint = self.scores(rows)
        shares = labels if labels.ndim == 2 else F.one_hot(labels, len(self.bias))
        return -((joint * shares * self.class_weight).sum(1) * weights).mean()
