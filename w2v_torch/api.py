"""The Python interface. It does not use Hydra, so it also works inside a user's own Hydra app."""

import os
import warnings
from typing import Any

from w2v_torch.errors import W2VError
from w2v_torch.inference.loading import load
from w2v_torch.reading.sources import is_path
from w2v_torch.resolving import from_keywords
from w2v_torch.storage.runs import check_paths, run_folder

__all__ = ["evaluate", "load", "resume", "train"]


def train(data: Any = None, labels: Any = None, **keywords: Any) -> Any:
    """Train on a path, texts, token lists or a DataFrame; with no data, on the demo corpus.

    Keywords are the last parts of the keys that `w2v --help` lists, plus `model=` and
    `optimizer=`. Returns a `Vectors`, `Classifier` or `LanguageModel`. Nothing is written
    unless `out=` names a folder.
    """
    if labels is not None or "label_column" in keywords:
        keywords.setdefault("model", "softmax_regression")
    if data is not None and "path" in keywords:
        raise W2VError("give the data or path=, not both")
    if is_path(data):
        keywords["path"], data = data, None
    settings = from_keywords(keywords)
    check_paths(settings)
    from w2v_torch.evaluation.report import headline
    from w2v_torch.training.run import start_run

    model, _ = start_run(settings, data, labels, keep=settings.out is not None)
    if settings.data.test_path:
        try:
            print(*headline(model), sep="\n")
        except W2VError as error:  # which must not cost the caller a model that is only in memory
            warnings.warn(f"the model was not scored: {error}", stacklevel=2)
    return model


def resume(run: str | os.PathLike[str], data: Any = None, labels: Any = None) -> Any:
    """Finish a stopped run. Data that was given in memory must be given again."""
    from w2v_torch.training.run import resume_run

    return resume_run(run_folder(run), data, labels)


def evaluate(model: Any, data: Any = None, labels: Any = None, **options: Any) -> dict[str, Any]:
    """What `w2v evaluate --json` prints, for a model or the path of one, on a path or on data."""
    from w2v_torch.evaluation.report import score

    return score(load(model) if is_path(model) else model, data, labels, **options)
