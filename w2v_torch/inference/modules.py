"""From a result to an `nn.Module` and back. torch is imported only when one of these is called."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
lazy import torch

from w2v_torch.config.choices import IDENTITY, preset
from w2v_torch.config.targets import dotted_name, import_target, parameters, taken_by
from w2v_torch.errors import W2VError
from w2v_torch.inference.result import Result
from w2v_torch.storage.checkpoint import Checkpoint

log = logging.getLogger(__name__)


def module_class(keys: Mapping[str, Any], given: Any) -> Any:
    """That of a stored model: one of ours, by its name, or the one that the user gives again."""
    if "class" not in keys:
        return import_target(preset("model", keys["name"])["_target_"])
    if given is None:
        raise W2VError(
            f"this model has its own module, {keys['class']}, and a checkpoint never causes an "
            "import; give the class with module= or --module"
        )
    if given.__qualname__.rpartition(".")[2] != keys["class"].rpartition(".")[2]:
        log.warning(f"this model was trained as {keys['class']}, not as {dotted_name(given)}")
    return given


def build(
    kind: Any, sizes: Sequence[Any], keys: Mapping[str, Any], seed: int = 0, **more: Any
) -> Any:
    """`kind(*sizes, ...)`, with the user's own keys and those of ours that it names."""
    ours = preset("model", keys["name"])
    own = {name: value for name, value in keys.items() if name not in (*ours, *IDENTITY)}
    positional = list(parameters(kind))[: len(sizes)]
    named = {name: value for name, value in {**keys, **more}.items() if name not in IDENTITY}
    keywords = {n: v for n, v in (taken_by(kind, named) | own).items() if n not in positional}
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        try:
            return kind(*sizes, **keywords)
        except TypeError as error:
            raise W2VError(f"cannot build {dotted_name(kind)}: {error}") from error


def build_for_words(
    kind: Any, words: list[str], keys: Mapping[str, Any], seed: int = 0, **more: Any
) -> Any:
    first = words if next(iter(parameters(kind))) == "words" else len(words)
    return build(kind, (first, keys["dim"]), keys, seed, **more)


def copy_weights(module: Any) -> dict[str, np.ndarray]:
    state = module.state_dict().items()
    return {name: np.array(tensor.cpu().numpy(), order="C") for name, tensor in state}


def fill_weights(module: Any, weights: Mapping[str, np.ndarray], assign: bool = False) -> Any:
    """In place, where a kernel may hold views of them; or with `assign`, in their stored types."""
    state = {name: torch.tensor(array) for name, array in weights.items()}
    try:
        module.load_state_dict(state, assign=assign)
    except RuntimeError as error:
        reason = " ".join(str(error).split()[6:])[:200]
        raise W2VError(f"the weights do not fit {dotted_name(type(module))}: {reason}") from None
    return module


@contextmanager
def explained(module: Any, call: str) -> Iterator[None]:
    """Say what a user's module was given when it failed. The cause keeps its traceback."""
    try:
        yield
    except (RuntimeError, TypeError, IndexError, ValueError, AttributeError) as error:
        if isinstance(error, torch.OutOfMemoryError | W2VError):
            raise
        reason = str(error).strip().partition("\n")[0][:200]
        raise W2VError(f"{type(module).__name__}.{call} failed: {reason}") from error


@contextmanager
def evaluating(module: Any) -> Iterator[None]:
    """With dropout and the like turned off."""
    modes = [(layer, layer.training) for layer in module.modules()]
    module.eval()
    try:
        yield
    finally:
        for layer, mode in modes:
            layer.training = mode


@dataclass(eq=False)
class Weights(Result):
    """What is saved of a task whose result is none of ours."""

    kind = "weights"

    weights: dict[str, np.ndarray]
    settings: dict[str, Any]

    def state_dict(self) -> dict[str, Any]:
        return {name: torch.tensor(array) for name, array in self.weights.items()}

    def to_checkpoint(self) -> Checkpoint:
        return Checkpoint(self.kind, {"settings": self.settings}, self.weights)

    @classmethod
    def from_checkpoint(cls, checkpoint: Checkpoint) -> Weights:
        return cls(checkpoint.arrays, checkpoint.values["settings"])
