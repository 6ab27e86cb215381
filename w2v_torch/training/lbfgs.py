"""The step that takes a classifier to the exact optimum of its objective."""

import logging
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor

from w2v_torch.errors import W2VError
from w2v_torch.kernels.sparse import column_sums
from w2v_torch.training.autograd import TorchStep
from w2v_torch.training.classifiers import ClassifierTask

log = logging.getLogger(__name__)

TOLERANCE = 1e-7  # it has converged once no part of the gradient is larger
NEAR_ENOUGH = 1e-4  # the same at the end of a run, as a share of a loss over 1
SOFT_SHARE = 1 / 256  # of a row's squared length


def natural_scales(task: ClassifierTask) -> tuple[np.ndarray, np.ndarray]:
    """For the weight and the bias: about one over the square root of the loss's curvature."""
    if not task.is_discriminative:
        decay = task.settings.optimizer.weight_decay or 0.0
        return (task.hits["weight"][:, None] / len(task.data.names) + decay) ** -0.5, np.ones(1)
    squares = column_sums(task.data.rows).squares[:, None] / task.units
    floor = SOFT_SHARE * squares.sum()  # rare features curve together, and no less than this
    return np.sqrt(floor / (floor + squares)), np.sqrt(floor / (floor + np.ones(1)))


class LbfgsStep(TorchStep):
    """An epoch is a few iterations on all the rows, in double precision. The rate stays put.

    The optimizer sees each parameter on a scale at which the loss curves about as much as along
    the others, and so needs a fraction of the steps.
    """

    chunks_per_round = (1, 1)

    def __init__(self, task: ClassifierTask) -> None:
        if not task.settings.optimizer.lr:
            raise W2VError("optimizer=lbfgs needs optimizer.lr above 0")
        self.task, self.chunk = task, task.units
        self.minibatches: list[tuple[Any, Tensor]] = []  # laid out once, and read hundreds of times
        self.parameters = [task.module.weight, task.module.bias]
        scales = (torch.tensor(scale, device=task.device) for scale in natural_scales(task))
        self.scales = [scale.log2().round().exp2() for scale in scales]  # which divide exactly
        self.variables = [torch.zeros_like(parameter) for parameter in self.parameters]
        self.optimizers = [
            torch.optim.LBFGS(
                self.variables,
                task.settings.optimizer.lr,
                max_iter=5,
                max_eval=25,
                history_size=10,
                tolerance_grad=TOLERANCE,
                tolerance_change=1e-14,
                line_search_fn="strong_wolfe",
            )
        ]

    def __call__(self, batch: Any, lr: float) -> tuple[Any, Any]:
        if sum(len(shares) for _, shares in self.minibatches) != len(batch):
            self.minibatches.clear()
            self.minibatches += self.task.minibatches(np.sort(batch))
        [optimizer], first = self.optimizers, self.variables[0]
        if optimizer.state[first].get("rows", len(batch)) != len(batch):
            optimizer.state.clear()  # the validation rows have joined, so the curvature is stale
        optimizer.state[first]["rows"] = len(batch)
        for parameter, variable, scale in self._triples():
            torch.div(parameter.data, scale, out=variable)
        optimizer.step(lambda: self._objective(len(batch)))
        self._set_parameters()
        if self.task.position == (self.task.epochs - 1) * self.task.units:
            self._check_optimum(len(batch))
        return self.loss, len(batch)

    def _check_optimum(self, rows: int) -> None:
        loss = float(self._objective(rows))
        slope = max(float(cast(Tensor, variable.grad).abs().max()) for variable in self.variables)
        if slope > NEAR_ENOUGH * max(loss, 1):
            log.warning(f"L-BFGS has not converged (slope {slope:.1g}); raise trainer.epochs")

    def _triples(self) -> list[tuple[Tensor, Tensor, Tensor]]:
        return list(zip(self.parameters, self.variables, self.scales, strict=True))

    def _set_parameters(self) -> None:
        for parameter, variable, scale in self._triples():
            torch.mul(variable, scale, out=parameter.data)

    def _objective(self, rows: int) -> Any:
        self._set_parameters()
        self.task.module.zero_grad()
        decay, value = self.task.settings.optimizer.weight_decay or 0.0, 0.0
        self.loss = 0.0
        for loss in self.task.losses_of(self.minibatches):
            part = (loss.total + decay * loss.penalty) / rows
            part.backward()
            value, self.loss = value + part.item(), self.loss + loss.total.item()
        for parameter, variable, scale in self._triples():
            variable.grad = cast(Tensor, parameter.grad).mul_(scale)
        return torch.tensor(value, dtype=torch.float64)
