"""Lists of lists as two flat arrays: list i is `values[offsets[i] : offsets[i + 1]]`."""

from typing import NamedTuple

import numpy as np

from w2v_torch.jit import jit


class Ragged(NamedTuple):
    offsets: np.ndarray  # int64
    values: np.ndarray  # int32

    @classmethod
    def from_lengths(cls, lengths: np.ndarray, values: np.ndarray) -> Ragged:
        offsets = np.zeros(len(lengths) + 1, np.int64)
        np.cumsum(lengths, out=offsets[1:])
        return cls(offsets, values.astype(np.int32, copy=False))

    @property
    def lengths(self) -> np.ndarray:
        return self.offsets[1:] - self.offsets[:-1]

    def keep(self, mask: np.ndarray) -> Ragged:
        """The same lists with only the values that `mask` marks."""
        return Ragged(np.flatnonzero(mask).searchsorted(self.offsets), self.values[mask])

    def extended(self, more: Ragged) -> Ragged:
        offsets = np.append(self.offsets, more.offsets[1:] + len(self.values))
        return Ragged(offsets, np.append(self.values, more.values))

    def concatenate(self, lists: np.ndarray) -> np.ndarray:
        """The values of the chosen lists, one after another."""
        return np.asarray(_concatenate(self.offsets, self.values, lists))

    def means(self, table: np.ndarray) -> np.ndarray:
        """The mean of the table's rows that each list names. A value of -1 counts as zeros."""
        return np.asarray(_means(self.offsets, self.values, table))


@jit
def _means(offsets: np.ndarray, values: np.ndarray, table: np.ndarray) -> np.ndarray:
    means = np.zeros((len(offsets) - 1, table.shape[1]), np.float32)
    for i, mean in enumerate(means):
        for row in values[offsets[i] : offsets[i + 1]]:
            if row >= 0:
                for x in range(len(mean)):
                    mean[x] += table[row, x]
        mean /= np.float32(max(offsets[i + 1] - offsets[i], 1))
    return means


@jit
def _concatenate(offsets: np.ndarray, values: np.ndarray, lists: np.ndarray) -> np.ndarray:
    size = 0
    for i in lists:
        size += offsets[i + 1] - offsets[i]
    joined, size = np.empty(size, values.dtype), 0
    for i in lists:
        for at in range(offsets[i], offsets[i + 1]):
            joined[size] = values[at]
            size += 1
    return joined
