"""The fused steps: kernels that apply plain SGD to a module's own parameters, in place."""

from functools import partial
from typing import Any

import numpy as np
import torch

from w2v_torch.errors import W2VError
from w2v_torch.families.windows.task import WindowTask
from w2v_torch.kernels import negative_sampling
from w2v_torch.kernels.negative_sampling import MERGE_EVERY, Tables
from w2v_torch.kernels.padding import pad_in_place
from w2v_torch.text.sampler import Windows
from w2v_torch.training.step import KernelError, Step

HOT_ROWS = 512
LONGEST_ROW = 4_096  # the CPU kernel unrolls its loops over a row
MAX_PROGRAMS = 528  # four for each multiprocessor of an H100


class _WindowStep(Step):
    name = "fused"

    def __init__(self, task: WindowTask, in_flight: dict[str, float]) -> None:
        model, module = task.settings.model, task.module
        self.window, self.pooled = model.window, module.pooled
        self.decay = task.settings.optimizer.weight_decay or 0.0
        tables = [pad_in_place(module.get_parameter(name)) for name in in_flight]
        scales = [task.step_scales[name] * task.crowding(name, n) for name, n in in_flight.items()]
        arrays = [torch.as_tensor(array, device=task.device) for array in (*scales, *module.bags)]
        self.tables = Tables(*tables, *arrays)
        # In skip-gram windows at the usual settings, so that a chunk takes about the same time.
        rows = len(module.bags.values) / len(task.corpus.words)
        self.cost = max(1, model.dim * (model.window * (1 + model.negatives) + 3 * rows) / 3_300)

    def _predictions(self, batch: Windows) -> Any:
        sizes = batch.left + batch.right
        return (sizes > 0 if self.pooled else sizes).sum()


class CpuWindowStep(_WindowStep):
    chunks_per_round = (1, 24)

    def __init__(self, task: WindowTask) -> None:
        if task.settings.model.dim > LONGEST_ROW:
            raise KernelError(f"over model.dim={LONGEST_ROW} the kernel takes minutes to compile")
        self.threads = int(np.clip(task.examples // (100 * MERGE_EVERY), 1, task.settings.threads))
        in_rings = (self.threads - 1) * 2 * task.settings.model.window + 1
        super().__init__(task, {"input.weight": in_rings, "output.weight": 1})
        self.tables = Tables(*(tensor.numpy() for tensor in self.tables))
        self.chunk = task.units_for(32_768 / self.cost)
        unseen = MERGE_EVERY / 2  # of another thread's windows, since the merges are staggered
        shares = task.crowding("output.weight", self.threads, unseen)
        self.hot_shares = shares[: HOT_ROWS if self.threads > 1 else 0]

    def __call__(self, batch: Windows, units: int, lr: float) -> tuple[Any, Any]:
        options = (self.window, self.pooled, lr, self.decay, self.hot_shares)
        loss = negative_sampling.train_windows(self.tables, batch, *options)
        return loss, self._predictions(batch)


class CudaWindowStep(_WindowStep):
    chunks_per_round = (4, 8)  # the host queues a round's work, and only then waits for the card

    def __init__(self, task: WindowTask) -> None:
        try:
            self._prepare(task)
            batch = task.draw(np.arange(1), 0)
            self(Windows(*(torch.as_tensor(part) for part in batch)), 1, 0.0)
        except (W2VError, torch.OutOfMemoryError):
            raise
        except Exception as error:  # Triton, the C compiler and the driver each have theirs
            reason = f"{type(error).__name__}: {error}".strip().splitlines()[-1]
            raise KernelError(
                f"Triton cannot build or launch the CUDA kernel ({reason})"
            ) from error

    def _prepare(self, task: WindowTask) -> None:
        from w2v_torch.kernels import negative_sampling_cuda as cuda

        model = task.settings.model
        tile = cuda.choose_tile(model.window, model.dim, cuda.shared_memory(task.device))
        if tile is None:
            raise KernelError(f"model.window={model.window} is too wide for the kernel on this GPU")
        self.train_windows = partial(cuda.train_windows, tile=tile)
        self.programs = int(np.clip(task.examples / (4_000 * cuda.CENTERS), 1, MAX_PROGRAMS))
        windows = self.programs * cuda.CENTERS  # of whose targets one column is in flight
        columns = max(1, windows / (1 + model.negatives))
        super().__init__(task, {"input.weight": windows, "output.weight": columns})
        self.chunk = task.units_for((1 << 21) / self.cost)

    def __call__(self, batch: Windows, units: int, lr: float) -> tuple[Any, Any]:
        options = (self.window, self.pooled, lr, self.decay, self.programs)
        return self.train_windows(self.tables, batch, *options), self._predictions(batch)
