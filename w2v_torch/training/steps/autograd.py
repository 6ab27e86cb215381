"""The autograd step: the module's own loss, `backward`, and torch's optimizers, on any device."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from w2v_torch.errors import W2VError
from w2v_torch.hardware import keep_freed_memory
from w2v_torch.training.steps.gradients import Treatment, penalty_of
from w2v_torch.training.steps.optimizers import (
    ADAPTIVE,
    TorchStep,
    make_optimizers,
    require_step,
)
from w2v_torch.training.task import Loss, Task


class AutogradStep(TorchStep):
    """A step costs time only for the rows that it touches, where their gradients are sparse."""

    def __init__(self, task: Task) -> None:
        self.task, self.settings = task, task.settings.optimizer
        keep_freed_memory()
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

    def _treatment(self, name: str, parameter: nn.Parameter) -> Treatment:
        task, scales = self.task, self.task.step_scales.get(name)
        if scales is not None and self.settings.name not in ADAPTIVE:
            scales = scales * task.crowding(name, task.batch_size)

        def as_column(array: np.ndarray | None) -> Tensor | None:
            shape = (-1, *[1] * (parameter.ndim - 1))
            return None if array is None else torch.tensor(array, device=task.device).view(shape)

        columns = as_column(scales), as_column(task.decay_shares.get(name))
        return Treatment(parameter, self.settings, *columns, name in task.penalized)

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
        for treatment in self.treatments:
            parameter, gradient = treatment.parameter, treatment.parameter.grad
            is_sparse = id(parameter) in marked if gradient is None else gradient.is_sparse
            treatment.is_sparse = is_sparse
            groups[is_sparse].append(parameter)
            if self.settings.target:
                require_step(self.settings, is_sparse, parameter.shape)
        task.module.zero_grad()
        return groups[True], groups[False]

    def _objective(self, loss: Loss) -> Tensor:
        return loss.total + loss.penalty * penalty_of(self.settings)

    def __call__(self, batch: Any, units: int, lr: float) -> tuple[Any, Any]:
        total = count = torch.zeros((), device=self.task.device)
        self.task.lr = lr
        for loss in self.task.losses(batch, units):
            if not loss.total.requires_grad:  # nothing to predict
                continue
            self._objective(loss).backward()
            with torch.no_grad(), torch.sparse.check_sparse_tensor_invariants(False):
                self._step(loss.predictions, lr)
            total, count = total + loss.total.detach(), count + loss.predictions
        return total, count

    def _step(self, predictions: Tensor, lr: float) -> None:
        for treatment in self.treatments:
            if treatment.parameter.grad is None:
                continue
            if treatment.has_compiled_step():  # the first optimizer has the sparse gradients
                treatment.compiled_step(self.optimizers[0], predictions, float(lr))
            else:
                treatment.prepare(predictions, lr)
        for optimizer in self.optimizers:
            for group in optimizer.param_groups:
                group["lr"] = lr
            optimizer.step()
            optimizer.zero_grad()
