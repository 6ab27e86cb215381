"""Collocations: pairs of words that stand together far more often than chance would have it."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from w2v_torch.text.ids import END

MIN_NPMI = 0.5
MIN_PAIR_COUNT = 5
MAX_PAIRS = 20_000_000  # counted at once; beyond that the rarest are forgotten


def _pair_keys(ids: np.ndarray) -> np.ndarray:
    """A number for each two neighbours, negative where one of them is `END`."""
    return ids[:-1].astype(np.int64) << 32 | ids[1:]


def find_phrases(
    blocks: Iterable[np.ndarray], types: Sequence[str], counts: np.ndarray, min_count: int
) -> tuple[tuple[str, str], ...]:
    """The pairs whose normalised pointwise mutual information is at least `MIN_NPMI`."""
    min_count = max(min_count, MIN_PAIR_COUNT)
    usable = np.append((counts >= min_count) & [any(map(str.isalnum, t)) for t in types], False)
    keys, together = np.empty(0, np.int64), np.empty(0, np.int64)
    for ids in blocks:
        new, times = np.unique(_pair_keys(np.where(usable[ids], ids, END)), return_counts=True)
        keys, together = np.append(keys, new[new >= 0]), np.append(together, times[new >= 0])
        order = keys.argsort(kind="stable")  # a merge of two sorted runs
        keys, together = keys[order], together[order]
        firsts = np.flatnonzero(np.diff(keys, prepend=-1))
        keys, together = keys[firsts], np.add.reduceat(together, firsts)
        if len(keys) > MAX_PAIRS:
            common = together > np.median(together)
            keys, together = keys[common], together[common]
    keys, joint = keys[together >= min_count], together[together >= min_count] / counts.sum()
    first, second, share = keys >> 32, keys & 0xFFFFFFFF, counts / counts.sum()
    chosen = np.log(joint / share[first] / share[second]) / -np.log(joint) >= MIN_NPMI
    pairs = zip(first[chosen], second[chosen], strict=True)
    return tuple(sorted((types[a], types[b]) for a, b in pairs))


class Phrases:
    """Joins the known pairs in ids from `index`, which gains the joined words."""

    def __init__(self, pairs: Iterable[tuple[str, str]], index: defaultdict[str, int]) -> None:
        known = [(a, b) for a, b in pairs if a in index and b in index]
        found = sorted((index[a] << 32 | index[b], index[f"{a}_{b}"]) for a, b in known)
        self.keys, self.joined = np.array(found, np.int64).reshape(-1, 2).T.copy()
        self.starts = np.zeros(len(index) + 1, bool)
        self.starts[self.keys >> 32] = True

    def join(self, ids: np.ndarray) -> np.ndarray:
        """Left to right, so that of two overlapping pairs the first wins."""
        at = np.flatnonzero(self.starts[ids[:-1]])
        keys = _pair_keys(ids)[at]
        which = self.keys.searchsorted(keys).clip(max=len(self.keys) - 1)
        at, which = at[self.keys[which] == keys], which[self.keys[which] == keys]
        run_start = np.maximum.accumulate(np.where(np.diff(at, prepend=-2) > 1, at, 0))
        wins = (at - run_start) % 2 == 0
        ids = ids.copy()
        ids[at[wins]] = self.joined[which[wins]]
        return np.delete(ids, at[wins] + 1)
