"""What the trainer needs of a model with its data, and of a way to step it."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from w2v_torch.config import Settings
from w2v_torch.inference.saved import Saved
from w2v_torch.storage.checkpoint import Checkpoint
from w2v_torch.training.crowding import crowding_share

CURVE_POINTS = 20  # of held-out figures, evenly spread


class Loss(NamedTuple):
    total: Tensor  # summed over predictions, so that a rate means the same at any batch size
    predictions: Tensor
    penalty: Tensor | float = 0.0  # half the L2 norm that `weight_decay` multiplies


def copy_weights(module: nn.Module) -> dict[str, np.ndarray]:
    state = module.state_dict().items()
    return {name: np.array(tensor.cpu().numpy(), order="C") for name, tensor in state}


class Task(ABC):
    """An epoch is a shuffle of `units` (spans of text, or rows). Each holds some examples."""

    settings: Settings
    module: nn.Module
    device: torch.device
    fingerprint: int  # of the data
    units: int
    examples_per_unit: float
    items: tuple[int, str]  # in an epoch, as users count them: (16_000_000, "words")
    chance_loss: float  # of a model that knows nothing
    minibatch: int  # examples in one autograd step
    hits: dict[str, np.ndarray]  # for each parameter, how often an example updates each row
    stiffness: dict[str, float]  # how much of a row's error one hit removes, at the first rate
    rates: dict[str, np.ndarray]  # scales those rows' steps; zero where they are frozen
    lr = 0.0  # of the autograd step in progress

    @abstractmethod
    def draw(self, units: np.ndarray, epoch: int, seed: int) -> Any:
        """A batch that any backend can read."""

    @abstractmethod
    def losses(self, batch: Any) -> Iterator[Loss]:
        """The module's loss on each minibatch of a batch."""

    @abstractmethod
    def fused_step(self) -> "Step":
        """Raises `W2VError`, with the reason, if no kernel can do what was asked."""

    @abstractmethod
    def validate(self) -> dict[str, float | str]:
        """Held-out figures for the dashboard. It must leave the weights alone."""

    @abstractmethod
    def result(self) -> Saved:
        """The model as it is now, as a copy."""

    def describe(self) -> dict[str, str]:
        """Texts for the dashboard, which may cost more than `validate` and are asked for less."""
        return {}

    def crowding(self, name: str, workers: float, examples: float = 1) -> np.ndarray:
        """Each row's share of its steps when `workers` each take `examples` side by side."""
        progress = torch.from_numpy(self.hits[name] * self.stiffness[name] * examples)
        return crowding_share(progress, workers).float().numpy()

    def curvature(self, name: str) -> Tensor:
        """`stiffness`, or a matrix of it over a row's columns where it depends on the direction."""
        return torch.tensor(self.stiffness[name], device=self.device)

    def restore(self, saved: Any) -> None:
        for name, tensor in self.module.state_dict().items():
            tensor.copy_(torch.tensor(saved.weights[name]))

    def reached(self, position: int) -> None:  # noqa: B027
        """Called between rounds, with the number of units trained so far."""

    def barriers(self) -> list[int]:
        """Positions at which a round must end, so that `reached` sees them."""
        return []

    @property
    def validation_stage(self) -> int:
        """How many units train while data is held out: those up to the first barrier, or all."""
        return min(self.barriers(), default=0) or self.units * self.epochs

    def curve_points(self, position: int) -> int:
        """How many of the held-out curves' points lie at or before a position."""
        return min(position * CURVE_POINTS // self.validation_stage, CURVE_POINTS)

    @property
    def epochs(self) -> int:
        return self.settings.trainer.epochs or 1

    @property
    def examples(self) -> float:
        """In the whole run."""
        return self.epochs * self.units * self.examples_per_unit

    def weights(self) -> dict[str, np.ndarray]:
        return copy_weights(self.module)

    def units_for(self, examples: float) -> int:
        """A chunk of about this size, but small enough that the rate falls smoothly."""
        return max(1, round(min(examples, self.examples / 200) / self.examples_per_unit))


class Step(ABC):
    name: str
    chunk: int  # units in one call
    threads: int = 1  # that may call it at once
    chunks_per_round = (1, 4)  # for each thread: the fewest and the most

    @abstractmethod
    def __call__(self, batch: Any, lr: float) -> tuple[Any, Any]:
        """Train on a batch. Return the summed loss and its count, as numbers or device tensors."""

    def state(self) -> Checkpoint:
        return Checkpoint("optimizer", {}, {})

    def restore(self, state: Checkpoint) -> None:  # noqa: B027
        pass
