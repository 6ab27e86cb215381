"""The fused steps: kernels that apply plain SGD to a module's own parameters, in place."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
import torch

from w2v_torch.errors import W2VError
from w2v_torch.families.windows.task import WindowTask
from w2v_torch.inference.trained_vectors import PLACES
from w2v_torch.kernels import negative_sampling
from w2v_torch.kernels.padding import pad_in_place
from w2v_torch.kernels.simd import padded_zeros
from w2v_torch.kernels.window_parts import MERGE_EVERY, Places, Tables
from w2v_torch.text.sampler import Windows
from w2v_torch.training.step import KernelError, Step
lazy from w2v_torch.kernels import negative_sampling_cuda as cuda

HOT_ROWS = 512
LONGEST_ROW = 4_096  # the CPU kernel unrolls its loops over a row
MAX_PROGRAMS = 528  # four for each multiprocessor of an H100


class _WindowStep(Step):
    name = "fused"

    def __init__(self, task: WindowTask, in_flight: dict[str, float]) -> None:
        """`in_flight` is how many windows step each table without seeing one another."""
        model, module = task.settings.model, task.module
        self.window, self.pooled = model.window, module.pooled
        self.decay = task.settings.optimizer.weight_decay or 0.0
        tables, scales = {}, {}
        for name, parameter in module.named_parameters():
            tables[name] = pad_in_place(parameter)
            crowded = task.step_scales[name] * task.crowding(name, in_flight[name])
            scales[name] = torch.as_tensor(crowded, device=task.device)
        self.places = Places(tables.pop(PLACES), scales.pop(PLACES)) if PLACES in tables else None
        bags = [torch.as_tensor(array, device=task.device) for array in module.bags]
        self.tables = Tables(*tables.values(), *scales.values(), *bags)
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
        super().__init__(task, {"input.weight": in_rings, "output.weight": 1, PLACES: 1})
        self.tables = Tables(*(tensor.numpy() for tensor in self.tables))
        self.chunk = task.units_for(32_768 / self.cost)
        unseen = MERGE_EVERY / 2  # of another thread's windows, since the merges are staggered
        shares = task.crowding("output.weight", self.threads, unseen)
        self.hot_shares = shares[: HOT_ROWS if self.threads > 1 else 0]
        self.place_shares = np.ones(1, np.float32)
        if self.places and self.threads > 1:
            windows = self.chunk * task.examples_per_unit
            self.place_shares = task.crowding(PLACES, self.threads, windows)

    def __call__(self, batch: Windows, units: int, lr: float) -> tuple[Any, Any]:
        options = (self.window, self.pooled, lr, self.decay, self.hot_shares)
        predictions = self._predictions(batch)
        with self._own_places(lr * self.decay * predictions) as places:
            loss = negative_sampling.train_windows(self.tables, batch, *options, places)
        return loss, predictions

    @contextmanager
    def _own_places(self, shrink: float) -> Iterator[Places | None]:
        """Every window writes to every place, so a thread trains a copy and merges it after."""
        if self.places is None:
            yield None
            return
        shared, scales = self.places.weights.numpy(), self.places.scales.numpy()
        before, own = shared.copy(), padded_zeros(*shared.shape)
        own[:] = before
        yield Places(own, scales)
        change = own - before + own * np.expm1(-shrink * scales)[:, None]
        shared += change * self.place_shares[:, None]


class CudaWindowStep(_WindowStep):
    chunks_per_round = (4, 8)  # the host queues a round's work, and only then waits for the card

    def __init__(self, task: WindowTask) -> None:
        try:
            self._prepare(task)
            batch = task.draw(np.arange(1), 0)
            self(Windows(*(torch.as_tensor(part) for part in batch)), 1, 0.0)
        except W2VError, torch.OutOfMemoryError:
            raise
        except Exception as error:  # Triton, the C compiler and the driver each have theirs
            reason = f"{type(error).__name__}: {error}".strip().splitlines()[-1]
            raise KernelError(
                f"Triton cannot build or launch the CUDA kernel ({reason})"
            ) from error

    def _prepare(self, task: WindowTask) -> None:
        model = task.settings.model
        tile = cuda.choose_tile(model.window, model.dim, cuda.shared_memory(task.device))
        if tile is None:
            raise KernelError(f"model.window={model.window} is too wide for the kernel on this GPU")
        self.train_windows = partial(cuda.train_windows, tile=tile)
        self.programs = int(np.clip(task.examples / (4_000 * cuda.CENTERS), 1, MAX_PROGRAMS))
        windows = self.programs * cuda.CENTERS  # of whose targets one column is in flight
        columns = max(1, windows / (1 + model.negatives))
        super().__init__(task, {"input.weight": windows, "output.weight": columns, PLACES: windows})
        self.chunk = task.units_for((1 << 21) / self.cost)

    def __call__(self, batch: Windows, units: int, lr: float) -> tuple[Any, Any]:
        options = (self.window, self.pooled, lr, self.decay, self.programs)
        loss = self.train_windows(self.tables, batch, *options, places=self.places)
        return loss, self._predictions(batch)
