"""The step that takes a task to the exact optimum of its objective."""

import logging
from typing import Any, cast

import torch
from torch import Tensor

from w2v_torch.errors import W2VError
from w2v_torch.training.steps.optimizers import TorchStep
from w2v_torch.training.task import Task

log = logging.getLogger(__name__)

TOLERANCE = 1e-7  # it has converged once no part of the gradient is larger
NEAR_ENOUGH = 1e-4  # the same at the end of a run, as a share of a loss over 1
_OPTIONS: dict[str, Any] = {
    "max_iter": 5,
    "max_eval": 25,
    "history_size": 10,
    "tolerance_grad": TOLERANCE,
    "tolerance_change": 1e-14,
    "line_search_fn": "strong_wolfe",
}


class LbfgsStep(TorchStep):
    """An epoch is a few iterations on all the units. The rate stays put.

    The optimizer sees each parameter on a scale at which the loss curves about as much as along
    the others, and so needs a fraction of the steps.
    """

    chunks_per_round = (1, 1)

    def __init__(self, task: Task) -> None:
        if not task.settings.optimizer.lr:
            raise W2VError("optimizer=lbfgs needs optimizer.lr above 0")
        self.task, self.chunk = task, task.units
        trained = {name: p for name, p in task.module.named_parameters() if p.requires_grad}
        self.parameters, natural = list(trained.values()), task.natural_scales()
        scales = (torch.tensor(natural.get(name, 1.0), device=task.device) for name in trained)
        self.scales = [scale.log2().round().exp2() for scale in scales]  # which divide exactly
        self.variables = [torch.zeros_like(parameter) for parameter in self.parameters]
        options = _OPTIONS | dict(task.settings.optimizer.own)
        self.optimizers = [torch.optim.LBFGS(self.variables, task.settings.optimizer.lr, **options)]

    def __call__(self, batch: Any, units: int, lr: float) -> tuple[Any, Any]:
        [optimizer], first = self.optimizers, self.variables[0]
        stage = sum(self.task.position >= barrier > 0 for barrier in self.task.barriers())
        if optimizer.state[first].get("stage", stage) != stage:
            optimizer.state.clear()  # the validation rows have joined, so the curvature is stale
        optimizer.state[first]["stage"] = stage
        for parameter, variable, scale in self._triples():
            torch.div(parameter.data, scale, out=variable)
        optimizer.step(lambda: self._objective(batch, units))
        self._set_parameters()
        if self.task.position == (self.task.epochs - 1) * self.task.units:
            self._check_optimum(batch, units)
        return self.loss, self.count

    def _check_optimum(self, batch: Any, units: int) -> None:
        loss = float(self._objective(batch, units))
        slope = max(float(cast(Tensor, variable.grad).abs().max()) for variable in self.variables)
        if slope > NEAR_ENOUGH * max(loss, 1):
            log.warning(f"L-BFGS has not converged (slope {slope:.1g}); raise trainer.epochs")

    def _triples(self) -> list[tuple[Tensor, Tensor, Tensor]]:
        return list(zip(self.parameters, self.variables, self.scales, strict=True))

    def _set_parameters(self) -> None:
        for parameter, variable, scale in self._triples():
            torch.mul(variable, scale, out=parameter.data)

    def _objective(self, batch: Any, units: int) -> Any:
        """The mean loss, plus half the weight decay times the matrices' squared norms."""
        self._set_parameters()
        self.task.module.zero_grad()
        self.loss = self.count = 0.0
        for loss in self.task.losses(batch, units):
            loss.total.backward()
            self.loss += loss.total.item()
            self.count += loss.predictions.item()
        value, decay = self.loss / self.count, self.task.settings.optimizer.weight_decay or 0.0
        for parameter, variable, scale in self._triples():
            weights = parameter.data
            gradient = torch.zeros_like(weights) if parameter.grad is None else parameter.grad
            gradient = gradient.to_dense().div_(self.count)
            if parameter.ndim > 1:
                value += decay / 2 * float(weights.flatten().dot(weights.flatten()))
                gradient.add_(weights, alpha=decay)
            variable.grad = gradient.mul_(scale)
        return torch.tensor(value, dtype=torch.float64)
