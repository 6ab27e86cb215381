"""Which rows are held out. Rows with the same text, or of the same group, stay together."""

from typing import Any

import numpy as np

from w2v_torch.text.ragged import Ragged
from w2v_torch.text.tokens import Tokens

VALIDATION_SHARE, MIN_VALIDATION, MAX_VALIDATION = 0.1, 5, 5_000


def row_keys(tokens: Tokens, rows: int) -> np.ndarray:
    """The same for rows with the same text, or with the same two in either order."""
    return np.asarray(tokens.text_keys().reshape(-1, rows).sum(axis=0))


def number_groups(keys: np.ndarray, groups: list[Any] | None = None) -> np.ndarray:
    """Each row's group: the one that is given, or else that of all the rows with its key.

    Texts that stand in several given groups leave them, and form one of their own. To join those
    groups instead would let a "thank you" chain nearly all of them together.
    """
    _, first, numbers = np.unique(keys, return_index=True, return_inverse=True)
    numbers = first.argsort().argsort()[numbers]
    if groups is None:
        return np.asarray(numbers)
    rows = np.flatnonzero([bool(group) for group in groups])
    given = np.unique([groups[at] for at in rows], return_inverse=True)[1] + len(first)
    of_text = np.arange(len(first))
    of_text[numbers[rows]] = given
    of_text[numbers[rows][of_text[numbers[rows]] != given]] = -1
    return np.unique(of_text[numbers], return_inverse=True)[1]


def hold_out(groups: np.ndarray, seed: int, most: int = MAX_VALIDATION) -> np.ndarray:
    """Whole groups, drawn until they have a tenth of the rows. One that is larger always trains."""
    sizes = np.bincount(groups)
    wanted = round(len(groups) * min(VALIDATION_SHARE, min(most, MAX_VALIDATION) / len(groups)))
    order = np.random.default_rng(seed).permutation(len(sizes)).argsort()
    order = order[sizes[order] <= 2 * wanted]
    before = sizes[order].cumsum() - sizes[order]
    held = np.isin(groups, order[before < wanted])
    return np.asarray(held & (held.sum() >= MIN_VALIDATION))


def deal_folds(groups: np.ndarray, labels: Ragged, folds: int, seed: int) -> np.ndarray:
    """Each row's fold. A label's groups are dealt round in turn, so each fold has its share."""
    first_rows = np.unique(groups, return_index=True)[1]
    first_labels = np.append(labels.values, -1)[labels.offsets[:-1]]
    first_labels[labels.lengths == 0] = -1
    shuffled = np.random.default_rng(seed).permutation(len(first_rows))
    order = np.lexsort((shuffled, first_labels[first_rows]))
    return np.asarray(order.argsort()[groups] % folds)
