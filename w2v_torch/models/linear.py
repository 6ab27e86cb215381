"""What the classifiers share: each gives label y the score x · weight[:, y] + bias[y]."""

from abc import ABC, abstractmethod
from typing import Any

from torch import Tensor, nn

from w2v_torch.models.sparse_rows import product


class LinearClassifier(nn.Module, ABC):
    """`labels` are class ids of (rows,), or for several labels a row shares of (rows, classes)."""

    @abstractmethod
    def linear_form(self) -> tuple[Tensor, Tensor]:
        """The weight of (features, classes) and the bias of (classes,)."""

    def scores(self, rows: Any) -> Tensor:
        """Their softmax is P(label | row)."""
        weight, bias = self.linear_form()
        return product(rows, weight) + bias
