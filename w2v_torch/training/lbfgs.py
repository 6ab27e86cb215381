"""The step that takes a classifier to the exact optimum of its objective."""

from typing import Any, cast

import torch
from torch import Tensor

from w2v_torch.training.autograd import TorchStep
from w2v_torch.training.classifiers import ClassifierTask

TOLERANCE = 1e-7  # it has converged once no part of the gradient is larger


class LbfgsStep(TorchStep):
    """An epoch is a few iterations on all the rows, in double precision. The rate stays put.

    The optimizer sees each parameter in a unit along which the loss curves about as much as along
    the others, and so needs a fraction of the steps.
    """

    chunks_per_round = (1, 1)

    def __init__(self, task: ClassifierTask) -> None:
        self.task, self.chunk = task, task.units
        self.parameters = [task.module.weight, task.module.bias]
        units = (torch.tensor(unit, device=task.device) for unit in task.natural_units())
        self.units = [unit.log2().round().exp2() for unit in units]  # which divide exactly
        self.variables = [torch.zeros_like(parameter) for parameter in self.parameters]
        self.optimizers = [
            torch.optim.LBFGS(
                self.variables,
                task.settings.optimizer.lr or 0.0,
                max_iter=5,
                max_eval=25,
                history_size=10,
                tolerance_grad=TOLERANCE,
                tolerance_change=1e-14,
                line_search_fn="strong_wolfe",
            )
        ]

    def __call__(self, batch: Any, lr: float) -> tuple[Any, Any]:
        [optimizer], first = self.optimizers, self.variables[0]
        if optimizer.state[first].get("rows", len(batch)) != len(batch):
            optimizer.state.clear()  # the validation rows have joined, so the curvature is stale
        optimizer.state[first]["rows"] = len(batch)
        for parameter, variable, unit in self._triples():
            torch.div(parameter.data, unit, out=variable)
        optimizer.step(lambda: self._objective(batch))
        self._set_parameters()
        return self.loss, len(batch)

    def _triples(self) -> list[tuple[Tensor, Tensor, Tensor]]:
        return list(zip(self.parameters, self.variables, self.units, strict=True))

    def _set_parameters(self) -> None:
        for parameter, variable, unit in self._triples():
            torch.mul(variable, unit, out=parameter.data)

    def _objective(self, batch: Any) -> Any:
        self._set_parameters()
        self.task.module.zero_grad()
        decay, value = self.task.settings.optimizer.weight_decay or 0.0, 0.0
        self.loss = 0.0
        for loss in self.task.losses(batch):
            part = (loss.total + decay * loss.penalty) / len(batch)
            part.backward()
            value, self.loss = value + part.item(), self.loss + loss.total.item()
        for parameter, variable, unit in self._triples():
            variable.grad = cast(Tensor, parameter.grad).mul_(unit)
        return torch.tensor(value, dtype=torch.float64)
