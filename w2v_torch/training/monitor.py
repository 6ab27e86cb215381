"""What a person watches: the progress bar and TensorBoard."""

import time
from pathlib import Path
from typing import Any

from tqdm.auto import tqdm

from w2v_torch.config import as_yaml, flatten
from w2v_torch.inference.saved import Saved
from w2v_torch.training.task import Task

VALIDATIONS = 20  # in a run, at most
_COMPARED = ("model.", "optimizer.", "trainer.epochs", "seed")  # in the HParams tab


def as_literal(text: str) -> str:
    """A code block, in which TensorBoard's Markdown leaves users' words alone."""
    return "\n".join(f"    {line}" for line in text.splitlines())


def validation_figures(validation: dict[str, float]) -> dict[str, float | str]:
    """A classifier's scores under their names in the dashboard."""
    names = {"loss/validation": "log_loss", "quality/validation_accuracy": "accuracy"}
    return {tag: validation[name] for tag, name in names.items() if validation}


def log_counted(model: Saved, folder: Path) -> None:
    """A counting model has no curves, only its settings and any final scores."""
    from torch.utils.tensorboard import SummaryWriter

    with SummaryWriter(str(folder)) as writer:
        writer.add_text("settings", as_literal(as_yaml(model.settings)))
        for name, value in validation_figures(getattr(model, "validation", {})).items():
            writer.add_scalar(name, value)


class Monitor:
    """With no folder it only shows progress."""

    def __init__(self, task: Task, folder: Path | None, position: int, quiet: bool) -> None:
        self.task, self.position = task, position
        self.writer: Any = None
        self.total, (size, self.unit) = task.units * task.epochs, task.items
        self.items_per_unit = size / task.units
        self.started = self.last_time = time.perf_counter()
        self.first_position = position
        self.costs: list[float] = []  # seconds that each validation took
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
            self._write({"settings": as_yaml(task.settings.to_dict())})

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
        is_cheap = sum(self.costs[1:]) < max(0.4, 0.03 * (now - self.started))  # the first warms up
        if self.writer and is_due and (is_cheap or position == self.total):
            report |= self.task.validate()
            self.costs.append(time.perf_counter() - now)
        self.report |= report
        self._write(report)
        self.last_time = time.perf_counter()

    def _write(self, report: dict[str, Any]) -> None:
        for name, value in report.items() if self.writer else ():
            if isinstance(value, str):
                self.writer.add_text(name, as_literal(value), self._items(self.position))
            else:
                self.writer.add_scalar(name, value, self._items(self.position))

    def close(self) -> None:
        self.bar.close()
        if self.writer and self.position == self.total:
            from torch.utils.tensorboard.summary import hparams

            settings = flatten(self.task.settings.to_dict())
            shown = {
                name: value if type(value) in (int, float) else str(value)
                for name, value in settings
                if name.startswith(_COMPARED) and name not in ("model.kind", "model.rates")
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
