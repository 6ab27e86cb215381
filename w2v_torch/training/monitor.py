"""What a person watches: the progress bar and TensorBoard."""

import logging
import os
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tqdm.auto import tqdm

from w2v_torch.config import as_yaml, flatten
from w2v_torch.inference.saved import Saved
from w2v_torch.training.task import Task

log = logging.getLogger(__name__)

POINTS_PER_TEXT = 4  # of the held-out curves, for each time that the texts are written
_COMPARED = ("model.", "optimizer.", "trainer.epochs", "seed")  # in the HParams tab


def as_literal(text: str) -> str:
    """A code block, in which TensorBoard's Markdown leaves users' words alone."""
    return "\n".join(f"    {line}" for line in text.splitlines())


def validation_figures(validation: dict[str, float]) -> dict[str, float | str]:
    """A classifier's scores under their names in the dashboard."""
    names = {"loss/validation": "log_loss", "quality/validation_accuracy": "accuracy"}
    return {tag: validation[name] for tag, name in names.items() if validation}


class EventFile:
    """TensorBoard's log. If it cannot be written, that is said once and the run goes on.

    `SummaryWriter` writes on a thread of its own, which a full disk ends with a traceback.
    """

    def __init__(self, folder: Path) -> None:
        # TensorBoard reads a run's files in the order of their names.
        seconds, nanoseconds = divmod(time.time_ns(), 10**9)
        self.path = folder / f"events.out.tfevents.{seconds}.{nanoseconds:09d}.{os.getpid()}"
        self.has_failed = False
        self._append(file_version="brain.Event:2")

    def forget_from(self, step: int) -> None:
        """Hide what earlier files hold from this step on."""
        self._append(step=step, session_log={"status": "START"})

    def add(self, report: Mapping[str, float | str], step: int = 0) -> None:
        from torch.utils.tensorboard import summary

        values = []
        for name, value in report.items():
            if isinstance(value, str):
                values += summary.text(name, as_literal(value)).value
            else:
                values += summary.scalar(name, value).value
        self._append(step=step, summary={"value": values})

    def add_hparams(self, settings: dict[str, Any], figures: dict[str, Any]) -> None:
        from torch.utils.tensorboard import summary

        for part in summary.hparams(settings, figures):
            self._append(summary=part)

    def _append(self, **fields: Any) -> None:
        from tensorboard.compat.proto.event_pb2 import Event
        from tensorboard.summary.writer.record_writer import RecordWriter

        if self.has_failed:  # a reader would stop at the record that was cut
            return
        event = Event(wall_time=time.time(), **fields)
        try:
            with self.path.open("ab") as file:
                RecordWriter(file).write(event.SerializeToString())
        except OSError as error:
            self.has_failed = True
            log.warning(f"TensorBoard's log ends here: cannot write {self.path}: {error.strerror}")


def log_counted(model: Saved, folder: Path) -> None:
    """A counting model has no curves, only its settings and any final scores."""
    figures = validation_figures(getattr(model, "validation", {}))
    EventFile(folder).add({"settings": as_yaml(model.settings)} | figures)


class Monitor:
    """With no folder it only shows progress."""

    def __init__(self, task: Task, folder: Path | None, position: int, quiet: bool) -> None:
        self.task, self.position = task, position
        self.total, (size, self.unit) = task.units * task.epochs, task.items
        self.items_per_unit = size / task.units
        self.started = self.last_time = time.perf_counter()
        self.first_position = position
        self.report: dict[str, float | str] = {}
        self.bar = tqdm(
            total=self._items(self.total), initial=self._items(position), unit=f" {self.unit}",
            unit_scale=True, leave=False, disable=quiet or None,
        )  # fmt: skip
        self.events = None if folder is None else EventFile(folder)
        if self.events:
            if position:  # the broken run may have logged past its last checkpoint
                self.events.forget_from(self._items(position) + 1)
            self.events.add({"settings": as_yaml(task.settings.to_dict())}, self._items(position))

    def _items(self, position: int) -> int:
        return round(position * self.items_per_unit)

    def update(self, position: int, loss: float | None, lr: float) -> None:
        now, done = time.perf_counter(), self._items(position) - self._items(self.position)
        points = self.task.curve_points(position)
        is_due = points > self.task.curve_points(self.position)
        self.position = position
        report: dict[str, float | str] = {"schedule/lr": lr}
        report[f"speed/{self.unit}_per_second"] = done / (now - self.last_time)
        if loss is not None:
            report["loss/train"] = loss
            self.bar.set_postfix_str(f"loss {loss:.3f}", refresh=False)
        self.bar.update(done)
        if self.events:
            if is_due:
                report |= self.task.validate()
            if is_due and points % POINTS_PER_TEXT == 0:
                report |= self.task.describe()
            self.events.add(report, self._items(position))
        self.report |= report
        self.last_time = time.perf_counter()

    def close(self) -> None:
        self.bar.close()
        if self.events and self.position == self.total:
            settings = flatten(self.task.settings.to_dict())
            shown = {
                name: value if type(value) in (int, float) else str(value)
                for name, value in settings
                if name.startswith(_COMPARED) and name not in ("model.kind", "model.rates")
            }
            figures = {k: v for k, v in self.report.items() if k.startswith(("loss", "quality"))}
            self.events.add_hparams(shown, figures)

    @property
    def summary(self) -> str:
        seconds = time.perf_counter() - self.started
        items = self._items(self.position) - self._items(self.first_position)
        return f"trained in {seconds:.2f} s, {items / seconds:,.0f} {self.unit} a second"
