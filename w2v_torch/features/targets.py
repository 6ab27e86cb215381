"""Each row's labels as numbers."""

from itertools import chain
from typing import Any

import numpy as np
lazy from scipy.sparse import csr_array

from w2v_torch.errors import W2VError
from w2v_torch.reading.columns import listed
from w2v_torch.reading.label_sets import number_labels
from w2v_torch.reading.labels import Labels
from w2v_torch.text.ragged import Ragged


def label_ids(rows: list[Labels], names: list[str], merge: bool) -> tuple[Ragged, list[str]]:
    """Each row's labels as indices into `names`, which is extended with any that are new."""
    distinct = set(rows)
    places, names = number_labels(chain.from_iterable(distinct), names, merge)
    ids = {row: list(dict.fromkeys(map(places.__getitem__, row))) for row in distinct}
    lists = [ids[row] for row in rows]
    flat = np.fromiter(chain.from_iterable(lists), np.int32)
    return Ragged.from_lengths(np.fromiter(map(len, lists), int, len(lists)), flat), names


def require_known_labels(labels: Ragged, names: list[str], known: int) -> None:
    """The first `known` of the `names` were trained."""
    if len(labels.values) and labels.values.min() >= known:
        raise W2VError(
            f"none of these labels was trained: the rows have {listed(names[known:], 8)}, "
            f"and the model knows {listed(names[:known], 8)}"
        )


def shares_of(labels: Ragged, classes: int) -> Any:
    """A sparse (rows, classes) array in which each row's labels share a total of one."""
    shares = (1 / labels.lengths.clip(min=1)).repeat(labels.lengths)
    return csr_array((shares, labels.values, labels.offsets), (len(labels.lengths), classes))
