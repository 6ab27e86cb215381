"""A run from its settings to a saved model: read the data, then train or count."""

import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from w2v_torch.config import Settings
from w2v_torch.config.settings import Inputs
from w2v_torch.errors import NotSavedError, W2VError
from w2v_torch.evaluation.report import as_figures
from w2v_torch.families.scoring import final_scores
from w2v_torch.families.settings import resolve
from w2v_torch.inference.result import Result, from_checkpoint
from w2v_torch.storage import runs
from w2v_torch.training.devices import using_device
from w2v_torch.training.events import EventFile
from w2v_torch.training.monitor import Callback
from w2v_torch.training.steps.optimizers import check_optimizer
from w2v_torch.training.task import Task
from w2v_torch.training.trainer import Trainer

log = logging.getLogger(__name__)


class Run(NamedTuple):
    model: Any
    folder: Path | None  # of the first rank alone
    figures: dict[str, float]  # the last of each curve

    def scores(self) -> dict[str, Any]:
        """Score the model on its test data, and add that to the figures and to TensorBoard."""
        scores = final_scores(self.model)
        new: dict[str, float] = {}
        for name, one in reversed(scores.items()):
            new |= as_figures(name, one)
        unlogged = {tag: value for tag, value in new.items() if tag not in self.figures}
        if unlogged and self.folder:
            EventFile(self.folder).add(unlogged)
        self.figures.update(new)
        return scores


def start_run(
    settings: Settings, inputs: Inputs, callback: Callback | None = None, distributed: bool = False
) -> Run:
    """`inputs.data` replaces the data that the settings name."""
    if inputs.data is None and not settings.data.path:
        if inputs.labels is not None:
            raise W2VError("there are labels but no texts: the data is None")
        settings = settings.where("data", name=settings.data.name or "sotu")
    return _run(settings, inputs, callback, distributed, resumed=None)


def resume_run(
    folder: Path,
    inputs: Inputs,
    targets: Mapping[str, Any],
    callback: Callback | None = None,
    distributed: bool = False,
) -> Run:
    """`targets` are the user's own model, optimizer and schedule, which a run only names."""
    checkpoint = runs.last_checkpoint(folder)
    earlier = checkpoint and from_checkpoint(checkpoint, targets.get("model"))
    if checkpoint and "progress" not in checkpoint.parts:
        log.warning(f"{folder} has already finished")
        return Run(earlier, folder, {})
    settings = resolve(runs.read_values(folder, targets), is_stored=True)
    if inputs.data is None and not settings.data.path and not settings.data.name:
        raise W2VError(f"{folder} was trained on data in memory; give it again to w2v_torch.resume")
    return _run(settings, inputs._replace(earlier=earlier), callback, distributed, folder)


def _run(
    settings: Settings,
    inputs: Inputs,
    callback: Callback | None,
    distributed: bool,
    resumed: Path | None,
) -> Run:
    model = settings.model
    if callback and not model.rates:
        raise W2VError(f"model={model.name} only counts, so it has no rounds for a callback to see")
    check_optimizer(settings)
    with using_device(settings, distributed) as ranks:
        job = model.prepare(settings, inputs, ranks.device)
        if isinstance(job, Task):
            trainer = Trainer(job, callback=callback, distributed=distributed)
            result = trainer.resume(resumed) if resumed else trainer.run()
            return Run(result, trainer.folder, trainer.figures)
    if ranks.rank or not (resumed or settings.is_kept):
        return Run(job, None, {})
    folder = resumed or runs.create_run(job.settings)
    _save_counted(job, settings, folder)
    return Run(job, folder, {})


def _save_counted(model: Result, settings: Settings, folder: Path) -> None:
    try:
        model.save(folder)
    except W2VError as error:
        raise NotSavedError.of(model, error) from None
    model.write_views(folder)
    events = EventFile(folder)
    events.add_settings(model.settings)
    events.add_hparams(settings)
