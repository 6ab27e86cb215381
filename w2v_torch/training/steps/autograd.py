"""The autograd step: the module's own loss, `backward`, and torch's optimizers, on any device."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from w2v_torch.errors import W2VError
from w2v_torch.training.steps.optimizers import (
    ADAPTIVE,
    DECOUPLED,
    TorchStep,
    make_optimizers,
    require_step,
)
from w2v_torch.training.task import Loss, Task


class _Treatment(NamedTuple):
    """What is done to one parameter's gradient before the optimizer sees it."""

    parameter: nn.Parameter
    scales: Tensor | None  # of a table's rows; any other parameter steps by its mean gradient
    decay_shares: Tensor | None
    is_penalized: bool  # by the task's own loss


class AutogradStep(TorchStep):
    """A step costs time only for the rows that it touches, where their gradients are sparse."""

    def __init__(self, task: Task) -> None:
        self.task, self.settings = task, task.settings.optimizer
        self.decay = self.settings.weight_decay or 0.0
        self.is_decoupled = self.settings.name in DECOUPLED
        self.chunk = max(round(task.batch_size / task.examples_per_unit), 1)
        if task.steps_per_draw > 1:
            whole_steps = self.chunk if task.settings.trainer.batch_size else 1
            several = task.units_for(task.steps_per_draw * task.batch_size)
            self.chunk = max(several // whole_steps * whole_steps, self.chunk)
        self.chunks_per_round = (1, 32 // task.steps_per_draw)
        trained = {name: p for name, p in task.module.named_parameters() if p.requires_grad}
        if not trained:
            raise W2VError(f"{type(task.module).__name__} has no parameters to train")
        self.treatments = [self._treatment(name, parameter) for name, parameter in trained.items()]
        self.optimizers = make_optimizers(self.settings, *self._sparse_and_dense())

    def _treatment(self, name: str, parameter: nn.Parameter) -> _Treatment:
        task, scales = self.task, self.task.step_scales.get(name)
        if scales is not None and self.settings.name not in ADAPTIVE:
            scales = scales * task.crowding(name, task.batch_size)
        arrays = (scales, task.decay_shares.get(name))
        shape = (-1, *[1] * (parameter.ndim - 1))
        a, b = (x if x is None else torch.tensor(x, device=task.device).view(shape) for x in arrays)
        return _Treatment(parameter, a, b, name in task.penalized)

    def _sparse_and_dense(self) -> tuple[list[nn.Parameter], list[nn.Parameter]]:
        """Only a backward pass shows which gradients are sparse."""
        task = self.task
        units = np.linspace(0, task.units - 1, min(task.units, max(self.chunk, 16))).astype(int)
        for loss in task.losses(task.draw(units, 0), len(units)):
            if loss.total.requires_grad:
                self._objective(loss).backward()
                self.first_loss = abs(loss.total.item()) / max(loss.predictions.item(), 1)
                break
        layers = (layer for layer in task.module.modules() if getattr(layer, "sparse", 0) is True)
        marked = {id(getattr(layer, "weight", None)) for layer in layers}
        groups: dict[bool, list[nn.Parameter]] = {True: [], False: []}
        for parameter, *_ in self.treatments:
            gradient = parameter.grad
            is_sparse = id(parameter) in marked if gradient is None else gradient.is_sparse
            groups[is_sparse].append(parameter)
            if self.settings.target:
                require_step(self.settings, is_sparse, parameter.shape)
        task.module.zero_grad()
        return groups[True], groups[False]

    def _objective(self, loss: Loss) -> Tensor:
        return loss.total + loss.penalty * (0 if self.is_decoupled else self.decay)

    def __call__(self, batch: Any, units: int, lr: float) -> tuple[Any, Any]:
        total = count = torch.zeros((), device=self.task.device)
        self.task.lr = lr
        for loss in self.task.losses(batch, units):
            if not loss.total.requires_grad:  # nothing to predict
                continue
            self._objective(loss).backward()
            with torch.no_grad(), torch.sparse.check_sparse_tensor_invariants(False):
                for treatment in self.treatments:
                    if treatment.parameter.grad is not None:
                        self._treat(treatment, loss.predictions, lr)
                for optimizer in self.optimizers:
                    for group in optimizer.param_groups:
                        group["lr"] = lr
                    optimizer.step()
                    optimizer.zero_grad()
            total, count = total + loss.total.detach(), count + loss.predictions
        return total, count

    def _treat(self, treatment: _Treatment, predictions: Tensor, lr: float) -> None:
        """Add the weight decay, then scale. Biases and other vectors never decay."""
        parameter, scales, shares, is_penalized = treatment
        decays = self.decay and parameter.ndim > 1
        rows, gradient = _rows_and_values(parameter)
        if decays and not self.is_decoupled and not is_penalized:
            if isinstance(rows, slice):
                gradient += self.decay * predictions * parameter
            else:  # there is an entry for each time that a row was used
                gradient += self.decay * (1 if shares is None else shares[rows]) * parameter[rows]
        if not self.settings.is_plain_sgd and not isinstance(rows, slice):
            parameter.grad = parameter.grad.coalesce()  # type: ignore[union-attr]
            rows, gradient = _rows_and_values(parameter)
        gradient *= 1 / predictions.clamp(min=1) if scales is None else scales[rows]
        if decays and self.is_decoupled:
            moves = 1 if scales is None else scales[rows] > 0  # a frozen row does not
            parameter[rows] *= 1 - lr * self.decay * moves


def _rows_and_values(parameter: nn.Parameter) -> tuple[Tensor | slice, Tensor]:
    gradient: Any = parameter.grad
    if not gradient.is_sparse:
        return slice(None), gradient
    if not gradient._values().is_contiguous():  # it may be one value, expanded
        gradient = parameter.grad = gradient.clone()
    return gradient._indices()[0], gradient._values()
