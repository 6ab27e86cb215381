"""SGD, Adagrad and Adam, as torch defines them, on the rows that a sparse gradient names."""

import math
from typing import NamedTuple

import numpy as np

from w2v_torch.jit import inline, kernel
from w2v_torch.kernels import simd

Array = np.ndarray
_AHEAD = 12  # entries between asking memory for a row and using it


class Gradient(NamedTuple):
    rows: Array
    values: Array  # (entries, dim)
    scales: Array  # for each row of the table
    scale: np.float32  # for all of them


@inline
def _ask_ahead(gradient: Gradient, entry: int, array: Array) -> None:
    """For the start of a coming entry's row in an array that has one for each of the table's."""
    row = gradient.rows[np.uint64(min(entry + _AHEAD, len(gradient.rows) - 1))]
    simd.prefetch_shared(array, row * (array.strides[0] // array.itemsize), 0)


def summed(gradient: Gradient, table: Array, decay: float, decay_shares: Array) -> Gradient:
    """With one entry for each row, and the weight decay added for each time that it was used."""
    rows, sums = np.empty_like(gradient.rows), np.zeros_like(gradient.values)
    uses, places = np.zeros(len(rows), np.float32), np.empty(len(table), np.uint32)
    size = _add_up(gradient, rows, sums, uses, places)
    result = gradient._replace(rows=rows[:size], values=sums[:size])
    if decay:
        _add_decay(result, table, uses[:size] * np.float32(decay), decay_shares)
    return result


@kernel
def _add_up(gradient: Gradient, rows: Array, sums: Array, uses: Array, places: Array) -> int:
    """`places` needs no clearing. No step branches, since a repeat cannot be predicted."""
    for entry in range(len(rows) - 1, -1, -1):  # so that each row's first entry is what stays
        places[np.uint64(gradient.rows[entry])] = entry
    size = 0
    for entry, row in enumerate(gradient.rows):
        is_first = places[np.uint64(row)] == entry
        at = np.uint32(size) if is_first else places[np.uint64(row)]
        places[np.uint64(row)], rows[at], size = at, row, size + is_first
        uses[at] += 1
        for x in range(np.uint64(sums.shape[1])):
            sums[at, x] += gradient.values[np.uint64(entry), x]
    return size


@kernel
def _add_decay(gradient: Gradient, table: Array, decays: Array, decay_shares: Array) -> None:
    for entry, row in enumerate(gradient.rows):
        _ask_ahead(gradient, entry, table)
        decay, weights, values = (
            decays[entry] * decay_shares[row],
            table[row],
            gradient.values[entry],
        )
        for x in range(len(values)):
            values[x] += decay * weights[x]


@kernel
def shrink(table: Array, gradient: Gradient, share: float) -> None:
    """AdamW's decay, which spares a frozen row."""
    for row in gradient.rows:
        kept = np.float32(1 - share * (gradient.scales[row] > 0))
        for x in range(table.shape[1]):
            table[row, x] *= kept


@kernel
def sgd(table: Array, gradient: Gradient, lr: float) -> None:
    for entry, row in enumerate(gradient.rows):
        rate = np.float32(lr) * gradient.scales[row] * gradient.scale
        weights, values = table[row], gradient.values[entry]
        for x in range(len(values)):
            weights[x] -= rate * values[x]


@kernel
def adagrad(table: Array, gradient: Gradient, lr: float, squares: Array, eps: float) -> None:
    rate, floor = np.float32(lr), np.float32(eps)
    for entry, row in enumerate(gradient.rows):
        _ask_ahead(gradient, entry, table)
        _ask_ahead(gradient, entry, squares)
        scale = gradient.scales[row] * gradient.scale
        weights, square, values = table[row], squares[row], gradient.values[entry]
        for x in range(len(values)):
            slope = scale * values[x]
            square[x] += slope * slope
            weights[x] -= rate * slope / (np.sqrt(square[x]) + floor)


@kernel
def adam(
    table: Array, gradient: Gradient, lr: float,
    means: Array, squares: Array, betas: tuple[float, float], eps: float, step: int,
) -> None:  # fmt: skip
    rate = np.float32(lr * math.sqrt(1 - betas[1] ** step) / (1 - betas[0] ** step))
    of_mean, of_square, floor = np.float32(1 - betas[0]), np.float32(1 - betas[1]), np.float32(eps)
    for entry, row in enumerate(gradient.rows):
        _ask_ahead(gradient, entry, table)
        _ask_ahead(gradient, entry, means)
        _ask_ahead(gradient, entry, squares)
        scale = gradient.scales[row] * gradient.scale
        weights, mean, square, values = table[row], means[row], squares[row], gradient.values[entry]
        for x in range(len(values)):
            slope = scale * values[x]
            mean[x] += of_mean * (slope - mean[x])
            square[x] += of_square * (slope * slope - square[x])
            weights[x] -= rate * mean[x] / (np.sqrt(square[x]) + floor)
