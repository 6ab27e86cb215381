"""SGD on the negative-sampling loss, fused into one pass over a batch of windows, for the CPU.

A word's input vector is composed from its rows when it enters the window, learns in a small ring
buffer, and its change is added back to those rows when it leaves. Threads share the tables without
locks, as in word2vec. The loops are in `skipgram.py` and `cbow.py`.
"""

import math

import numpy as np

from w2v_torch.kernels import cbow, simd, skipgram
from w2v_torch.kernels.simd import CACHE_LINE, LANES
from w2v_torch.kernels.window_parts import GROUP, Array, Batch, Places, Scratch, Shape, Tables

MOST_TARGETS = simd.REGISTERS // 2 - 1  # taken at a time, each with a register for its change
_PART_COST = 0.6  # of taking one more part, in targets


def train_windows(
    tables: Tables,
    batch: tuple[Array, Array, Array],
    window: int,
    pooled: bool,
    lr: float,
    decay: float,
    hot_shares: Array,
    places: Places | None = None,
) -> float:
    """Update the tables in place and return the summed loss.

    `batch` holds each position's targets and its reach to the left and right. `pooled` averages
    a window's inputs into one. Cores would fight over the commonest output rows, so this call
    trains its own copies of the first `len(hot_shares)` and merges in that share of their change.
    """
    targets, left, right = batch
    stride, real = tables.inputs.shape[1], targets.shape[1]
    fewest = math.ceil(real / MOST_TARGETS)  # one more may need less padding
    parts = min(fewest, fewest + 1, key=lambda n: n * (math.ceil(real / n) + _PART_COST))
    width = real + -real % parts
    if width > real:
        targets = np.pad(targets, [(0, 0), (0, width - real)])
    counts = (parts, width // parts, stride // LANES, math.ceil(stride / CACHE_LINE))
    slots = 1 << (2 * window + GROUP - 1).bit_length()
    arguments = (
        tables._replace(inputs=tables.inputs.reshape(-1), outputs=tables.outputs.reshape(-1)),
        _scratch(stride, slots, window, real, width, hot_shares),
        Batch(targets.reshape(-1), left, right, window, slots),
        Shape(*((0,) * count for count in counts)),
        np.float32(lr),
        np.float32(lr * decay),
    )
    if not pooled:
        return float(skipgram.train(*arguments))
    if places is not None:
        places = places._replace(weights=places.weights.reshape(-1))
    return float(cbow.train(*arguments, places))


def _scratch(
    stride: int, slots: int, window: int, real: int, width: int, hot_shares: Array
) -> Scratch:
    """A window has `real` targets, and padding up to `width`."""
    scored = 2 * window * GROUP
    ring, entered, as_scored = simd.padded_zeros(3, (slots + GROUP) * stride)
    hot, merged = simd.padded_zeros(2, (len(hot_shares) + 1) * stride)
    errors, signs = simd.padded_zeros(2, scored * width + 2 * LANES)
    signs[:] = np.resize([1] + [-1] * (real - 1) + [0] * (width - real), len(signs))
    sources, scales = np.zeros(scored + 2 * window, np.int64), np.zeros(width, np.float32)
    return Scratch(
        ring, entered, as_scored, sources, errors, signs, scales, hot, merged, hot_shares
    )
