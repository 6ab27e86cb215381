"""Save a run as it trains, and take it up again."""

import logging
import time
from pathlib import Path
from typing import Any

from w2v_torch.errors import NotSavedError, W2VError
from w2v_torch.inference.modules import Weights, fill_weights
from w2v_torch.inference.result import Result, from_checkpoint
from w2v_torch.storage.checkpoint import Checkpoint
from w2v_torch.storage.names import FILE_NAME
from w2v_torch.training.step import Step
from w2v_torch.training.task import Task

log = logging.getLogger(__name__)

FINAL_SAVE_PAUSES = (0.5, 2.0)  # seconds; Windows cannot replace a file while another reads it


class Checkpoints:
    """With no folder it saves nothing."""

    def __init__(self, task: Task, step: Step, folder: Path | None) -> None:
        self.task, self.step, self.folder = task, step, folder
        self._are_failing = False

    @property
    def has_saved(self) -> bool:
        return self.folder is not None and (self.folder / FILE_NAME).exists()

    def restore(self, checkpoint: Checkpoint) -> int:
        """Return the position."""
        task, progress = self.task, checkpoint.parts["progress"]
        if progress.values["fingerprint"] != task.fingerprint:
            raise W2VError("the data has changed since this run began; start anew, or use init=")
        task.position = progress.values["position"]
        if task.is_in_result:
            task.restore(from_checkpoint(checkpoint, type(task.module)))
        else:
            fill_weights(task.module, progress.arrays)
        self.step.restore(progress.parts["optimizer"])
        return task.position

    def _checkpoint(self, result: Any) -> Checkpoint:
        if isinstance(result, Result):
            return result.to_checkpoint()
        return Weights(self.task.weights(), self.task.settings.to_dict()).to_checkpoint()

    def save_progress(self, result: Any, is_last: bool = False) -> None:
        """A failure costs only this checkpoint. The next one may well succeed."""
        if self.folder is None:
            return
        task, checkpoint = self.task, self._checkpoint(result)
        values = {"position": task.position, "fingerprint": task.fingerprint}
        weights = {} if task.is_in_result else task.weights()
        optimizer = {"optimizer": self.step.state()}
        checkpoint.parts["progress"] = Checkpoint("progress", values, weights, optimizer)
        try:
            checkpoint.save(self.folder / FILE_NAME)
            self._are_failing = False
        except W2VError as error:
            if is_last or not self._are_failing:
                done = task.position / (task.units * task.epochs)
                log.warning(f"no checkpoint at {done:.0%}: {error}")
            self._are_failing = True

    def save_finished(self, result: Any) -> None:
        if self.folder is None:
            return
        checkpoint = self._checkpoint(result)
        for pause in (*FINAL_SAVE_PAUSES, None):
            try:
                checkpoint.save(self.folder / FILE_NAME)
                break
            except W2VError as error:
                if pause is None:
                    raise NotSavedError.of(result, error) from None
                time.sleep(pause)
        if isinstance(result, Result):
            result.write_views(self.folder)
