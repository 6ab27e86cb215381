"""Train a classifier again, from its features on, without each fifth of its rows."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from w2v_torch.config import DataSettings, Settings
from w2v_torch.config.settings import Inputs
from w2v_torch.errors import W2VError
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


def fold_models(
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
            f"cross-validation needs {2 * FOLDS} different texts or groups, not {groups.max() + 1}"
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
