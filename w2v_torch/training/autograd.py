"""The autograd step: the module's own loss, `backward`, and torch's optimizers, on any device."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn, optim

from w2v_torch.storage.checkpoint import Checkpoint
from w2v_torch.training.task import Step, Task

_OPTIMIZERS: dict[str, Any] = {  # for sparse gradients, and for dense ones
    "sgd": (optim.SGD, optim.SGD),
    "adagrad": (optim.Adagrad, optim.Adagrad),
    "adam": (optim.SparseAdam, optim.Adam),
    "adamw": (optim.SparseAdam, optim.Adam),  # with the decay in `_update`, row by row
}


class TorchStep(Step):
    """A step by torch's optimizers, whose state goes into the checkpoint."""

    name = "autograd"
    optimizers: list[optim.Optimizer]

    def state(self) -> Checkpoint:
        arrays: dict[str, np.ndarray] = {}
        states = [list(optimizer.state_dict()["state"].items()) for optimizer in self.optimizers]
        return Checkpoint("optimizer", {"states": _pack(states, arrays)}, arrays)

    def restore(self, state: Checkpoint) -> None:
        states = _unpack(state.values.get("states", []), state.arrays)
        for optimizer, items in zip(self.optimizers, states, strict=False):  # fused SGD has none
            optimizer.load_state_dict(optimizer.state_dict() | {"state": dict(items)})


class AutogradStep(TorchStep):
    """A step costs time only for the rows that it touches, because their gradients are sparse."""

    def __init__(self, task: Task) -> None:
        self.task, self.kind = task, task.settings.optimizer.name
        self.decay = task.settings.optimizer.weight_decay or 0.0
        one_step = round(task.minibatch / task.examples_per_unit)
        self.chunk = max(task.units_for(8 * task.minibatch), one_step)
        self.rates: dict[nn.Parameter, Tensor] = {}
        for name, rates in task.rates.items():
            if self.kind == "sgd":  # the others scale a row's step by its gradient anyway
                rates = rates * task.crowding(name, task.minibatch)
            self.rates[task.module.get_parameter(name)] = torch.tensor(rates, device=task.device)
        sparse = [part.weight for part in task.module.modules() if getattr(part, "sparse", False)]
        dense = [p for p in task.module.parameters() if not any(p is other for other in sparse)]
        for_sparse, for_dense = _OPTIMIZERS[str(self.kind)]
        groups = [(for_sparse, sparse), (for_dense, dense)]
        groups = [(for_dense, sparse + dense)] if for_sparse is for_dense else groups
        self.optimizers = [make(parameters, lr=1.0) for make, parameters in groups if parameters]

    def __call__(self, batch: Any, lr: float) -> tuple[Any, Any]:
        total = count = torch.zeros((), device=self.task.device)
        self.task.lr = lr
        for loss in self.task.losses(batch):
            if not loss.total.requires_grad:  # nothing to predict
                continue
            (loss.total + loss.penalty * (0 if self.kind == "adamw" else self.decay)).backward()
            with torch.no_grad(), torch.sparse.check_sparse_tensor_invariants(False):
                self._update(lr)
            total, count = total + loss.total.detach(), count + loss.predictions
        return total, count

    def _update(self, lr: float) -> None:
        for parameter, rates in self.rates.items():
            gradient: Any = parameter.grad
            if self.kind != "sgd" and gradient.is_sparse:
                gradient = parameter.grad = gradient.coalesce()
            rows = gradient._indices()[0] if gradient.is_sparse else slice(None)
            scale = rates[rows].reshape(-1, *[1] * (parameter.ndim - 1))
            (gradient._values() if gradient.is_sparse else gradient).mul_(scale)
            if self.kind == "adamw" and self.decay and parameter.ndim > 1:
                parameter[rows] *= 1 - lr * self.decay * scale
        for optimizer in self.optimizers:
            optimizer.param_groups[0]["lr"] = lr
            optimizer.step()
            optimizer.zero_grad()


def _pack(value: Any, arrays: dict[str, np.ndarray]) -> Any:
    """An optimizer's state as JSON, with its tensors moved out to `arrays`."""
    if isinstance(value, Tensor):
        arrays[str(len(arrays))] = value.detach().cpu().numpy()
        return {"tensor": str(len(arrays) - 1)}
    if isinstance(value, dict):
        return {name: _pack(item, arrays) for name, item in value.items()}
    return [_pack(item, arrays) for item in value] if isinstance(value, list | tuple) else value


def _unpack(value: Any, arrays: dict[str, np.ndarray]) -> Any:
    if isinstance(value, dict) and "tensor" in value:
        return torch.tensor(arrays[value["tensor"]])
    if isinstance(value, dict):
        return {name: _unpack(item, arrays) for name, item in value.items()}
    return [_unpack(item, arrays) for item in value] if isinstance(value, list) else value
