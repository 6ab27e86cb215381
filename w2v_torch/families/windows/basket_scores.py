"""Tell a test of baskets from a test of words, and score it."""

import logging
from dataclasses import replace
from typing import Any

from w2v_torch.config import DataSettings
from w2v_torch.errors import W2VError
from w2v_torch.evaluation.baskets import evaluate_baskets
from w2v_torch.families.baskets import read_baskets
from w2v_torch.inference.vectors import Vectors
from w2v_torch.reading.cells import is_list
from w2v_torch.reading.containers import as_list, as_table
from w2v_torch.reading.sources import Wanted, is_path, read_batches
from w2v_torch.reading.word_tests import read_word_test

log = logging.getLogger(__name__)


def holds_baskets(model: Vectors, source: Any, data: DataSettings) -> bool:
    """Ratings never are. Analogies look like baskets of four, so there the model's data decides."""
    if data.groups or _has_groups(model, source, data):
        return True
    trained = model.data_settings
    if not trained.has_baskets and trained.tokenizer == "words" and not _is_of_lists(source):
        return False
    if "output.weight" not in model.weights:
        return False
    try:
        test = read_word_test(source, data.encoding)
    except W2VError:
        return trained.has_baskets or _is_mostly_known(model, source, data)
    if test.ratings:  # unless they are the IDs of a third item
        return sum(f"{rating:.15g}" in model for rating in test.ratings) > 0.9 * len(test.ratings)
    return trained.has_baskets


def score_baskets(model: Vectors, source: Any, data: DataSettings, measure: str) -> dict[str, Any]:
    if measure != "cosine":
        raise W2VError(f"baskets are scored by the model's prediction, not by {measure}")
    figures = evaluate_baskets(model, _baskets(model, source, data))
    if not figures["rows"]:
        raise W2VError(
            "no basket has two distinct items; for one item of an order in each row, "
            "name the orders with group_column= or --group-column"
        )
    return figures


def _baskets(model: Vectors, source: Any, data: DataSettings) -> list[list[str]]:
    """In the form of the training data where the source has that, and else one a line."""
    trained = model.data_settings
    if not data.groups and _has_groups(model, source, data):
        data = replace(data, group_column=trained.groups)
    elif not data.groups and trained.groups and data.text_column == trained.text_column:
        data = replace(data, text_column=None, header=None, delimiter=None)
    if _is_of_lists(source):
        data = replace(data, lowercase=None, tokenizer="items")
    return read_baskets(source, replace(data, phrases=False), model.tokenizer)[0]


def _has_groups(model: Vectors, source: Any, data: DataSettings) -> bool:
    """Whether it is a table with the column that grouped the training rows."""
    column = model.data_settings.groups
    if not column or data.group_column == "none":
        return False
    if not is_path(source) and as_table(source) is None:
        return isinstance(source[0], dict) and column in source[0] if len(source) else False
    try:
        batch = next(read_batches(source, data, Wanted(others=[column], every_column=True)))
        return bool(batch.texts(column))
    except W2VError, StopIteration:
        return False


def _is_of_lists(source: Any) -> bool:
    if is_path(source) or as_table(source) is not None:
        return False
    return all(map(is_list, as_list(source)[:1]))


def _is_mostly_known(model: Vectors, source: Any, data: DataSettings) -> bool:
    """A faulty file of ratings is not, since a third of it is numbers."""
    items = [item for basket in _baskets(model, source, data) for item in basket]
    return sum(item in model for item in items) > 0.75 * len(items)
