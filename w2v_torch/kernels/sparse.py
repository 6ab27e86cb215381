"""Passes over a CSR matrix that SciPy would make on one core, or with large temporaries."""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from w2v_torch.jit import kernel
from w2v_torch.kernels import simd
from w2v_torch.kernels.simd import CACHE_LINE, LANES, load, store, zeros
from w2v_torch.threads import map_ahead

Array = np.ndarray
_AHEAD = 8  # entries between asking memory for a row and using it


def multiply(matrix: Any, table: Array, threads: int) -> Array:
    """`matrix @ table`, for a float32 CSR matrix."""
    return _by_rows(matrix, table, np.empty((matrix.shape[0], 0), np.float32), threads)


def multiply_ratios(matrix: Any, left: Array, right: Array, threads: int) -> Array:
    """`(matrix / (left @ right.T)) @ right`, without forming the dense product in the middle."""
    return _by_rows(matrix, right, left, threads)


def _by_rows(matrix: Any, table: Array, left: Array, threads: int) -> Array:
    columns = table.shape[1]
    padded, result = simd.padded_zeros(len(table), columns), simd.padded_zeros(len(left), columns)
    padded[:, :columns], result[:, : left.shape[1]] = table, left
    arguments = (matrix.data, matrix.indices, matrix.indptr, padded.reshape(-1), result.reshape(-1))
    per_vector, divide = (0,) * (padded.shape[1] // LANES), bool(left.shape[1])
    parts = min(8 * threads, matrix.nnz // 20_000 + 1)
    cuts = matrix.indptr.searchsorted(np.arange(1, parts) * matrix.nnz // parts).tolist()
    spans = pairwise([0, *cuts, len(left)])
    list(map_ahead(lambda span: _multiply(*arguments, per_vector, divide, *span), spans, threads))
    return result[:, :columns]


@kernel
def _multiply(
    values: Array, columns: Array, offsets: Array, table: Array, result: Array,
    per_vector: Any, divide: bool, first: int, last: int,
) -> None:  # fmt: skip
    """With `divide`, each row of `result` starts as its row of the left factor."""
    row, stride = simd.whole_row(per_vector), len(per_vector) * LANES
    for i in range(first, last):
        total, left = zeros(row), load(result, row, i * stride)
        for at in range(offsets[i], offsets[i + 1]):
            for x in range(0, stride, CACHE_LINE):
                simd.prefetch(table, columns[min(at + _AHEAD, len(columns) - 1)] * stride, x)
            vector, value = load(table, row, columns[at] * stride), values[at]
            if divide:
                value /= simd.lane_sum(simd.add_all(zeros(0), left * vector))
            total = total + vector * value
        store(result, row, i * stride, total)


class ColumnSums(NamedTuple):
    """For each column, sums over its entries' absolute values."""

    rows: Array  # how many there are
    values: Array
    squares: Array
    overlaps: Array  # each times its row's sum, which bounds the column's curvature


def column_sums(matrix: Any) -> ColumnSums:
    sums = np.zeros((matrix.shape[1], len(ColumnSums._fields)))
    _column_sums(matrix.data, matrix.indices, matrix.indptr, sums)
    return ColumnSums(*sums.T)


@kernel
def _column_sums(values: Array, columns: Array, offsets: Array, sums: Array) -> None:
    for row in range(len(offsets) - 1):
        length = 0.0
        for at in range(offsets[row], offsets[row + 1]):
            length += abs(values[at])
        for at in range(offsets[row], offsets[row + 1]):
            value, column = abs(values[at]), columns[at]
            sums[column, 0] += 1
            sums[column, 1] += value
            sums[column, 2] += value * value
            sums[column, 3] += value * length
