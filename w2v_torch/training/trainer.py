"""Train any `Task`: on a device, with a step, into a run folder."""

import logging
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch

from w2v_torch.config import ModelSettings, Settings
from w2v_torch.config.keywords import dotted_keys
from w2v_torch.config.resolving import with_shared_keys
from w2v_torch.errors import W2VError
from w2v_torch.inference.modules import Weights, fill_weights
from w2v_torch.inference.result import from_checkpoint
from w2v_torch.storage import runs
from w2v_torch.training.checkpoints import Checkpoints
from w2v_torch.training.devices import using_device
from w2v_torch.training.loop import Loop
from w2v_torch.training.monitor import Callback
from w2v_torch.training.steps.choosing import choose_step
from w2v_torch.training.task import Task

log = logging.getLogger(__name__)

_RATES = {"adam": 0.01, "adamw": 0.01, "adagrad": 0.1, "sgd": 0.1, "lbfgs": 1.0}
_EPOCHS = 10


class Trainer:
    """The keywords are `train`'s for the optimizer, the schedule and the trainer, `seed` and `out`.

    With `distributed`, this process is one of those that torchrun started.
    """

    def __init__(
        self,
        task: Task,
        *,
        callback: Callback | None = None,
        distributed: bool = False,
        **keywords: Any,
    ) -> None:
        if not isinstance(task, Task) or not getattr(task, "units", 0):
            raise W2VError("a task extends Task and calls super().__init__(module, units), over 0")
        self.task, self.callback, self.distributed = task, callback, distributed
        self.folder: Path | None = None
        self.figures: dict[str, float] = {}  # the last of each curve
        self._values = dotted_keys(keywords, ())
        if keywords or not hasattr(task, "settings"):
            task.settings = self._settings(self._values)
            runs.check_unused(task.settings.out)

    def _settings(self, values: Mapping[str, Any]) -> Settings:
        for name in self._values:
            if name.split(".")[0] in ("model", "data", "init", "freeze", "objective"):
                raise W2VError(
                    f"{name} does not apply to a task, which has its module and its data"
                )
        model = ModelSettings(name=type(self.task).__name__, rates=_RATES)
        shared = {name: value for name, value in values.items() if not name.startswith("model.")}
        settings = with_shared_keys(model, shared, typed=values, is_stored=False)
        return settings.where("trainer", epochs=settings.trainer.epochs or _EPOCHS)

    def run(self) -> Any:
        """Train to the end, or until the callback says so, and return the task's result."""
        return self._train(resumed=None)

    def resume(self, run: str | os.PathLike[str]) -> Any:
        """Go on with a stopped run, at its own settings."""
        folder = runs.run_folder(run)
        if type(self.task.settings.model) is ModelSettings:  # a family has read its own
            targets = {
                name.split(".")[0]: v for name, v in self._values.items() if "_target_" in name
            }
            stored = runs.read_values(folder, targets)
            for name, value in self._values.items():
                if name != "out" and "_target_" not in name and stored.get(name, value) != value:
                    raise W2VError(f"{folder} has {name}={stored[name]}, and goes on with that")
            self.task.settings = self._settings(stored)
        return self._train(folder)

    def _train(self, resumed: Path | None) -> Any:
        task, settings = self.task, self.task.settings
        checkpoint = runs.last_checkpoint(resumed) if resumed else None
        if checkpoint and "progress" not in checkpoint.parts:
            log.warning(f"{resumed} has already finished")
            if not isinstance(result := from_checkpoint(checkpoint), Weights):
                return result
            fill_weights(task.module, result.weights)
            return task.result()
        with using_device(settings, self.distributed) as ranks, _own_random_numbers(ranks.device):
            task.device, task.position = ranks.device, 0
            task.module.to(ranks.device).train()
            if not task.is_in_result:  # ours are built from the seed
                ranks.share_weights(task.module)
            step = choose_step(task, ranks)
            checkpoints = Checkpoints(task, step, None)
            if checkpoint:
                done = checkpoints.restore(checkpoint) / (task.units * task.epochs)
                log.info(f"going on from {done:.0%}")
            if ranks.rank == 0 and resumed:
                runs.remove_partial_files(resumed)
                self.folder = resumed
            elif ranks.rank == 0 and settings.is_kept:
                self.folder = runs.create_run(settings.to_dict())
            checkpoints.folder = self.folder
            with task.working_in(self.folder, ranks):
                result, self.figures = Loop(task, step, ranks, checkpoints, self.callback).run()
        return result


def _own_random_numbers(device: torch.device) -> Any:
    """The loop seeds torch for each chunk, and the caller's own random numbers must not notice."""
    return torch.random.fork_rng(devices=[device] if device.type == "cuda" else [])
