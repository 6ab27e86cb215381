"""What the trainer needs of a way to step a task."""

from abc import ABC, abstractmethod
from typing import Any

from w2v_torch.errors import W2VError
from w2v_torch.storage.checkpoint import Checkpoint


class KernelError(W2VError):
    """There is a kernel for this model, but it cannot run on this machine or at this size."""


class Step(ABC):
    name: str
    chunk: int  # units in one call
    threads: int = 1  # that may call it at once
    chunks_per_round = (1, 4)  # for each thread: the fewest and the most
    first_loss = 0.0  # the mean, before any training, if the step has measured it

    @abstractmethod
    def __call__(self, batch: Any, units: int, lr: float) -> tuple[Any, Any]:
        """Train on a batch. Return the summed loss and its count, as numbers or device tensors."""

    def state(self) -> Checkpoint:
        return Checkpoint("optimizer", {}, {})

    def restore(self, state: Checkpoint) -> None:  # noqa: B027
        pass
