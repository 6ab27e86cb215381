"""SGD on the negative-sampling loss, fused into one pass over a batch of windows, for the CPU.

All the inputs of a window meet the same targets (the true word, then the noise words), so a
step is three small matrix products that fit in registers. A word's input vector is composed from
its rows when it enters the window, learns in a small ring buffer, and its change is added back to
those rows when it leaves. Threads share the tables without locks, as in word2vec.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from w2v_torch.jit import inline, kernel
from w2v_torch.kernels import simd
from w2v_torch.kernels.simd import CACHE_LINE, LANES, add_to, load, spread, store, zeros

Array = np.ndarray
Block = tuple[int, int, int, int]  # of `errors`: first source, sources, first target, row width
GROUP = LANES // 4  # windows scored before any is stepped, so that the processor can overlap them
MOST_TARGETS = simd.REGISTERS // 2 - 1  # taken at a time, each with a register for its change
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


class _Scratch(NamedTuple):
    ring: Array  # input vectors of the words near the window, then of the pooled windows
    entered: Array  # what each was when it entered
    scored: Array  # what each was when it was scored, if the targets are taken in parts
    sources: Array  # for each scored input of a group, where it is in the ring
    errors: Array  # (sources, targets): scores, then lr * (label - sigmoid(score))
    signs: Array  # like `errors`: +1 for the true word, -1 for noise and 0 for padding
    scales: Array  # of the targets being stepped
    hot: Array  # this thread's copies of the first output rows
    merged: Array  # what they were at the last merge


class _Outputs(NamedTuple):
    table: Array
    ids: Array  # each position's targets, end to end
    stride: int
    hot: tuple[int, int]  # how many rows this thread keeps copies of, and the copies' distance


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
    parts = math.ceil(real / MOST_TARGETS)
    width = real + -real % parts
    targets = np.pad(targets, [(0, 0), (0, width - real)]) if width > real else targets
    slots, scored = 1 << (2 * window + GROUP - 1).bit_length(), 2 * window * GROUP
    ring, entered, as_scored = simd.padded_zeros(3, (slots + GROUP) * stride)
    hot, merged = simd.padded_zeros(2, (len(hot_shares) + 1) * stride)
    errors, signs = simd.padded_zeros(2, scored * width + 2 * LANES)
    signs[:] = np.resize([1] + [-1] * (real - 1) + [0] * (width - real), len(signs))
    sources, scales = np.zeros(scored + 2 * window, np.int64), np.zeros(width, np.float32)
    # Numba compiles for each type, so loops over these tuples unroll and None drops its branches.
    shapes = ((0,) * parts, (0,) * (width // parts), (0,) * (stride // LANES), pooled or None)
    if places is not None:
        places = places._replace(weights=places.weights.reshape(-1))
    return float(
        _train(
            tables._replace(inputs=tables.inputs.reshape(-1), outputs=tables.outputs.reshape(-1)),
            _Scratch(ring, entered, as_scored, sources, errors, signs, scales, hot, merged),
            targets.reshape(-1), left, right, hot_shares, places, *shapes,
            window, slots, np.float32(lr), np.float32(lr * decay),
        )
    )  # fmt: skip


@kernel
def _train(
    tables: Tables, scratch: _Scratch, ids: Array, left: Array, right: Array, hot_shares: Array,
    places: Places | None, per_part: Any, per_target: Any, per_vector: Any, pooled: bool | None,
    window: int, slots: int, lr: float, shrink: float,
) -> float:  # fmt: skip
    count, width, stride = len(left), len(per_part) * len(per_target), len(per_vector) * LANES
    row, sources = simd.whole_row(per_vector), scratch.sources
    hot = (len(hot_shares), simd.distance(tables.outputs, scratch.hot))
    outputs = _Outputs(tables.outputs, ids, stride, hot)
    loss, entering, leaving = 0.0, 0, 0
    for start in range(0, count, GROUP):
        stop = min(start + GROUP, count)
        if start % MERGE_EVERY == 0:
            _merge(tables.outputs, scratch, hot_shares, row)
        while entering < min(stop + window, count):
            _enter(tables, scratch, ids[entering * width], (entering & slots - 1) * stride, row)
            entering += 1

        scored = 0
        for i in range(start, stop):
            size = left[i] + right[i]
            if not size:
                continue
            _list_context(sources, scored, i, left[i], window, slots, stride)
            if pooled is not None:
                slot = (slots + i - start) * stride
                _pool(scratch, places, window - left[i], scored, size, slot, row)
                size = 1
            for first in range(0, width, len(per_target)):
                _score(scratch, outputs, (scored, size, first, width), i, per_target)
            scored += size
        loss += _scores_to_errors(scratch, scored * width, lr)

        if pooled is None and len(per_part) > 1:
            _keep_as_scored(scratch, leaving, entering, slots, row)

        stepped = 0
        for i in range(start, stop):
            _prefetch_input(tables, ids, i + window, width, stride)
            size, ahead = left[i] + right[i], min(i + GROUP, count - 1)
            if not size:
                continue
            for k in range(width):
                word = np.uint64(ids[np.uint64(i * width + k)])
                scratch.scales[k] = tables.output_scales[word] * abs(scratch.signs[k])
            if pooled is None:
                for first in range(0, width, len(per_target)):
                    block = (stepped, size, first, width)
                    _step(scratch, outputs, block, i, ahead, per_part, per_target, shrink)
                stepped += size
            else:
                _list_context(sources, scored, i, left[i], window, slots, stride)
                change = _change_of_mean(scratch, outputs, stepped, width, i, row)
                context = sources[scored : scored + size]
                _unpool(scratch, places, window - left[i], context, change, row)
                _step_mean(scratch, outputs, stepped, width, i, ahead, row, shrink)
                stepped += 1

        while leaving < (count if stop == count else stop - window):
            decay = shrink if left[leaving] + right[leaving] else np.float32(0)
            slot = (leaving & slots - 1) * stride
            _leave(tables, scratch, ids[leaving * width], slot, row, decay)
            leaving += 1
    _merge(tables.outputs, scratch, hot_shares, row)
    return loss


@inline
def _starts(outputs: _Outputs, at: int, like: Any) -> Any:
    """Where the rows of the targets `ids[at:]` start."""
    return simd.row_starts(outputs.ids, at, outputs.stride, outputs.hot, like)


@inline
def _prefetch_input(tables: Tables, ids: Array, i: int, width: int, stride: int) -> None:
    """The rows of the word a group ahead of position i, and what leads to those of the next."""
    last = len(ids) - width
    word, later = ids[min((i + GROUP) * width, last)], ids[min((i + 2 * GROUP) * width, last)]
    simd.prefetch_shared(tables.offsets, later, 0)
    simd.prefetch_shared(tables.rows, later, 0)  # which is the right place without subwords
    simd.prefetch_shared(tables.output_scales, later, 0)
    for r in range(tables.offsets[word], tables.offsets[word + 1]):
        which = tables.rows[np.uint64(r)]
        simd.prefetch_shared(tables.input_scales, which, 0)
        for x in range(0, stride, CACHE_LINE):
            simd.prefetch(tables.inputs, which * stride, x)


@inline
def _enter(tables: Tables, scratch: _Scratch, word: int, slot: int, row: Any) -> None:
    first, last, total = tables.offsets[word], tables.offsets[word + 1], zeros(row)
    for r in range(first, last):
        total = total + load(tables.inputs, row, tables.rows[np.uint64(r)] * len(row) * LANES)
    vector = total * (np.float32(1) / np.float32(last - first))
    store(scratch.ring, row, slot, vector)
    store(scratch.entered, row, slot, vector)


@inline
def _leave(
    tables: Tables, scratch: _Scratch, word: int, slot: int, row: Any, shrink: float
) -> None:
    change = load(scratch.ring, row, slot) - load(scratch.entered, row, slot)
    for r in range(tables.offsets[word], tables.offsets[word + 1]):
        which = tables.rows[np.uint64(r)]
        at, rate = which * len(row) * LANES, tables.input_scales[np.uint64(which)]
        simd.blend(tables.inputs, row, at, shrink * rate, change, rate)


@inline
def _list_context(
    sources: Array, at: int, i: int, left: int, window: int, slots: int, stride: int
) -> None:
    """Write the ring places of position i's context to `sources[at:]`."""
    for j in range(2 * window):  # more than enough, because a random length is mispredicted
        sources[np.uint64(at + j)] = (i - left + j + (j >= left) & slots - 1) * stride


@inline
def _pool(
    scratch: _Scratch, places: Places | None, first_place: int, at: int, size: int, slot: int,
    row: Any,
) -> None:  # fmt: skip
    """Replace `size` sources with their mean."""
    total = zeros(row)
    for j in range(at, at + size):
        vector = load(scratch.ring, row, scratch.sources[np.uint64(j)])
        if places is not None:
            vector = vector * load(places.weights, row, (first_place + j - at) * len(row) * LANES)
        total = total + vector
    store(scratch.ring, row, slot, total * (np.float32(1) / np.float32(size)))
    scratch.sources[at] = slot


@inline
def _score(scratch: _Scratch, outputs: _Outputs, block: Block, i: int, per_target: Any) -> None:
    at, size, first, width = block
    targets = _starts(outputs, i * width + first, per_target)
    for j in range(at, at + size):
        source, dots = scratch.sources[np.uint64(j)], zeros(targets)
        for x in range(0, outputs.stride, LANES):
            dots = dots + load(scratch.ring, source, x) * load(outputs.table, targets, x)
        simd.store_sums(scratch.errors, j * width + first, dots)


@inline
def _scores_to_errors(scratch: _Scratch, count: int, lr: float) -> float:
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
def _keep_as_scored(scratch: _Scratch, first: int, last: int, slots: int, row: Any) -> None:
    """A target must not follow a source that earlier parts have moved: both would grow for ever."""
    for position in range(first, last):
        slot = (position & slots - 1) * len(row) * LANES
        store(scratch.scored, row, slot, load(scratch.ring, row, slot))


@inline
def _step(
    scratch: _Scratch, outputs: _Outputs, block: Block, i: int, ahead: int, per_part: Any,
    per_target: Any, shrink: float,
) -> None:  # fmt: skip
    """Move a window's sources and targets, with a slice of every target in the registers."""
    at, size, first, width = block
    targets = _starts(outputs, i * width + first, per_target)
    coming = _starts(outputs, ahead * width + first, per_target)
    for x in range(0, outputs.stride, LANES):
        if x % CACHE_LINE == 0:  # a few at a time, since many at once would stall
            simd.prefetch(outputs.table, coming, x)
        target = load(outputs.table, targets, x)
        change = target * -shrink
        for j in range(at, at + size):
            source = scratch.sources[np.uint64(j)]
            vector = load(scratch.ring, source, x)
            scored = load(scratch.scored, source, x) if len(per_part) > 1 else vector
            error = j * width + first
            vector, change = simd.pull(vector, scored, target, change, scratch.errors, error)
            store(scratch.ring, source, x, vector)
        add_to(outputs.table, targets, x, change * spread(scratch.scales, first, targets))


@inline
def _change_of_mean(
    scratch: _Scratch, outputs: _Outputs, at: int, width: int, i: int, row: Any
) -> Any:
    change = zeros(row)
    for k in range(width):
        [target] = _starts(outputs, i * width + k, (0,))
        error = scratch.errors[np.uint64(at * width + k)]
        change = change + load(outputs.table, row, target) * error
    return change


@inline
def _unpool(
    scratch: _Scratch, places: Places | None, first_place: int, sources: Array, change: Any,
    row: Any,
) -> None:  # fmt: skip
    """Give the whole of a mean's change to each of the sources that it was pooled from."""
    for j, source in enumerate(sources):
        if places is None:
            add_to(scratch.ring, row, source, change)
        else:
            place = np.uint64(first_place + j)
            at = np.int64(place) * len(row) * LANES
            simd.step_factors(
                scratch.ring, source, places.weights, at, change, places.scales[place]
            )


@inline
def _step_mean(
    scratch: _Scratch, outputs: _Outputs, at: int, width: int, i: int, ahead: int, row: Any,
    shrink: float,
) -> None:  # fmt: skip
    """Move a pooled window's targets, with its one source in the registers."""
    mean = load(scratch.ring, row, scratch.sources[np.uint64(at)])
    for k in range(width):
        for x in range(0, outputs.stride, CACHE_LINE):
            simd.prefetch(outputs.table, _starts(outputs, ahead * width + k, (0,)), x)
        [target], rate = _starts(outputs, i * width + k, (0,)), scratch.scales[k]
        error = scratch.errors[np.uint64(at * width + k)]
        simd.blend(outputs.table, row, target, shrink * rate, mean, error * rate)


@inline
def _merge(outputs: Array, scratch: _Scratch, shares: Array, row: Any) -> None:
    for which in range(len(shares)):
        at = which * len(row) * LANES
        change = load(scratch.hot, row, at) - load(scratch.merged, row, at)
        latest = load(outputs, row, at) + change * shares[which]
        store(outputs, row, at, latest)
        store(scratch.hot, row, at, latest)
        store(scratch.merged, row, at, latest)
