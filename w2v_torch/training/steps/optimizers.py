"""torch's optimizers, over parameters whose gradients may be sparse."""

import warnings
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn, optim

from w2v_torch.config import Settings
from w2v_torch.config.components import optimizer_class
from w2v_torch.config.settings import OptimizerSettings
from w2v_torch.config.targets import parameters
from w2v_torch.errors import W2VError
from w2v_torch.storage.checkpoint import Checkpoint
from w2v_torch.training.step import Step

ADAPTIVE = ("adagrad", "adam", "adamw")  # they scale each row's step by its own gradients
DECOUPLED = ("adamw", "torch.optim.AdamW")  # they shrink the weights, and add no penalty


def wants_sparse(settings: OptimizerSettings) -> bool:
    """Whether a step can touch only its own rows of a table, and so cost nothing for the others."""
    return settings.is_plain_sgd or settings.name in (*ADAPTIVE, "torch.optim.SparseAdam")


def choose_gradients(module: nn.Module, settings: OptimizerSettings) -> None:
    """Give the tables sparse gradients, if the optimizer takes those."""
    if not wants_sparse(settings):
        return
    for layer in module.modules():
        needs_dense = getattr(layer, "mode", "") == "max" or getattr(layer, "scale_grad_by_freq", 0)
        if not needs_dense and getattr(layer, "sparse", None) is False:
            layer.sparse = True  # type: ignore[assignment]


def make_optimizers(
    settings: OptimizerSettings, sparse: list[nn.Parameter], dense: list[nn.Parameter]
) -> list[optim.Optimizer]:
    if settings.name in ("adam", "adamw"):
        groups = [(optim.SparseAdam, sparse), (optim.Adam, dense)]
    else:
        groups = [(settings.target or optimizer_class(str(settings.name)), sparse + dense)]
    return [_make(kind, some, settings) for kind, some in groups if some]


def _make(kind: Any, some: list[nn.Parameter], settings: OptimizerSettings) -> optim.Optimizer:
    arguments = {name: tuple(v) if isinstance(v, list) else v for name, v in settings.own.items()}
    if "weight_decay" in parameters(kind):
        arguments["weight_decay"] = 0.0  # the step applies it, so it means the same for all
    optimizer: optim.Optimizer = kind(some, lr=settings.lr or 1.0, **arguments)
    return optimizer


def require_step(settings: OptimizerSettings, is_sparse: bool, shape: tuple[int, ...]) -> None:
    """Step a scratch parameter, to learn whether the optimizer can take such a gradient."""
    scratch = nn.Parameter(torch.ones([2] * len(shape)))
    scratch.grad = scratch.data.to_sparse(1) if is_sparse else scratch.data.clone()
    groups = ([scratch], []) if is_sparse else ([], [scratch])
    try:
        with warnings.catch_warnings(action="ignore"):
            for optimizer in make_optimizers(settings, *groups):
                optimizer.step()
    except (RuntimeError, ValueError, TypeError, AssertionError) as error:
        fix = "; build the module's layers with sparse=False, or use optimizer=adam, adagrad or sgd"
        raise W2VError(
            f"optimizer {settings.name} cannot step a {'sparse' if is_sparse else 'dense'} "
            f"gradient ({str(error).splitlines()[0][:150]}){fix if is_sparse else ''}"
        ) from None


def check_optimizer(settings: Settings) -> None:
    """Before any data is read, where a small copy of a user's module can be built to ask."""
    optimizer = settings.optimizer
    if optimizer.name == "lbfgs" or not (optimizer.target or optimizer.own):
        return
    with torch.random.fork_rng(devices=[]):
        layers = settings.model.small_module().modules()
    has_sparse = any(getattr(layer, "sparse", None) is True for layer in layers)
    require_step(optimizer, has_sparse or wants_sparse(optimizer), (2, 2))


class TorchStep(Step):
    """A step by torch's optimizers, whose state goes into the checkpoint."""

    name = "autograd"
    optimizers: list[optim.Optimizer]

    def state(self) -> Checkpoint:
        arrays: dict[str, np.ndarray] = {}
        whole = [optimizer.state_dict() for optimizer in self.optimizers]
        states = [list(one["state"].items()) for one in whole]
        values = {"states": states, "groups": [one["param_groups"] for one in whole]}
        return Checkpoint("optimizer", _pack(values, arrays), arrays)

    def restore(self, state: Checkpoint) -> None:
        values = _unpack(state.values, state.arrays)
        for at, items in enumerate(values.get("states", [])):  # fused SGD has none
            groups = {"param_groups": values["groups"][at]} if "groups" in values else {}
            optimizer = self.optimizers[at]
            optimizer.load_state_dict(optimizer.state_dict() | groups | {"state": dict(items)})


def _pack(value: Any, arrays: dict[str, np.ndarray]) -> Any:
    """An optimizer's state as JSON, with its tensors moved out to `arrays`."""
    if isinstance(value, Tensor):
        arrays[str(len(arrays))] = value.detach().to_dense().cpu().numpy()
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
