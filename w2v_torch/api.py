"""The Python interface. It does not use Hydra, so it also works inside a user's own Hydra app."""

import os
import warnings
from collections.abc import Sequence
from typing import Any

from w2v_torch.config.settings import IN_MEMORY, Inputs, Settings
from w2v_torch.errors import W2VError
from w2v_torch.families.settings import DEFAULT_CLASSIFIER, from_keywords
from w2v_torch.inference.loading import load
from w2v_torch.inference.result import Result
from w2v_torch.reading.sources import is_path
from w2v_torch.storage.runs import check_paths, run_folder
lazy from w2v_torch.evaluation.report import describe
lazy from w2v_torch.families.classifiers import auditing
lazy from w2v_torch.families.running import resume_run, start_run
lazy from w2v_torch.families.scoring import score
lazy from w2v_torch.inference.loading import load_beside_text

__all__ = ["audit", "evaluate", "load", "resume", "train"]


def train(
    data: Any = None,
    labels: Any = None,
    *,
    weights: Any = None,
    validation: Any = None,
    callback: Any = None,
    **keywords: Any,
) -> Any:
    """Train on a path, texts, token lists or a table; with no data, on the demo corpus.

    A classifier also takes its rows' `weights`, and `validation` rows: a table, or (texts, labels).

    Keywords are the last parts of the keys that `w2v --help` lists. `model=`, `optimizer=` and
    `schedule=` take a name of ours or your own, whose arguments are keywords too. `callback` sees
    each round's figures, and returns True to stop. Nothing is written unless `out=` names a folder.
    """
    settings, inputs = _plan(Inputs(data, labels, {}, weights, validation), keywords)
    run = start_run(settings, inputs, callback)
    if settings.data.test_path:
        try:
            print(*(f"{name}: {describe(one)}" for name, one in run.scores().items()), sep="\n")
        except W2VError as error:  # which must not cost the caller a model that is only in memory
            warnings.warn(f"the model was not scored: {error}", stacklevel=2)
    return run.model


def _plan(inputs: Inputs, keywords: dict[str, Any]) -> tuple[Settings, Inputs]:
    """Paths go to the settings, and what is in memory stays beside them."""
    data, labels, validation = inputs.data, inputs.labels, inputs.validation
    if labels is not None or "label_column" in keywords:
        keywords.setdefault("model", DEFAULT_CLASSIFIER)
    if data is not None and "path" in keywords:
        raise W2VError("give the data or path=, not both")
    if labels is not None and "label_column" in keywords:
        raise W2VError("give the labels or label_column=, not both")
    if validation is not None and "validation_path" in keywords:
        raise W2VError("give validation= or validation_path=, not both")
    if validation is not None:
        keywords["validation_path"] = validation if is_path(validation) else IN_MEMORY
    if is_path(data):
        keywords["path"], data = data, None
    models = {name: value for name, value in keywords.items() if isinstance(value, Result)}
    settings = check_paths(from_keywords(keywords | dict.fromkeys(models, IN_MEMORY)))
    return settings, inputs._replace(data=data, models=models)


def audit(
    data: Any, labels: Any = None, *, weights: Any = None, keep: Sequence[str] = (), **keywords: Any
) -> dict[str, Any]:
    """Cross-validate the classifier that `train` would make, and find rows that look mislabelled.

    `suspects` has their numbers, from 0 and likeliest first, and `details` the rows themselves,
    with their cells of the `keep` columns.
    """
    if unused := {"out", "validation_path", "test_path"} & set(keywords):
        raise W2VError(f"{min(unused)} does not apply to an audit, which makes its own splits")
    keywords.setdefault("model", DEFAULT_CLASSIFIER)
    settings, inputs = _plan(Inputs(data, labels, weights=weights), keywords)
    return auditing.audit(settings, inputs, [keep] if isinstance(keep, str) else keep)


def resume(
    run: str | os.PathLike[str],
    data: Any = None,
    labels: Any = None,
    *,
    module: Any = None,
    optimizer: Any = None,
    schedule: Any = None,
    init: Any = None,
    weights: Any = None,
    validation: Any = None,
    callback: Any = None,
) -> Any:
    """Finish a stopped run. What was in memory, and classes of your own, must be given again."""
    inputs = Inputs(data, labels, {} if init is None else {"init": init}, weights, validation)
    targets = {"model": module, "optimizer": optimizer, "schedule": schedule}
    return resume_run(run_folder(run), inputs, targets, callback).model


def evaluate(model: Any, data: Any = None, labels: Any = None, **options: Any) -> dict[str, Any]:
    """What `w2v evaluate --json` prints, for a model or the path of one, on a path or on data."""
    if is_path(model):
        encoding = options.get("encoding") or "utf-8"
        model = load_beside_text(model, encoding, options.pop("module", None))
    return score(model, data, labels=labels, **options)
