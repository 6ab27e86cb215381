"""Cross-validation, which also finds the rows that are likeliest to be mislabelled."""

import logging
import math
from collections import Counter
from collections.abc import Sequence
from typing import Any

from w2v_torch.config import Settings
from w2v_torch.config.settings import Inputs
from w2v_torch.errors import W2VError
from w2v_torch.evaluation.classification import evaluate_classifier
from w2v_torch.families.classifiers import ModelKeys
from w2v_torch.families.classifiers.data import FOLDS
from w2v_torch.families.classifiers.folds import fold_models

log = logging.getLogger(__name__)

MOST_PAIRS = 20


def audit(settings: Settings, inputs: Inputs, keep: Sequence[str] = ()) -> dict[str, Any]:
    """Score every row by a model that trained, from the features on, without it."""
    if not isinstance(settings.model, ModelKeys):
        raise W2VError(
            f"an audit is of a classifier's labels, and model={settings.model.name} has none"
        )
    right, scored, wrong, rows = 0, 0, [], 0
    for fold, (model, held) in enumerate(fold_models(settings, inputs, keep), 1):
        log.info(f"trained without fold {fold} of {FOLDS}")
        rows += len(held.labels)
        report = evaluate_classifier(model, held, wrong=True)
        labelled = sum(map(bool, held.labels))
        right, scored = right + round(report["accuracy"] * labelled), scored + labelled
        wrong += report["wrong"]
    wrong.sort(key=lambda row: (row["label_probability"], -row["probability"]))
    return {
        "rows": rows,
        "accuracy": right / scored,
        "interval": wilson_interval(right, scored),
        "confused": _confused(wrong),
        "suspects": [row["row"] for row in wrong],
        "details": wrong,
    }


def wilson_interval(right: int, rows: int, z: float = 1.96) -> list[float]:
    """Where the true accuracy lies, 95 times in 100."""
    middle = (right + z**2 / 2) / (rows + z**2)
    radius = z * math.sqrt(right * (rows - right) / rows + z**2 / 4) / (rows + z**2)
    return [max(middle - radius, 0), min(middle + radius, 1)]


def _confused(wrong: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """A given label that was missed, with one that was named in its place."""
    pairs = Counter(
        (given, named)
        for row in wrong
        for given in row["labels"]
        for named in row["predicted"]
        if given not in row["predicted"] and named not in row["labels"]
    )
    return [
        {"label": given, "predicted": named, "rows": rows}
        for (given, named), rows in pairs.most_common(MOST_PAIRS)
    ]
