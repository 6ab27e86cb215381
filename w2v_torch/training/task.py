"""What the trainer needs of a module with its data."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from zlib_ng.zlib_ng import crc32

from w2v_torch.config import Settings
from w2v_torch.errors import W2VError
from w2v_torch.inference.modules import copy_weights, fill_weights
from w2v_torch.training.crowding import crowding_share
from w2v_torch.training.step import Step

CURVE_POINTS = 20  # of held-out figures, evenly spread


class Loss(NamedTuple):
    total: Tensor  # summed over predictions, so that a rate means the same at any batch size
    predictions: Tensor
    penalty: Tensor | float = 0.0  # half the L2 norm of the task's `penalized` parameters


class Task:
    """An epoch is a shuffle of `units`, which are whatever the data is counted in.

    A task of your own needs `draw`, `loss` and `result`, and may add `validate`. The rest serves
    kernels, ranks and very large tables.
    """

    settings: Settings  # from the trainer, unless the task has its own
    device = torch.device("cpu")
    position = 0  # units trained so far
    lr = 0.0  # of the autograd step in progress

    def __init__(self, module: nn.Module, units: int) -> None:
        self.module, self.units = module, units

    def draw(self, units: np.ndarray, seed: int) -> Any:
        """The batch of those units. Take any random choice from `seed`, so that a run resumes."""
        return units

    def loss(self, batch: Any) -> Tensor:
        """The module's mean loss. The batch's tensors are on the module's device."""
        raise W2VError(f"{type(self).__name__} needs a method `loss(batch)`")

    def result(self) -> Any:
        """What training gives. Ours are saved whole; with any other, the module's weights are."""
        return self.module

    def validate(self) -> Mapping[str, float]:
        """Held-out figures for TensorBoard, such as {"loss/held_out": 0.3}."""
        return {}

    # Batches of several steps.

    examples_per_unit = 1.0
    minibatch = 256  # examples in one autograd step, unless `trainer.batch_size` is set
    steps_per_draw = 1

    def losses(self, batch: Any, units: int) -> Iterable[Loss]:
        """The module's loss on each minibatch of the batch that was drawn from so many units."""
        mean = self.loss(_on_device(batch, self.device))
        if not isinstance(mean, Tensor) or mean.numel() != 1:
            raise W2VError(f"{type(self).__name__}.loss must return a tensor of one number")
        yield Loss(mean.reshape(()) * units, mean.new_full((), units))

    def fused_step(self) -> Step:
        """Raises `W2VError`, with the reason, if no kernel can do what was asked."""
        raise W2VError(f"{type(self.module).__name__} has no fused kernel")

    # What is known of the parameters that are tables, by their names.

    hits: Mapping[str, np.ndarray] = {}  # how often an example updates each row
    stiffness: Mapping[str, float] = {}  # how much of a row's error one hit removes, at first
    step_scales: Mapping[str, np.ndarray] = {}  # of each row; zero where it is frozen
    decay_shares: Mapping[str, np.ndarray] = {}  # of the weight decay, for each hit on a row
    penalized: Collection[str] = ()  # `Loss.penalty` covers these, and the step decays the others

    def crowding(self, name: str, workers: float, examples: float = 1) -> np.ndarray:
        """Each row's share of its steps when `workers` each take `examples` side by side."""
        progress = torch.from_numpy(self.hits[name] * self.stiffness[name] * examples)
        return crowding_share(progress, workers).float().numpy()

    def curvature(self, name: str) -> Tensor:
        """`stiffness`, or a matrix of it over a row's columns where it depends on the direction."""
        return torch.tensor(self.stiffness[name], device=self.device)

    def natural_scales(self) -> Mapping[str, np.ndarray]:
        """For L-BFGS: about one over the square root of the loss's curvature."""
        return {}

    # Watching, checking and resuming.

    chance_loss = 1.0  # of a model that knows nothing; the first batch's loss may raise it
    largest_weight = float("inf")  # beyond which training has diverged
    is_in_result = False  # whether `result` holds all the module's weights

    @property
    def items(self) -> tuple[int, str]:
        """In an epoch, as users count them: (16_000_000, "words")."""
        return self.units, "examples"

    @property
    def fingerprint(self) -> int:
        """Of the data, so that a run is not resumed on other data. It looks at 4,096 units."""
        sample = np.unique(np.linspace(0, self.units - 1, 4096).astype(int))
        batch = _on_device(self.draw(sample, 0), torch.device("cpu"))
        parts = batch.values() if isinstance(batch, dict) else batch
        crc = self.units % 2**32
        for part in parts if isinstance(batch, tuple | list | dict) else [batch]:
            if isinstance(part, Tensor) and part.layout == torch.strided:
                crc = crc32(part.detach().float().half().numpy().tobytes(), crc)
        return crc

    def describe(self) -> dict[str, str]:
        """Texts for TensorBoard, which may cost more than `validate` and are asked for less."""
        return {}

    def restore(self, earlier: Any) -> None:
        """From the result in the checkpoint, if `is_in_result`."""
        fill_weights(self.module, earlier.module_weights)

    @contextmanager
    def working_in(self, folder: Path | None, ranks: Any) -> Iterator[None]:
        """Around the loop, for slow work that the run's folder can keep for a resumed run."""
        yield

    def reached(self, position: int) -> None:
        """Called between rounds."""
        self.position = position

    def barriers(self) -> list[int]:
        """Positions at which a round must end, so that `reached` sees them."""
        return []

    @property
    def epochs(self) -> int:
        return self.settings.trainer.epochs or 1

    @property
    def batch_size(self) -> int:
        return self.settings.trainer.batch_size or self.minibatch

    @property
    def examples(self) -> float:
        """In the whole run."""
        return self.epochs * self.units * self.examples_per_unit

    @property
    def validation_stage(self) -> int:
        """How many units train while data is held out: those up to the first barrier, or all."""
        return min(self.barriers(), default=0) or self.units * self.epochs

    def curve_points(self, position: int) -> int:
        """How many of the held-out curves' points lie at or before a position."""
        return min(position * CURVE_POINTS // self.validation_stage, CURVE_POINTS)

    def weights(self) -> dict[str, np.ndarray]:
        return copy_weights(self.module)

    def units_for(self, examples: float) -> int:
        """A chunk of about this size, but small enough that the rate falls smoothly."""
        return max(1, round(min(examples, self.examples / 200) / self.examples_per_unit))


def _on_device(batch: Any, device: torch.device) -> Any:
    if isinstance(batch, dict):
        return {name: _on_device(part, device) for name, part in batch.items()}
    if type(batch) in (tuple, list):
        return type(batch)(_on_device(part, device) for part in batch)
    is_numbers = isinstance(batch, np.ndarray) and batch.dtype.kind in "biuf"
    return (
        torch.as_tensor(batch, device=device) if is_numbers or isinstance(batch, Tensor) else batch
    )
