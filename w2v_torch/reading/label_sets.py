"""Which labels a classifier has, and each row's labels as numbers."""

import logging
from collections import Counter
from itertools import chain
from typing import Any

import numpy as np

from w2v_torch.config import DataSettings
from w2v_torch.errors import W2VError
from w2v_torch.reading.labelled import Examples
from w2v_torch.text.ragged import Ragged

log = logging.getLogger(__name__)

MAX_LABELS = 20_000


def _plain(label: str) -> str:
    return " ".join(label.split()).casefold()


def choose_labels(examples: Examples, rows_read: int, data: DataSettings) -> list[str]:
    """The labels in order. Of those that differ only in case or spaces, the commonest stays."""
    counts = Counter(chain.from_iterable(examples.labels))
    names = sorted(counts)
    if data.merge_labels:
        usual = {_plain(name): name for name in sorted(names, key=counts.__getitem__)}
        if others := [name for name in names if usual[_plain(name)] != name]:
            log.warning(
                f"read {others[0]!r} as {usual[_plain(others[0])]!r} (spellings merged: "
                f"{len(others):,}); data.merge_labels=false keeps them apart"
            )
        names = sorted(usual.values())
    if not names:
        raise W2VError(f"none of the {rows_read:,} rows has both a text and a label")
    if len(names) == 1:
        raise W2VError(f"every row has the label {names[0][:60]!r}; a classifier needs two or more")
    if not data.label_separator and max(map(len, examples.labels)) == 1:
        _check_for_lists(names)
    if len(names) > MAX_LABELS:
        raise W2VError(
            f"{len(names):,} labels are over the limit of {MAX_LABELS:,}; check the label column"
        )
    if 2 * len(names) > (rows := len(examples.labels)) > 40:
        log.warning(f"there are {len(names):,} labels for {rows:,} rows; is it the right column?")
    if all(isinstance(examples.values.get(name), int | float) for name in names):
        names.sort(key=examples.values.__getitem__)
    return names


def _check_for_lists(names: list[str]) -> None:
    """Labels that are many combinations of far fewer parts are probably lists of tags."""
    for separator in ",;| ":
        parts = {part.strip() for name in names for part in name.split(separator)}
        are_two_part_names = separator == " " and len({name.count(" ") for name in names}) == 1
        if 2 * len(parts) < len(names) and not are_two_part_names:
            example = next(name for name in names if separator in name)
            raise W2VError(
                f"labels such as {example[:60]!r} look like lists of tags; set "
                f"data.label_separator={separator!r} to split them, or =none to keep them whole"
            )


def label_ids(
    rows: list[tuple[str, ...]], names: list[str], merge: bool
) -> tuple[Ragged, list[str]]:
    """Each row's labels as indices into `names`, which is extended with any that are new."""
    index = {name: at for at, name in enumerate(names)}
    key = _plain if merge else str
    by_key, names = {key(name): at for name, at in index.items()}, list(names)
    for label in sorted(set(chain.from_iterable(rows)).difference(names)):
        index[label] = by_key.setdefault(key(label), len(names))
        names += [label] * (index[label] == len(names))
    ids = {row: list(dict.fromkeys(map(index.__getitem__, row))) for row in set(rows)}
    lists = [ids[row] for row in rows]
    flat = np.fromiter(chain.from_iterable(lists), np.int32)
    return Ragged.from_lengths(np.fromiter(map(len, lists), int, len(lists)), flat), names


def shares_of(labels: Ragged, classes: int) -> Any:
    """A sparse (rows, classes) array in which each row's labels share a total of one."""
    from scipy.sparse import csr_array

    shares = (1 / labels.lengths).repeat(labels.lengths)
    return csr_array((shares, labels.values, labels.offsets), (len(labels.lengths), classes))
