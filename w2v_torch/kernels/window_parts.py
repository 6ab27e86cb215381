"""What the kernels of skip-gram and CBOW share: the ring of inputs, the scores and their errors.

Arrays are flat, and a row is named by the place where it starts. Positions in the innermost loops
are unsigned, which spares Numba's test for a negative index.
"""

from typing import Any, NamedTuple

import numpy as np

from w2v_torch.jit import inline
from w2v_torch.kernels import simd
from w2v_torch.kernels.simd import LANES, add_to, load, store, zeros

Array = np.ndarray
GROUP = LANES // 4  # windows scored before any is stepped, so that the processor can overlap them
MERGE_EVERY = 4096  # windows between two merges of a thread's own copies of the hot rows
CERTAIN = 30.0  # a margin at which the error is 1e-13: nothing to learn, yet no denormal floats


class Tables(NamedTuple):
    """Word `w`'s input is the mean of the `inputs` named by `rows[offsets[w] : offsets[w + 1]]`."""

    inputs: Any  # (rows, stride), from `padded_zeros`
    outputs: Any  # (words, stride)
    input_scales: Any  # scales each row's steps
    output_scales: Any
    offsets: Any
    rows: Any


class Places(NamedTuple):
    """Before a window is pooled, each input is multiplied by the weights of its place."""

    weights: Any  # (2 * window, stride), from left to right
    scales: Any  # of each place's steps


class Batch(NamedTuple):
    targets: Array  # each position's, end to end: its word, then its noise
    left: Array
    right: Array
    window: int
    slots: int  # in the ring; a power of two


class Shape(NamedTuple):
    """Sizes as the lengths of tuples. Numba compiles for each, so loops over them unroll."""

    parts: Any  # in which a window's targets are taken
    targets: Any  # in a part
    vectors: Any  # in a row
    lines: Any  # of the cache, in a row


class Scratch(NamedTuple):
    ring: Array  # input vectors of the words near the window, then of the pooled windows
    entered: Array  # what each was when it entered
    scored: Array  # what each was when it was scored, if the targets are taken in parts
    sources: Array  # for each scored input of a group, where it is in the ring
    errors: Array  # (sources, targets): scores, then lr * (label - sigmoid(score))
    signs: Array  # like `errors`: +1 for the true word, -1 for noise and 0 for padding
    scales: Array  # of the targets being stepped
    hot: Array  # this thread's copies of the first output rows
    merged: Array  # what they were at the last merge
    hot_shares: Array  # of their changes, that a merge takes


@inline
def width_of(shape: Shape) -> int:
    return len(shape.parts) * len(shape.targets)


@inline
def stride_of(shape: Shape) -> int:
    return len(shape.vectors) * LANES


@inline
def slot_of(batch: Batch, shape: Shape, position: int) -> int:
    return (position & batch.slots - 1) * stride_of(shape)


@inline
def word_at(batch: Batch, shape: Shape, position: int) -> Any:
    return np.uint32(batch.targets[np.uint64(position * width_of(shape))])


@inline
def size_of(batch: Batch, position: int) -> int:
    """How many words its context has."""
    return int(batch.left[np.uint64(position)] + batch.right[np.uint64(position)])


@inline
def context_slot(batch: Batch, shape: Shape, position: int, j: int) -> int:
    """Of the j-th word of a position's context."""
    left = batch.left[np.uint64(position)]
    return slot_of(batch, shape, position - left + j + (j >= left))


@inline
def target_rows(
    tables: Tables, scratch: Scratch, batch: Batch, shape: Shape, at: int, like: Any
) -> Any:
    """Where the rows of `batch.targets[at:]` start, as a tuple as long as `like`."""
    hot = (len(scratch.hot_shares), simd.distance(tables.outputs, scratch.hot))
    return simd.row_starts(batch.targets, at, stride_of(shape), hot, like)


@inline
def add_step(table: Array, shape: Shape, at: int, change: Any, rate: Any, shrink: Any) -> None:
    """Add `rate * change` to a row, which loses the share `shrink` of itself."""
    if shrink:
        simd.blend(table, simd.whole_row(shape.vectors), at, shrink, change, rate)
    else:
        add_to(table, simd.whole_row(shape.vectors), at, change * rate)


@inline
def prefetch_input(tables: Tables, batch: Batch, shape: Shape, position: int) -> None:
    """The rows of a word of the next group to enter, and what leads to those of a later one."""
    last, entering = len(batch.left) - 1, position + batch.window + GROUP
    word = word_at(batch, shape, min(entering, last))
    later = word_at(batch, shape, min(entering + GROUP, last))
    simd.prefetch_shared(tables.offsets, later, 0)
    simd.prefetch_shared(tables.rows, later, 0)  # which is the right place without subwords
    simd.prefetch_shared(tables.output_scales, later, 0)
    for r in range(np.uint64(tables.offsets[word]), np.uint64(tables.offsets[word + 1])):
        simd.prefetch_shared(tables.input_scales, tables.rows[r], 0)
        simd.prefetch(tables.inputs, simd.lines_of(shape.lines), tables.rows[r] * stride_of(shape))


@inline
def begin_group(tables: Tables, scratch: Scratch, batch: Batch, shape: Shape, start: int) -> None:
    """Bring into the ring the words that the windows from `start` can reach."""
    if start % MERGE_EVERY == 0:
        merge(tables, scratch, shape)
    first = start + batch.window if start else 0
    for position in range(first, min(start + GROUP + batch.window, len(batch.left))):
        _enter(tables, scratch, batch, shape, position)


@inline
def end_group(
    tables: Tables, scratch: Scratch, batch: Batch, shape: Shape, start: int, shrink: Any
) -> None:
    """Take out those that no later window can."""
    is_last = start + GROUP >= len(batch.left)
    stop = len(batch.left) if is_last else start + GROUP - batch.window
    for position in range(max(start - batch.window, 0), stop):
        _leave(tables, scratch, batch, shape, position, shrink)


@inline
def _enter(tables: Tables, scratch: Scratch, batch: Batch, shape: Shape, position: int) -> None:
    word, row = word_at(batch, shape, position), simd.whole_row(shape.vectors)
    first, last = np.uint64(tables.offsets[word]), np.uint64(tables.offsets[word + 1])
    vector = load(tables.inputs, row, tables.rows[first] * stride_of(shape))
    if last - first > 1:
        for r in range(first + np.uint64(1), last):
            vector = vector + load(tables.inputs, row, tables.rows[r] * stride_of(shape))
        vector = vector * (np.float32(1) / np.float32(last - first))
    store(scratch.ring, row, slot_of(batch, shape, position), vector)
    store(scratch.entered, row, slot_of(batch, shape, position), vector)


@inline
def _leave(
    tables: Tables, scratch: Scratch, batch: Batch, shape: Shape, position: int, shrink: Any
) -> None:
    word, row = word_at(batch, shape, position), simd.whole_row(shape.vectors)
    slot = slot_of(batch, shape, position)
    change = load(scratch.ring, row, slot) - load(scratch.entered, row, slot)
    if shrink and not size_of(batch, position):  # it made no window
        shrink = np.float32(0)
    for r in range(np.uint64(tables.offsets[word]), np.uint64(tables.offsets[word + 1])):
        rate = tables.input_scales[np.uint32(tables.rows[r])]
        at = tables.rows[r] * stride_of(shape)
        add_step(tables.inputs, shape, at, change, rate, shrink * rate)


@inline
def score(
    tables: Tables, scratch: Scratch, batch: Batch, shape: Shape, position: int, at: int, size: int
) -> None:
    """The products of `size` sources, from `sources[at]`, with a position's targets."""
    width = width_of(shape)
    for first in range(0, width, len(shape.targets)):
        targets = target_rows(
            tables, scratch, batch, shape, position * width + first, shape.targets
        )
        for j in range(at, at + size):
            source = scratch.sources[np.uint64(j)]
            dots = simd.products(scratch.ring, source, tables.outputs, targets, shape.vectors)
            simd.store_sums(scratch.errors, j * width + first, dots)


@inline
def scores_to_errors(scratch: Scratch, count: int, lr: float) -> float:
    """Return the scores' summed loss, `log(1 + exp(-sign * score))`."""
    errors, losses = scratch.errors, zeros(0)
    store(errors, count, 0, load(scratch.signs, count, 0) * CERTAIN)  # mutes the spare lanes
    for j in range(0, count, LANES):
        sign = load(scratch.signs, j, 0)
        wrong = simd.maximum(0.0 - load(errors, j, 0) * sign, -CERTAIN)
        odds = simd.exp(simd.minimum(wrong, CERTAIN))
        right = 1.0 / (odds + 1.0)
        store(errors, j, 0, sign * lr * odds * right)
        likelier = simd.maximum(right, odds * right)
        u = (1.0 - likelier) / (1.0 + likelier)  # -log(likelier) is 2 atanh(u), and u is under 1/3
        v = u * u
        series = u * (2.0 + v * (2 / 3 + v * (2 / 5 + v * (2 / 7 + v * (2 / 9)))))
        losses = losses + (simd.maximum(wrong, 0.0) + series) * (sign * sign)
    return float(simd.lane_sum(losses))


@inline
def target_scale(tables: Tables, scratch: Scratch, batch: Batch, at: int, k: int) -> Any:
    """Of the steps of `batch.targets[at + k]`; zero if that is padding."""
    word = np.uint32(batch.targets[np.uint64(at + k)])
    return tables.output_scales[word] * abs(scratch.signs[np.uint64(k)])


@inline
def merge(tables: Tables, scratch: Scratch, shape: Shape) -> None:
    row = simd.whole_row(shape.vectors)
    for which, share in enumerate(scratch.hot_shares):
        at = which * stride_of(shape)
        change = load(scratch.hot, row, at) - load(scratch.merged, row, at)
        latest = load(tables.outputs, row, at) + change * share
        store(tables.outputs, row, at, latest)
        store(scratch.hot, row, at, latest)
        store(scratch.merged, row, at, latest)
