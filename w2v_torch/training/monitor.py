"""Who watches a run: the progress bar, TensorBoard and the user's callback."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from tqdm.auto import tqdm

from w2v_torch.inference.modules import evaluating
from w2v_torch.training.events import EventFile
from w2v_torch.training.task import Task

POINTS_PER_TEXT = 4  # of the held-out curves, for each time that the texts are written

Callback = Callable[[dict[str, float]], Any]  # it returns True to stop the run


class Monitor:
    def __init__(
        self, task: Task, folder: Path | None, callback: Callback | None, quiet: bool
    ) -> None:
        self.task, self.position, self.callback = task, task.position, callback
        self.total, (size, self.unit) = task.units * task.epochs, task.items
        self.items_per_unit = size / task.units
        self.started = self.last_time = time.perf_counter()
        self.first_position = self.position
        self.figures: dict[str, float] = {}  # the last of each
        self.wants_to_stop = False
        done = self._items(self.position)
        self.bar = tqdm(
            total=self._items(self.total), initial=done, unit=f" {self.unit}",
            unit_scale=True, leave=False, disable=quiet or None,
        )  # fmt: skip
        self.events = None if folder is None else EventFile(folder)
        if self.events:
            if self.position:  # the broken run may have logged past its last checkpoint
                self.events.forget_from(done + 1)
            self.events.add_settings(task.settings.to_dict(), done)

    def _items(self, position: int) -> int:
        return round(position * self.items_per_unit)

    def update(self, position: int, loss: float | None, lr: float) -> None:
        now, done = time.perf_counter(), self._items(position) - self._items(self.position)
        points = self.task.curve_points(position)
        is_due = points > self.task.curve_points(self.position)
        self.position = position
        figures = {
            "schedule/lr": lr,
            f"speed/{self.unit}_per_second": done / (now - self.last_time),
        }
        if loss is not None:
            figures["loss/train"] = loss
            self.bar.set_postfix_str(f"loss {loss:.3f}", refresh=False)
        self.bar.update(done)
        texts = {}
        if is_due and (self.events or self.callback):
            with torch.no_grad(), evaluating(self.task.module):
                figures |= {name: float(value) for name, value in self.task.validate().items()}
                if self.events and points % POINTS_PER_TEXT == 0:
                    texts = self.task.describe()
        if self.events:
            self.events.add({**figures, **texts}, self._items(position))
        self.figures |= figures
        if self.callback:
            progress = {"progress": position / self.total, "epoch": position / self.task.units}
            self.wants_to_stop = bool(self.callback(progress | figures))
        self.last_time = time.perf_counter()

    def close(self) -> None:
        self.bar.close()
        if self.events and (self.position == self.total or self.wants_to_stop):
            self.events.add_hparams(self.task.settings)

    @property
    def summary(self) -> str:
        seconds = time.perf_counter() - self.started
        items = self._items(self.position) - self._items(self.first_position)
        return f"trained in {seconds:.2f} s, {items / seconds:,.0f} {self.unit} a second"
