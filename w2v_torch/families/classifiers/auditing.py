"""Cross-validation, which also finds the rows that are likeliest to be mislabelled."""

import logging
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from w2v_torch.config import DataSettings, Settings
from w2v_torch.config.settings import Inputs
from w2v_torch.errors import W2VError
from w2v_torch.evaluation.classification import evaluate_classifier
from w2v_torch.families.classifiers import ModelKeys
from w2v_torch.families.classifiers.data import FOLDS
from w2v_torch.families.classifiers.reading import training_examples
from w2v_torch.families.running import start_run
from w2v_torch.features.splits import deal_folds, number_groups, row_keys
from w2v_torch.features.targets import label_ids
from w2v_torch.inference.classifier import Classifier
from w2v_torch.reading.examples import PAIR_COLUMN, Examples
from w2v_torch.text.tokenizer import Tokenizer
from w2v_torch.text.tokens import tokenize

log = logging.getLogger(__name__)

MOST_PAIRS = 20


def audit(settings: Settings, inputs: Inputs, keep: Sequence[str] = ()) -> dict[str, Any]:
    """Score every row by a model that trained, from the features on, without it."""
    if not isinstance(settings.model, ModelKeys):
        raise W2VError(
            f"an audit is of a classifier's labels, and model={settings.model.name} has none"
        )
    right, scored, wrong, rows = 0, 0, [], 0
    for fold, (model, held) in enumerate(_fold_models(settings, inputs, keep), 1):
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


def train_twin(settings: Settings) -> tuple[Classifier, Examples]:
    """A run's model, trained again without a fifth of its rows; and those rows."""
    return next(_fold_models(settings, Inputs()))


def _fold_models(
    settings: Settings, inputs: Inputs, keep: Sequence[str] = ()
) -> Iterator[tuple[Classifier, Examples]]:
    read = training_examples(settings, inputs, keep)
    examples, dropped = read.complete("the data", read.are_tags)
    if dropped:
        log.warning(f"dropped {dropped}")
    examples = replace(examples, is_split=read.are_tags)  # so that all the folds agree on that
    settings = replace(settings, out=None).where("data", validation_path=None, test_path=None)
    if examples.texts.second:
        settings = settings.where("data", pair_column=settings.data.pair_column or PAIR_COLUMN)
    folds = _deal(examples, settings.data, settings.seed)
    for fold in range(FOLDS):
        held, others = (examples.where(rows.tolist()) for rows in (folds == fold, folds != fold))
        with _only_errors():
            model = start_run(settings, Inputs(others, models=inputs.models)).model
        yield model, held


def _deal(examples: Examples, data: DataSettings, seed: int) -> np.ndarray:
    tokens = tokenize(examples.texts.documents, Tokenizer.from_settings(data, punctuation=True))
    groups = number_groups(row_keys(tokens, len(examples.labels)), examples.groups)
    if groups.max() + 1 < 2 * FOLDS:
        raise W2VError(
            f"an audit needs {2 * FOLDS} different texts or groups, not {groups.max() + 1}"
        )
    return deal_folds(groups, label_ids(examples.labels, [], data.merge_labels)[0], FOLDS, seed)


@contextmanager
def _only_errors() -> Iterator[None]:
    """Each fold would say again what the run said."""
    ours = logging.getLogger("w2v_torch")
    level = ours.level
    ours.setLevel(logging.ERROR)
    try:
        yield
    finally:
        ours.setLevel(level)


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
