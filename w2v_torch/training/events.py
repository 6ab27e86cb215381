"""TensorBoard's log."""

import logging
import os
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

lazy from tensorboard.compat.proto.event_pb2 import Event
lazy from tensorboard.summary.writer.record_writer import RecordWriter
lazy from torch.utils.tensorboard import summary

from w2v_torch.config import Settings
from w2v_torch.config.choices import as_yaml, flatten

log = logging.getLogger(__name__)

_NOT_COMPARED = ("out", "objective", "data.test_path", "trainer.checkpoint_seconds")


def as_literal(text: str) -> str:
    """A code block, in which TensorBoard's Markdown leaves users' words alone."""
    return "\n".join(f"    {line}" for line in text.splitlines())


class EventFile:
    """If it cannot be written, that is said once and the run goes on.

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

    def add(self, figures: Mapping[str, float | str], step: int = 0) -> None:
        values = []
        for name, value in figures.items():
            if isinstance(value, str):
                values += summary.text(name, as_literal(value)).value
            else:
                values += summary.scalar(name, value).value
        self._append(step=step, summary={"value": values})

    def add_settings(self, settings: Mapping[str, Any], step: int = 0) -> None:
        self.add({"settings": as_yaml(settings)}, step)

    def add_hparams(self, settings: Settings) -> None:
        """The keys that a sweep varied, or else those that the user set: the tab shows only five.

        The list of columns is left out. TensorBoard would take the first run's for all the runs,
        and with none it makes one from them all.
        """
        values = dict(flatten(settings.to_dict()))
        shown = {"model": values.get("model.class", values["model.name"])}
        for name in settings.swept or settings.given:
            group, _, last = name.partition(".")
            if last in ("name", "_target_", ""):
                shown.setdefault(group, values.get(f"{group}.name", values.get(group)))
            elif name in values:
                shown[name] = values[name]
        plain = {
            name: value if type(value) in (int, float) else str(value)
            for name, value in shown.items()
            if name not in _NOT_COMPARED
        }
        _, start, end = summary.hparams(plain, {})
        self._append(summary=start)
        self._append(summary=end)

    def _append(self, **fields: Any) -> None:
        if self.has_failed:  # a reader would stop at the record that was cut
            return
        event = Event(wall_time=time.time(), **fields)
        try:
            with self.path.open("ab") as file:
                RecordWriter(file).write(event.SerializeToString())
        except OSError as error:
            self.has_failed = True
            log.warning(f"TensorBoard's log ends here: cannot write {self.path}: {error.strerror}")
