"""Pairs of sentences with a rating, as in STS-B, and how they are told from a test of words."""

import logging
import math
from collections.abc import Container
from dataclasses import replace
from typing import Any

from w2v_torch.config import DataSettings
from w2v_torch.errors import W2VError
from w2v_torch.reading.columns import listed, matches
from w2v_torch.reading.containers import as_table
from w2v_torch.reading.sources import Wanted, is_path, read_batches
from w2v_torch.reading.word_tests import WordTest, read_word_test

log = logging.getLogger(__name__)

COLUMN_OPTIONS = ("text_column", "pair_column", "label_column", "header", "delimiter")
_PAIR_NAMES = {
    "text": "text_b", "sentence1": "sentence2", "sentence_1": "sentence_2",
    "sentence_a": "sentence_b",
}  # fmt: skip
_RATING_NAMES = ("score", "similarity", "similarity_score", "relatedness_score", "rating", "label")
_NAME_THEM = (
    "name the columns with --text-column, --pair-column and, for the rating, --label-column"
)


class RatedPairs(WordTest):
    """Its rows are sentences."""


def read_test(source: Any, data: DataSettings, words: Container[str]) -> WordTest:
    """Rated sentences, or else rated words or analogies. `words` may hold spaces, as items do."""
    names = _names(source, data)
    first = data.text_column or _first_of(names, list(_PAIR_NAMES))
    second = data.pair_column or _first_of(names, list(_PAIR_NAMES.values()))
    rating = data.label_column or _first_of(names, _RATING_NAMES)
    if first and second and rating:
        if data.delimiter and data.header is not False:
            raise W2VError("--delimiter does not apply without --header false")
        columns = replace(data, text_column=first, pair_column=second, label_column=rating)
        return _read_columns(source, columns)
    if (first and second) or any(getattr(data, name) is not None for name in COLUMN_OPTIONS):
        found = f"; the columns found are {listed(names)}" if len(names) > 1 else ""
        raise W2VError(f"for rated pairs of sentences, {_NAME_THEM}{found}")
    test = read_word_test(source, data.encoding)
    sentences = [
        cell for row in test.rows for cell in row if cell.count(" ") > 1 and cell not in words
    ]
    if test.ratings and len(sentences) > len(test.rows):
        return RatedPairs(test.rows, test.ratings)
    return test


def _first_of(names: list[str], candidates: Any) -> str | None:
    return next((one for one in candidates if matches(names, one)), None)


def _names(source: Any, data: DataSettings) -> list[str]:
    """Of a table that has a column of first sentences. A pipe cannot be looked at twice."""
    if not is_path(source):
        table = as_table(source)
        return [] if table is None else table.names
    if str(source) == "-":
        return []
    for first in [data.text_column] if data.text_column else _PAIR_NAMES:
        asked = replace(data, text_column=first, pair_column=None)
        try:
            batch = next(read_batches(source, asked, Wanted(every_column=True)), None)
        except W2VError:  # it has no such column; the reader that follows reports any other fault
            continue
        if batch is not None and len(batch.names) > 1:
            return batch.names
    return []


def _read_columns(source: Any, data: DataSettings) -> RatedPairs:
    where = source if is_path(source) else "the test"
    pairs, rows = RatedPairs([], []), 0
    for batch in read_batches(source, data, Wanted(others=[data.labels])):
        columns = (map(str, batch.texts(name)) for name in [*data.text_columns, data.labels])
        for first, second, rating in zip(*columns, strict=True):
            rows += 1
            if first.strip() and second.strip() and rating.strip():
                pairs.rows.append((first, second))
                pairs.ratings.append(_number(rating, f"{where}, row {rows:,}"))
    if not pairs.rows:
        raise W2VError(f"{where} has no row with two sentences and a rating")
    if lacking := rows - len(pairs.rows):
        log.warning(f"{where}: passed over {lacking:,} rows that lack a sentence or a rating")
    return pairs


def _number(cell: str, where: str) -> float:
    try:
        rating = float(cell.replace(",", "."))
    except ValueError:
        rating = math.nan
    if not math.isfinite(rating):
        raise W2VError(f"{where}: the rating {cell[:40]!r} is not a number")
    return rating
