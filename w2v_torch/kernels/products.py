"""Sparse rows times a table of weights. SciPy takes 50 microseconds to begin, and holds the GIL."""

from typing import Any

import numpy as np

from w2v_torch.jit import inline, jit, kernel
from w2v_torch.kernels import simd

Array = np.ndarray
_FEW_LABELS = 8  # under this, a row of the table is too short for a vector
_AHEAD = 8  # entries between asking memory for a row and using it


def with_full_rows(weight: Any, least: float) -> Any:
    """The same table, in which a sparse row with at `least` so many labels has them all, in order.

    Such a row is taken a vector at a time, and the others a weight at a time.
    """
    if isinstance(weight, np.ndarray):
        return weight
    sizes, width = np.diff(weight.indptr), weight.shape[1]
    sizes[sizes >= least] = width
    starts = np.append(0, sizes).cumsum(dtype=np.int32 if sizes.sum() < 2**31 else np.int64)
    parts = _filled_in(weight.data, weight.indices, weight.indptr, starts, width)
    return type(weight)((*parts, starts), weight.shape)


@jit
def _filled_in(
    weights: Array, labels: Array, starts: Array, new_starts: Array, width: int
) -> tuple[Array, Array]:
    new_weights = np.zeros(new_starts[-1], weights.dtype)
    new_labels = np.empty(new_starts[-1], labels.dtype)
    for row in range(len(starts) - 1):
        first, size = new_starts[row], new_starts[row + 1] - new_starts[row]
        for at in range(size):
            new_labels[first + at] = at
        for pair in range(starts[row], starts[row + 1]):
            at = first + (labels[pair] if size == width else pair - starts[row])
            new_weights[at], new_labels[at] = weights[pair], labels[pair]
    return new_weights, new_labels


def as_table(weight: Any) -> tuple[Array, Array | None, Array | None]:
    """A NumPy array or a SciPy CSR array, as the `weights`, `labels` and `starts` of `fill`."""
    if isinstance(weight, np.ndarray):
        return weight.reshape(-1), None, None
    weight = weight if weight.has_sorted_indices else weight.sorted_indices()
    return weight.data, weight.indices, weight.indptr


def multiply(weight: Any, rows: Any) -> Array:
    """`rows @ weight`, for CSR rows."""
    products = np.empty((rows.shape[0], weight.shape[1]), weight.dtype)
    offsets = rows.indptr.astype(np.int64, copy=False)
    fill(products, *as_table(weight), rows.data, rows.indices, offsets)
    return products


@kernel
def fill(
    products: Array, weights: Array, labels: Any, starts: Any,
    values: Array, columns: Array, offsets: Array,
) -> None:  # fmt: skip
    width = np.uint64(products.shape[1])
    for row in range(len(products)):
        total, first, end = products[row], np.uint64(offsets[row]), np.uint64(offsets[row + 1])
        entries = range(first, end)
        for label in range(width):
            total[label] = 0
        if starts is not None:
            add_sparse_rows(total, weights, labels, starts, values[first:end], columns[first:end])
        elif width < _FEW_LABELS:
            for label in range(width):
                score = total[label]
                for at in entries:
                    score += values[at] * weights[np.uint32(columns[at]) * width + label]
                total[label] = score
        else:
            for at in entries:
                _add_row(total, weights, np.uint32(columns[at]) * width, values[at])


@inline
def _add_row(total: Array, weights: Array, start: Any, value: Any) -> None:
    for label in range(np.uint64(len(total))):
        total[label] += value * weights[start + label]


@inline
def add_sparse_rows(
    total: Array, weights: Array, labels: Array, starts: Array, values: Array, rows: Array
) -> None:
    last = len(rows) - 1
    for at, value in enumerate(values):
        simd.prefetch_shared(starts, rows[np.uint64(min(at + 2 * _AHEAD, last))], 0)
        coming = starts[np.uint32(rows[np.uint64(min(at + _AHEAD, last))])]
        simd.prefetch_shared(weights, coming, 0)
        simd.prefetch_shared(labels, coming, 0)
        row = np.uint32(rows[np.uint64(at)])
        first, end = np.uint64(starts[row]), np.uint64(starts[row + 1])
        if end - first == len(total):
            _add_row(total, weights, first, value)
            continue
        for pair in range(first, end):
            total[np.uint32(labels[pair])] += value * weights[pair]
