"""SGD on the softmax cross-entropy of sparse rows, fused into one pass, for the CPU."""

import math
from typing import Any

import numpy as np

from w2v_torch.jit import kernel
from w2v_torch.kernels import simd
from w2v_torch.kernels.simd import CACHE_LINE, LANES, load, store, zeros

Array = np.ndarray
_BLOCK = 4  # vectors of scores held in registers at a time
HEAVY = 1.001  # a row's weight; the shares of a plain row can add up to a little over 1
LEAST_PUSH = 1e-20  # which keeps 0 / 0 out of a heavy row's step


def train_rows(
    weight: Array,
    bias: Array,
    scales: tuple[Array, float, Array],
    features: tuple[Array, Array, Array],
    labels: tuple[Array, Array],
    class_weight: Array,
    rows: Array,
    margin: float,
    lr: float,
) -> float:
    """Step through `rows` of the CSR arrays `features` and `labels`; return the summed loss.

    `weight` comes from `padded_zeros`. `scales` scales each feature's step and the bias's, and
    gives the L2 strength that each occurrence of a feature carries. A row that weighs over 1
    takes the shorter step that `SoftmaxTask.step_shares` explains.
    """
    stride = weight.shape[1]
    vectors = max(n for n in range(1, _BLOCK + 1) if stride % (n * LANES) == 0)
    errors, shares = simd.padded_zeros(2, stride)
    arguments = (
        *scales,
        *features,
        *labels,
        class_weight,
        rows,
        np.float32(margin),
        np.float32(lr),
    )
    return float(_train(weight.reshape(-1), bias, *arguments, (0,) * vectors, errors, shares))


@kernel
def _train(
    weight: Array, bias: Array, scales: Array, bias_scale: float, decays: Array,
    values: Array, columns: Array, offsets: Array, label_offsets: Array, labels: Array,
    class_weight: Array, rows: Array, margin: float, lr: float,
    per_vector: Any, errors: Array, shares: Array,
) -> float:  # fmt: skip
    classes, stride, block = len(bias), len(errors), simd.whole_row(per_vector)
    loss = np.float64(0)
    for row in rows:
        first, last = np.uint64(offsets[row]), np.uint64(offsets[row + 1])
        for at in range(first, last):
            for x in range(0, min(stride, 8 * CACHE_LINE), CACHE_LINE):
                simd.prefetch(weight, columns[at] * stride, x)
        for x in range(0, stride, len(block) * LANES):
            scores = zeros(block)
            for at in range(first, last):
                scores = scores + load(weight, block, columns[at] * stride + x) * values[at]
            store(errors, block, x, scores)

        true = labels[label_offsets[row] : label_offsets[row + 1]]
        share, importance, top = np.float32(1 / len(true)), np.float32(0), np.float32(-1e30)
        for y in true:
            errors[y] -= margin
            shares[y] = class_weight[y] * share
            importance += shares[y]
            loss -= shares[y] * (errors[y] + bias[y])
        for y in range(classes):
            errors[y] += bias[y]
            top = max(top, errors[y])
        for x in range(0, stride, LANES):
            store(errors, x, 0, simd.exp(simd.maximum(load(errors, x, 0) - top, -30.0)))
        total = np.float32(0)
        for y in range(classes):
            total += errors[y]
        loss += importance * (top + math.log(total))
        row_lr = lr
        if importance > HEAVY:
            missing = 0.0
            for y in true:
                missing += max(shares[y] / importance - errors[y] / total, 0.0)
            push = max(lr * missing, LEAST_PUSH)
            felt = 1 + math.log1p((importance - 1) * push) / push
            row_lr *= np.float32(felt / importance)  # type: ignore[assignment]
        for y in range(classes):
            errors[y] = row_lr * (shares[y] - importance * errors[y] / total)
            bias[y] += bias_scale * errors[y]
            shares[y] = 0
        errors[classes:] = 0

        for at in range(first, last):
            column = np.uint64(columns[at])
            step, shrink = scales[column] * values[at], scales[column] * decays[column] * lr
            for x in range(0, stride, len(block) * LANES):
                place = columns[at] * stride + x
                simd.blend(weight, block, place, shrink, load(errors, block, x), step)
    return float(loss)
