"""Sparse rows times a table of weights. SciPy takes 50 microseconds to begin, and holds the GIL."""

from typing import Any

import numpy as np

from w2v_torch.jit import kernel

Array = np.ndarray
_FEW_LABELS = 8  # under this, a row of the table is too short for a vector


def as_table(weight: Any) -> tuple[Array, Array | None, Array | None]:
    """A NumPy array or a SciPy CSR array, as the `weights`, `labels` and `starts` of `fill`."""
    if isinstance(weight, np.ndarray):
        return weight.reshape(-1), None, None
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
        total = products[row]
        entries = range(np.uint64(offsets[row]), np.uint64(offsets[row + 1]))
        for label in range(width):
            total[label] = 0
        if starts is not None:
            for at in entries:
                value, column = values[at], np.uint32(columns[at])
                for pair in range(np.uint64(starts[column]), np.uint64(starts[column + 1])):
                    total[np.uint32(labels[pair])] += value * weights[pair]
        elif width < _FEW_LABELS:
            for label in range(width):
                score = total[label]
                for at in entries:
                    score += values[at] * weights[np.uint32(columns[at]) * width + label]
                total[label] = score
        else:
            for at in entries:
                value, start = values[at], np.uint32(columns[at]) * width
                for label in range(width):
                    total[label] += value * weights[start + label]
