"""What a person watches: the progress bar and TensorBoard."""

import textwrap
import time
from pathlib import Path
from typing import Any

import yaml
from tqdm.auto import tqdm

from w2v_torch.config import KEYS, flatten
from w2v_torch.training.task import Task

VALIDATIONS = 20  # in a run, at most


class Monitor:
    """With no folder it only shows progress."""

    def __init__(self, task: Task, folder: Path | None, position: int, quiet: bool) -> None:
        self.task, self.position = task, position
        self.writer: Any = None
        self.total, (size, self.unit) = task.units * task.epochs, task.items
        self.items_per_unit = size / task.units
        self.started = self.last_time = time.perf_counter()
        self.first_position, self.validating = position, 0.0
        self.report: dict[str, float | str] = {}
        self.bar = tqdm(
            total=self._items(self.total), initial=self._items(position), unit=f" {self.unit}",
            unit_scale=True, leave=False, disable=quiet or None,
        )  # fmt: skip
        if folder is not None:
            from torch.utils.tensorboard import SummaryWriter

            # A resumed run hides what the broken one logged after its last checkpoint.
            purge = self._items(position) + 1 if position else None
            self.writer = SummaryWriter(str(folder), purge_step=purge, flush_secs=5)
            self._write(
                {
                    "settings": yaml.safe_dump(
                        task.settings.to_dict(), sort_keys=False, allow_unicode=True
                    )
                }
            )

    def _items(self, position: int) -> int:
        return round(position * self.items_per_unit)

    def update(self, position: int, loss: float | None, lr: float) -> None:
        now, done = time.perf_counter(), self._items(position) - self._items(self.position)
        is_due = position * VALIDATIONS // self.total > self.position * VALIDATIONS // self.total
        self.position = position
        report: dict[str, float | str] = {"schedule/lr": lr}
        report[f"speed/{self.unit}_per_second"] = done / (now - self.last_time)
        if loss is not None:
            report["loss/train"] = loss
            self.bar.set_postfix_str(f"loss {loss:.3f}", refresh=False)
        self.bar.update(done)
        is_cheap = self.validating < max(0.3, 0.03 * (now - self.started))
        if self.writer and is_due and (is_cheap or position == self.total):
            report |= self.task.validate()
            self.validating += time.perf_counter() - now
        self.report |= report
        self._write(report)
        self.last_time = time.perf_counter()

    def _write(self, report: dict[str, Any]) -> None:
        for name, value in report.items() if self.writer else ():
            if isinstance(value, str):  # indented, so that Markdown leaves users' words alone
                literal = textwrap.indent(value, "    ", lambda _: True)
                self.writer.add_text(name, literal, self._items(self.position))
            else:
                self.writer.add_scalar(name, value, self._items(self.position))

    def close(self) -> None:
        self.bar.close()
        if self.writer and self.position == self.total:
            from torch.utils.tensorboard.summary import hparams

            settings = flatten(self.task.settings.to_dict())
            shown = {
                k: v
                for k, v in settings
                if isinstance(v, str | int | float) and (k in KEYS or ".name" in k)
            }
            figures = {k: v for k, v in self.report.items() if k.startswith(("loss", "quality"))}
            for summary in hparams(shown, figures):  # `add_hparams` would log each figure again
                self.writer.file_writer.add_summary(summary)
        if self.writer:
            self.writer.close()

    @property
    def summary(self) -> str:
        seconds = time.perf_counter() - self.started
        items = self._items(self.position) - self._items(self.first_position)
        return f"trained in {seconds:.2f} s, {items / seconds:,.0f} {self.unit} a second"
