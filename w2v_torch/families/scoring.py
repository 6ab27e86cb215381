"""Score any result by the `scores` module of the family that makes such results."""

import importlib
import re
from dataclasses import replace
from typing import Any

from w2v_torch.config import DataSettings
from w2v_torch.config.resolving import data_settings
from w2v_torch.config.targets import taken_by
from w2v_torch.errors import W2VError

_FAMILIES = {"vectors": "windows", "classifier": "classifiers", "language_model": "language"}


def scores_of(model: Any) -> Any:
    if getattr(model, "kind", None) not in _FAMILIES:
        raise W2VError(f"a {type(model).__name__} has no scores of ours")
    return importlib.import_module(f"{__package__}.{_FAMILIES[model.kind]}.scores")


def score(model: Any, source: Any = None, **options: Any) -> dict[str, Any]:
    """With no `source`, on the run's `data.test_path` or on the test data that comes with us."""
    scores = scores_of(model)
    given = {name: value for name, value in options.items() if value is not None}
    if source is None and "labels" in given:
        raise W2VError("there are labels but no texts: the data is None")
    data = reading_settings(model, **given)
    return dict(
        scores.score(
            model,
            data.test_path if source is None else source,
            data,
            **taken_by(scores.score, given | {"options": given}),
        )
    )


def final_scores(model: Any) -> dict[str, Any]:
    """The figures of each test set that a run reports at its end."""
    return dict(scores_of(model).final_scores(model, reading_settings(model)))


def reading_settings(model: Any, **options: Any) -> DataSettings:
    """How the model's training data was read, except where the caller says otherwise."""
    takes = scores_of(model).OPTIONS
    given = {name: value for name, value in options.items() if value is not None}
    for name in given:
        if name not in takes and (name, given[name]) != ("measure", "cosine"):
            raise W2VError(f"{name} does not apply to this model, which takes {', '.join(takes)}")
    names = [name for name in given if hasattr(DataSettings, name) and name != "labels"]
    asked = data_settings({name: given[name] for name in names})
    data = replace(model.data_settings, group_column=None, weight_column=None)
    if asked.pair_column and not data.pair_column and model.kind != "vectors":
        raise W2VError("this model takes one text a row, so it has no pair column")
    has_header = asked.header or re.search(r"[^\d+,]", asked.text_column or "")
    if data.header is False and has_header:  # so the training file's numbers name nothing here
        data = replace(data, header=None, delimiter=None, text_column=None, label_column=None)
    return replace(data, **{name: getattr(asked, name) for name in names})
