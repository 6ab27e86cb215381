"""Skip-gram's loop. All the inputs of a window, its sources, meet the same targets.

So a step is three small matrix products, which fit in registers a slice at a time.
"""

from typing import Any

import numpy as np

from w2v_torch.jit import inline, kernel
from w2v_torch.kernels import simd
from w2v_torch.kernels import window_parts as parts
from w2v_torch.kernels.simd import CACHE_LINE, LANES, add_to, load, spread, store
from w2v_torch.kernels.window_parts import GROUP, Batch, Scratch, Shape, Tables


@kernel
def train(
    tables: Tables, scratch: Scratch, batch: Batch, shape: Shape, lr: Any, shrink: Any
) -> float:
    count, width = len(batch.left), parts.width_of(shape)
    loss = 0.0
    for start in range(0, count, GROUP):
        stop = min(start + GROUP, count)
        parts.begin_group(tables, scratch, batch, shape, start)

        scored = 0
        for i in range(start, stop):
            size = _list_sources(scratch, batch, shape, i, scored)
            parts.score(tables, scratch, batch, shape, i, scored, size)
            scored += size
        loss += parts.scores_to_errors(scratch, scored * width, lr)
        if len(shape.parts) > 1:
            _keep_as_scored(scratch, batch, shape, start - batch.window, stop + batch.window)

        stepped = 0
        for i in range(start, stop):
            parts.prefetch_input(tables, batch, shape, i)
            size = parts.size_of(batch, i)
            if not size:
                continue
            for first in range(0, width, len(shape.targets)):
                _step(tables, scratch, batch, shape, i, first, stepped, size, shrink)
            stepped += size

        parts.end_group(tables, scratch, batch, shape, start, shrink)
    parts.merge(tables, scratch, shape)
    return loss


@inline
def _list_sources(scratch: Scratch, batch: Batch, shape: Shape, i: int, at: int) -> int:
    """Write the slots of position i's context to `sources[at:]`, and return how many it has."""
    for j in range(2 * batch.window):  # more than enough, because a random length is mispredicted
        scratch.sources[np.uint64(at + j)] = parts.context_slot(batch, shape, i, j)
    return parts.size_of(batch, i)


@inline
def _keep_as_scored(scratch: Scratch, batch: Batch, shape: Shape, first: int, last: int) -> None:
    """A target must not follow a source that earlier parts have moved: both would grow for ever."""
    row = simd.whole_row(shape.vectors)
    for position in range(first, last):
        slot = parts.slot_of(batch, shape, position)
        store(scratch.scored, row, slot, load(scratch.ring, row, slot))


@inline
def _step(
    tables: Tables, scratch: Scratch, batch: Batch, shape: Shape,
    i: int, first: int, at: int, size: int, shrink: Any,
) -> None:  # fmt: skip
    """Move a window's sources, from `sources[at]`, and one part of its targets, from `first`."""
    width, ahead = parts.width_of(shape), min(i + GROUP, len(batch.left) - 1)
    targets = parts.target_rows(tables, scratch, batch, shape, i * width + first, shape.targets)
    coming = parts.target_rows(tables, scratch, batch, shape, ahead * width + first, shape.targets)
    for k in range(len(targets)):
        scratch.scales[k] = parts.target_scale(tables, scratch, batch, i * width, first + k)
    for x in range(0, parts.stride_of(shape), LANES):
        if x % CACHE_LINE == 0:  # a few at a time, since many at once would stall
            simd.prefetch(tables.outputs, coming, x)
        target = load(tables.outputs, targets, x)
        change = target * -shrink
        for j in range(at, at + size):
            source = scratch.sources[np.uint64(j)]
            vector = load(scratch.ring, source, x)
            scored = load(scratch.scored, source, x) if len(shape.parts) > 1 else vector
            error = j * width + first
            vector, change = simd.pull(vector, scored, target, change, scratch.errors, error)
            store(scratch.ring, source, x, vector)
        add_to(tables.outputs, targets, x, change * spread(scratch.scales, 0, targets))
