"""Sparse rows times a table of weights. SciPy takes 50 microseconds to begin, and holds the GIL."""

from typing import Any

import numpy as np

from w2v_torch.jit import jit

Array = np.ndarray


def multiply(weight: Any, values: Array, columns: Array, offsets: Array) -> tuple[Array, Array]:
    """The CSR rows times a NumPy array or a SciPy CSR array, and the rows' lengths."""
    rows = (values, columns, offsets.astype(np.int64, copy=False))
    if isinstance(weight, np.ndarray):
        products = _by_dense(weight, *rows)
    else:
        products = _by_sparse(weight.data, weight.indices, weight.indptr, weight.shape[1], *rows)
    return products, offsets[1:] - offsets[:-1]


@jit
def _by_dense(weight: Array, values: Array, columns: Array, offsets: Array) -> Array:
    products = np.zeros((len(offsets) - 1, weight.shape[1]), weight.dtype)
    for row, total in enumerate(products):
        for at in range(np.uint64(offsets[row]), np.uint64(offsets[row + 1])):
            value, column = values[at], np.uint32(columns[at])
            for x in range(len(total)):
                total[x] += value * weight[column, x]
    return products


@jit
def _by_sparse(
    weights: Array, labels: Array, starts: Array, classes: int,
    values: Array, columns: Array, offsets: Array,
) -> Array:  # fmt: skip
    products = np.zeros((len(offsets) - 1, classes), np.float32)
    for row, total in enumerate(products):
        for at in range(np.uint64(offsets[row]), np.uint64(offsets[row + 1])):
            value, column = values[at], np.uint32(columns[at])
            for pair in range(np.uint64(starts[column]), np.uint64(starts[column + 1])):
                total[np.uint32(labels[pair])] += value * weights[pair]
    return products
