"""SGD on a linear classifier of sparse rows, fused into one pass, for the CPU.

The table of weights is dense or sparse, and the loss is the softmax's or a squared hinge.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from w2v_torch.jit import inline, kernel
from w2v_torch.kernels import simd
from w2v_torch.kernels.products import add_sparse_rows
from w2v_torch.kernels.simd import CACHE_LINE, LANES, load, store, zeros

Array = np.ndarray
_BLOCK = 4  # vectors of scores held in registers at a time
HEAVY = 1.001  # a row's weight; the shares of a plain row can add up to a little over 1
LEAST_PUSH = 1e-20  # which keeps 0 / 0 out of a heavy row's step
HINGE_SCALE = 0.1  # which makes the softmax's rates and penalties suit the hinge too


class Rows(NamedTuple):
    """In CSR's layout."""

    values: Array
    columns: Array
    offsets: Array


class Objective(NamedTuple):
    label_offsets: Array  # row r has `labels[label_offsets[r] : label_offsets[r + 1]]`
    labels: Array
    class_weight: Array
    row_weights: Array
    margin: np.float32
    is_hinge: bool


class Weights(NamedTuple):
    values: Array  # a table from `padded_zeros`; or with `starts`, as in `SparseRegression`
    bias: Array
    scales: Array  # (features, 2): of a feature's step, and of the L2 strength that it carries
    bias_scale: np.float32
    starts: Any = None
    labels: Any = None


def train_rows(
    weights: Weights, rows: Rows, objective: Objective, chosen: Array, lr: float
) -> float:
    """Step through the `chosen` rows, and return the summed loss."""
    errors, shares = simd.padded_zeros(2, len(weights.bias))
    flat = weights._replace(values=weights.values.reshape(-1))
    arguments = (flat, rows, objective, chosen, np.float32(lr), errors, shares)
    if weights.starts is not None:
        return float(_train_sparse(*arguments))
    vectors = max(n for n in range(1, _BLOCK + 1) if len(errors) % (n * LANES) == 0)
    return float(_train_dense(*arguments, (0,) * vectors))


@kernel
def _train_dense(
    weights: Weights, rows: Rows, objective: Objective, chosen: Array, lr: float,
    errors: Array, shares: Array, per_vector: Any,
) -> float:  # fmt: skip
    table, scales, (values, columns, offsets) = weights.values, weights.scales, rows
    stride, block, loss = len(errors), simd.whole_row(per_vector), 0.0
    for row in chosen:
        first, last = np.uint64(offsets[row]), np.uint64(offsets[row + 1])
        for at in range(first, last):
            for x in range(0, min(stride, 8 * CACHE_LINE), CACHE_LINE):
                simd.prefetch(table, columns[at] * stride, x)
        for x in range(0, stride, len(block) * LANES):
            scores = zeros(block)
            for at in range(first, last):
                scores = scores + load(table, block, columns[at] * stride + x) * values[at]
            store(errors, block, x, scores)
        loss += _scores_to_errors(weights, objective, row, lr, errors, shares)
        for at in range(first, last):
            column = np.uint64(columns[at])
            step, shrink = scales[column, 0] * values[at], scales[column, 1] * lr
            for x in range(0, stride, len(block) * LANES):
                place = columns[at] * stride + x
                simd.blend(table, block, place, shrink, load(errors, block, x), step)
    return loss


@kernel
def _train_sparse(
    weights: Weights, rows: Rows, objective: Objective, chosen: Array, lr: float,
    errors: Array, shares: Array,
) -> float:  # fmt: skip
    table, scales, starts, labels = weights.values, weights.scales, weights.starts, weights.labels
    (values, columns, offsets), loss = rows, 0.0
    for row in chosen:
        first, last = np.uint64(offsets[row]), np.uint64(offsets[row + 1])
        for at in range(first, last):
            simd.prefetch_shared(scales, 2 * columns[at], 0)
        errors[:] = 0
        scores = errors[: len(weights.bias)]
        add_sparse_rows(scores, table, labels, starts, values[first:last], columns[first:last])
        loss += _scores_to_errors(weights, objective, row, lr, errors, shares)
        for at in range(first, last):
            column = np.uint32(columns[at])
            step, shrink = scales[column, 0] * values[at], scales[column, 1] * lr
            start, end = np.uint64(starts[column]), np.uint64(starts[column + 1])
            if end - start == len(scores):
                for y in range(end - start):
                    table[start + y] += errors[y] * step - table[start + y] * shrink
                continue
            for pair in range(start, end):
                table[pair] += errors[np.uint16(labels[pair])] * step - table[pair] * shrink
    return loss


@inline
def _scores_to_errors(
    weights: Weights, objective: Objective, row: int, lr: float, errors: Array, shares: Array
) -> float:
    """From a row's scores without the bias to each label's step. Step the bias; return the loss."""
    bias, offsets = weights.bias, objective.label_offsets
    true = objective.labels[offsets[row] : offsets[row + 1]]
    for y in range(len(bias)):
        errors[y] += bias[y]
    if objective.is_hinge:
        loss = _hinge(objective, true, objective.row_weights[row], lr, errors, shares)
    else:
        loss = _softmax(objective, true, objective.row_weights[row], lr, errors, shares)
    for y in range(len(bias)):
        bias[y] += weights.bias_scale * errors[y]
        shares[y] = 0
    errors[len(bias) :] = 0
    return loss


@inline
def _softmax(
    objective: Objective, true: Array, weight: Any, lr: Any, errors: Array, shares: Array
) -> float:
    """A row that weighs over 1 takes the shorter step that `LinearTask.step_shares` explains."""
    classes, loss = len(objective.class_weight), 0.0
    importance, top, total = np.float32(0), np.float32(-1e30), np.float32(0)
    for y in true:
        errors[y] -= objective.margin
        shares[y] = weight * objective.class_weight[y] / np.float32(len(true))
        importance += shares[y]
        loss -= shares[y] * errors[y]
    for y in range(classes):
        top = max(top, errors[y])
    for x in range(0, len(errors), LANES):
        store(errors, x, 0, simd.exp(simd.maximum(load(errors, x, 0) - top, -30.0)))
    for y in range(classes):
        total += errors[y]
    if importance > HEAVY:
        missing = 0.0
        for y in true:
            missing += max(shares[y] / importance - errors[y] / total, 0.0)
        push = max(lr * missing, LEAST_PUSH)
        lr = np.float32(lr * (1 + math.log1p((importance - 1) * push) / push) / importance)
    for y in range(classes):
        errors[y] = lr * (shares[y] - importance * errors[y] / total)
    return float(loss + importance * (top + math.log(total)))


@inline
def _hinge(
    objective: Objective, true: Array, weight: Any, lr: Any, errors: Array, shares: Array
) -> float:
    margin, heaviest, squares = objective.margin, np.float32(1), np.float32(0)
    for y in true:
        shortfall = max(margin - errors[y], np.float32(0))
        shares[y], errors[y] = objective.class_weight[y] * shortfall, -margin
        heaviest = max(heaviest, objective.class_weight[y])
        squares += shares[y] * shortfall
    pace = lr * np.float32(HINGE_SCALE)
    step = np.float32(weight * pace / (1 + max(weight * heaviest - 1, 0) * pace))
    for y in range(len(objective.class_weight)):
        excess = max(errors[y] + margin, np.float32(0))
        errors[y] = step * (shares[y] - excess)
        squares += excess * excess
    return float(weight * squares * HINGE_SCALE / 2)
