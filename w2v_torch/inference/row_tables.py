"""Sums and products of a matrix's rows, read where they lie, whether it is dense or quantised.

Positions in the innermost loops are unsigned, which spares Numba's test for a negative index.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy import uint64

from w2v_torch.jit import inline, jit, kernel
from w2v_torch.kernels import simd
from w2v_torch.kernels.simd import CACHE_LINE, LANES
from w2v_torch.storage.quantised import CENTROIDS, Matrix, Quantised

_AHEAD = 32  # rows that are on their way from memory while one is added


class RowTable(NamedTuple):
    """One type for both kinds of matrix, so that each loop is compiled once."""

    values: np.ndarray  # flat: the rows, or the centroids
    codes: np.ndarray
    norm_codes: np.ndarray
    norms: np.ndarray
    width: int  # of a quantised part; 0 if the matrix is dense
    dim: int

    @classmethod
    def of(cls, matrix: Matrix) -> RowTable:
        dim = matrix.shape[1]
        if isinstance(matrix, Quantised):
            norms = (matrix.norm_codes, matrix.norms)
            return cls(matrix.centroids, matrix.codes, *norms, matrix.width, dim)
        no_norms = (np.empty(0, np.uint8), np.empty(0, np.float32))
        values = np.asarray(matrix, np.float32).reshape(-1)
        return cls(values, np.empty((len(matrix), 0), np.uint8), *no_norms, 0, dim)

    def dense(self) -> np.ndarray:
        """A copy of every row."""
        return np.asarray(_decode(self))

    def products(self, rows: Any, vector: np.ndarray) -> np.ndarray:
        """`matrix[rows] @ vector`, without a copy of the rows."""
        checked_rows = np.arange(len(self.codes), dtype=np.int32)[rows]
        return np.asarray(_products(self, checked_rows, vector.astype(np.float32)))


@inline
def _add_dense(table: RowTable, row: int, total: np.ndarray) -> None:
    start, whole = row * table.dim, table.dim - table.dim % LANES
    for x in range(0, whole, LANES):
        simd.add_to(total, 0, x, simd.load(table.values, start, x))
    for x in range(whole, table.dim):
        total[uint64(x)] += table.values[uint64(start + x)]


@inline
def _add_part(
    table: RowTable, row: int, part: int, first: int, width: int, norm: Any, total: np.ndarray
) -> None:
    """`first` is the part's first column."""
    start = first * CENTROIDS + table.codes[uint64(row), uint64(part)] * width
    for x in range(width):
        total[uint64(first + x)] += norm * table.values[uint64(start + x)]


@inline
def _add_quantised(table: RowTable, row: int, width: int, total: np.ndarray) -> None:
    norm = table.norms[table.norm_codes[row]] if len(table.norms) else np.float32(1)
    last = table.codes.shape[1] - 1
    for part in range(last):
        _add_part(table, row, part, part * width, width, norm, total)
    _add_part(table, row, last, last * width, table.dim - last * width, norm, total)


@inline
def _add_row(table: RowTable, row: int, total: np.ndarray) -> None:
    if table.width == 0:
        _add_dense(table, row, total)
    elif table.width == 2:  # fastText's default; as a constant, it unrolls the innermost loop
        _add_quantised(table, row, 2, total)
    else:
        _add_quantised(table, row, table.width, total)


@inline
def _prefetch(table: RowTable, row: int) -> None:
    if table.width == 0:
        for x in range(0, table.dim, CACHE_LINE):
            simd.prefetch_shared(table.values, row * table.dim, x)
        simd.prefetch_shared(table.values, row * table.dim, table.dim - 1)  # rows straddle lines


@kernel
def mean_of_rows(table: RowTable, rows: np.ndarray, mean: np.ndarray) -> None:
    for x in range(table.dim):
        mean[x] = 0
    for at in range(min(_AHEAD, len(rows))):
        _prefetch(table, rows[at])
    for at in range(len(rows)):
        if at + _AHEAD < len(rows):
            _prefetch(table, rows[at + _AHEAD])
        _add_row(table, np.int64(rows[at]), mean)
    for x in range(table.dim):
        mean[x] /= np.float32(len(rows))


@inline
def _dot(values: np.ndarray, start: int, vector: np.ndarray) -> Any:
    whole, sums = len(vector) - len(vector) % LANES, simd.zeros(0)
    for x in range(0, whole, LANES):
        sums = sums + simd.load(values, start, x) * simd.load(vector, 0, x)
    total = simd.lane_sum(sums)
    for x in range(whole, len(vector)):
        total += values[uint64(start + x)] * vector[uint64(x)]
    return total


@inline
def row_product(table: RowTable, row: int, vector: np.ndarray, spare: np.ndarray) -> Any:
    """`matrix[row] @ vector`. A quantised row is decoded into `spare`."""
    if table.width == 0:
        return _dot(table.values, row * table.dim, vector)
    for x in range(table.dim):
        spare[x] = 0
    _add_row(table, row, spare)
    return _dot(spare, 0, vector)


@jit
def _products(table: RowTable, rows: np.ndarray, vector: np.ndarray) -> np.ndarray:
    products, spare = np.empty(len(rows), np.float32), np.empty(table.dim, np.float32)
    for at, row in enumerate(rows):
        products[at] = row_product(table, np.int64(row), vector, spare)
    return products


@jit
def _decode(table: RowTable) -> np.ndarray:
    matrix = np.zeros((len(table.codes), table.dim), np.float32)
    for row in range(len(matrix)):
        _add_row(table, row, matrix[row])
    return matrix
