"""What is done with one parameter's gradient: add the weight decay, scale it, and step."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn, optim

from w2v_torch.config.settings import OptimizerSettings
from w2v_torch.kernels import row_steps
from w2v_torch.training.steps.optimizers import ADAPTIVE, DECOUPLED


def _shrinking_of(settings: OptimizerSettings) -> float:
    """The weight decay, for an optimizer that shrinks the weights by it."""
    return (settings.weight_decay or 0.0) if settings.name in DECOUPLED else 0.0


def penalty_of(settings: OptimizerSettings) -> float:
    """The weight decay, for one that adds it to the loss."""
    return 0.0 if settings.name in DECOUPLED else (settings.weight_decay or 0.0)


@dataclass(eq=False)
class Treatment:
    parameter: nn.Parameter
    settings: OptimizerSettings
    scales: Tensor | None  # of a table's rows; any other parameter steps by its mean gradient
    decay_shares: Tensor | None
    is_penalized: bool  # by the task's own loss
    is_sparse: bool = False  # whether it went to the optimizer of sparse gradients

    def __post_init__(self) -> None:
        decays = self.parameter.ndim > 1  # biases and other vectors never do
        self.penalty = penalty_of(self.settings) if decays and not self.is_penalized else 0.0
        self.shrinking = _shrinking_of(self.settings) if decays else 0.0

    def prepare(self, predictions: Tensor, lr: float) -> None:
        """Make the gradient ready for one of torch's optimizers."""
        parameter, scales, shares = self.parameter, self.scales, self.decay_shares
        rows, gradient = _rows_and_values(parameter)
        if self.penalty and isinstance(rows, slice):
            gradient += self.penalty * predictions * parameter
        elif self.penalty:  # there is an entry for each time that a row was used
            gradient += self.penalty * (1 if shares is None else shares[rows]) * parameter[rows]
        if not self.settings.is_plain_sgd and not isinstance(rows, slice):
            parameter.grad = parameter.grad.coalesce()  # type: ignore[union-attr]
            rows, gradient = _rows_and_values(parameter)
        gradient *= 1 / predictions.clamp(min=1) if scales is None else scales[rows]
        if self.shrinking:
            moves = 1 if scales is None else scales[rows] > 0  # a frozen row does not
            parameter[rows] *= 1 - lr * self.shrinking * moves

    def has_compiled_step(self) -> bool:
        """On the CPU, torch's sparse operations would take most of a step's time."""
        gradient: Any = self.parameter.grad
        is_stock = self.settings.name in ("sgd", *ADAPTIVE) and not self.settings.own
        if not (is_stock and self.is_sparse and gradient.is_sparse and gradient.is_cpu):
            return False
        is_of_rows = gradient.sparse_dim() == gradient.dense_dim() == 1
        has_every_row = all(len(array) == len(gradient) for array in self._arrays)
        return is_of_rows and has_every_row and gradient.dtype == torch.float32

    def compiled_step(self, optimizer: optim.Optimizer, predictions: Tensor, lr: float) -> None:
        """`prepare` and the optimizer's step in one. The state stays the optimizer's."""
        table, (scales, shares) = self.parameter.detach().numpy(), self._arrays
        rows, values = (part.contiguous().numpy() for part in _entries(self.parameter.grad))
        scale = 1 / max(float(predictions), 1) if self.scales is None else 1
        gradient = row_steps.Gradient(rows, values, scales, np.float32(scale))
        if self.penalty or not self.settings.is_plain_sgd:
            gradient = row_steps.summed(gradient, table, self.penalty, shares)
        if self.shrinking:
            row_steps.shrink(table, gradient, lr * self.shrinking)
        self.parameter.grad = None

        if isinstance(optimizer, optim.SGD):
            row_steps.sgd(table, gradient, lr)
            return
        state, [keys] = optimizer.state[self.parameter], optimizer.param_groups
        if not state:  # Adagrad makes its own at the start
            means, squares = (torch.from_numpy(np.zeros_like(table)) for _ in range(2))
            state.update(step=0, exp_avg=means, exp_avg_sq=squares)
        state["step"] += 1
        if isinstance(optimizer, optim.Adagrad):
            row_steps.adagrad(table, gradient, lr, state["sum"].numpy(), keys["eps"])
            return
        moments = (state["exp_avg"].numpy(), state["exp_avg_sq"].numpy())
        betas, step = tuple(keys["betas"]), int(state["step"])
        row_steps.adam(table, gradient, lr, *moments, betas, keys["eps"], step)

    @cached_property
    def _arrays(self) -> list[np.ndarray]:
        """The scales and the shares of the decay, with ones in place of None."""
        ones = torch.ones(len(self.parameter))
        both = (ones if part is None else part for part in (self.scales, self.decay_shares))
        return [part.flatten().float().numpy() for part in both]


def _entries(gradient: Any) -> tuple[Tensor, Tensor]:
    return gradient._indices()[0], gradient._values()


def _rows_and_values(parameter: nn.Parameter) -> tuple[Tensor | slice, Tensor]:
    gradient: Any = parameter.grad
    if not gradient.is_sparse:
        return slice(None), gradient
    if not gradient._values().is_contiguous():  # it may be one value, expanded
        gradient = parameter.grad = gradient.clone()
    return _entries(gradient)
