"""CBOW's loop. A window has one source, the mean of its context, which stays in the registers."""

from typing import Any

import numpy as np

from w2v_torch.jit import inline, kernel
from w2v_torch.kernels import simd
from w2v_torch.kernels import window_parts as parts
from w2v_torch.kernels.simd import add_to, load, store, zeros
from w2v_torch.kernels.window_parts import GROUP, Batch, Places, Scratch, Shape, Tables


@kernel
def train(
    tables: Tables, scratch: Scratch, batch: Batch, shape: Shape, lr: Any, shrink: Any,
    places: Places | None,
) -> float:  # fmt: skip
    count, width = len(batch.left), parts.width_of(shape)
    loss = 0.0
    for start in range(0, count, GROUP):
        stop = min(start + GROUP, count)
        parts.begin_group(tables, scratch, batch, shape, start)

        scored = 0
        for i in range(start, stop):
            if parts.size_of(batch, i):
                _pool(scratch, batch, shape, places, i, scored)
                parts.score(tables, scratch, batch, shape, i, scored, 1)
                scored += 1
        loss += parts.scores_to_errors(scratch, scored * width, lr)

        stepped = 0
        for i in range(start, stop):
            parts.prefetch_input(tables, batch, shape, i)
            if parts.size_of(batch, i):
                change = _change_of_mean(tables, scratch, batch, shape, i, stepped)
                _unpool(scratch, batch, shape, places, i, change)
                _step_targets(tables, scratch, batch, shape, i, stepped, shrink)
                stepped += 1

        parts.end_group(tables, scratch, batch, shape, start, shrink)
    parts.merge(tables, scratch, shape)
    return loss


@inline
def _context(batch: Batch, shape: Shape, i: int, j: int) -> tuple[int, int]:
    """The slot of the j-th word of position i's context, and its place in the window."""
    return parts.context_slot(batch, shape, i, j), batch.window - batch.left[np.uint64(i)] + j


@inline
def _pool(
    scratch: Scratch, batch: Batch, shape: Shape, places: Places | None, i: int, at: int
) -> None:
    """Make the mean of position i's context the group's source number `at`."""
    row, stride, size = (
        simd.whole_row(shape.vectors),
        parts.stride_of(shape),
        parts.size_of(batch, i),
    )
    total = zeros(row)
    for j in range(size):
        slot, place = _context(batch, shape, i, j)
        vector = load(scratch.ring, row, slot)
        if places is not None:
            vector = vector * load(places.weights, row, place * stride)
        total = total + vector
    scratch.sources[np.uint64(at)] = slot = (batch.slots + at) * stride
    store(scratch.ring, row, slot, total * (np.float32(1) / np.float32(size)))


@inline
def _change_of_mean(
    tables: Tables, scratch: Scratch, batch: Batch, shape: Shape, i: int, at: int
) -> Any:
    row, width = simd.whole_row(shape.vectors), parts.width_of(shape)
    change = zeros(row)
    for k in range(width):
        [target] = parts.target_rows(tables, scratch, batch, shape, i * width + k, (0,))
        error = scratch.errors[np.uint64(at * width + k)]
        change = change + load(tables.outputs, row, target) * error
    return change


@inline
def _unpool(
    scratch: Scratch, batch: Batch, shape: Shape, places: Places | None, i: int, change: Any
) -> None:
    """Give the whole of a mean's change to each of the words that it was pooled from."""
    for j in range(parts.size_of(batch, i)):
        slot, place = _context(batch, shape, i, j)
        if places is None:
            add_to(scratch.ring, simd.whole_row(shape.vectors), slot, change)
        else:
            at, rate = place * parts.stride_of(shape), places.scales[np.uint64(place)]
            simd.step_factors(scratch.ring, slot, places.weights, at, change, rate)


@inline
def _step_targets(
    tables: Tables, scratch: Scratch, batch: Batch, shape: Shape, i: int, at: int, shrink: Any
) -> None:
    width, ahead = parts.width_of(shape), min(i + GROUP, len(batch.left) - 1)
    mean = load(scratch.ring, simd.whole_row(shape.vectors), scratch.sources[np.uint64(at)])
    for k in range(width):
        [coming] = parts.target_rows(tables, scratch, batch, shape, ahead * width + k, (0,))
        simd.prefetch(tables.outputs, simd.lines_of(shape.lines), coming)
        [target] = parts.target_rows(tables, scratch, batch, shape, i * width + k, (0,))
        scale = parts.target_scale(tables, scratch, batch, i * width, k)
        error = scratch.errors[np.uint64(at * width + k)]
        parts.add_step(tables.outputs, shape, target, mean, error * scale, shrink * scale)
