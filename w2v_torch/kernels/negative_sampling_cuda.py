"""The step of `negative_sampling.py` in Triton, for CUDA, on the same tables and the same batch.

A program takes `CENTERS` neighbouring windows at a time. It loads the inputs near them once,
meets each column of targets with small matrix products under a mask of who is whose context,
and adds the changes back atomically. The products pass through the card's shared memory, so rows
that are too wide for it are taken in slices.
"""

from typing import NamedTuple

import torch
import triton
import triton.language as tl

from w2v_torch.kernels.window_parts import Places, Tables

CENTERS = 16
MAX_TILE = 16_384  # floats of inputs that a program can keep in registers
SLICES = (128, 64, 32, 16)  # columns
SMALLEST_SHARED_MEMORY = 64 * 1024  # a T4's


class Tile(NamedTuple):
    near: int  # inputs within reach of the centres
    columns: int
    is_slice: bool

    @property
    def shared_bytes(self) -> int:
        """At most. Each of the three operands may be there twice, once transposed."""
        return 2 * 4 * (self.near * self.columns + CENTERS * (self.near + self.columns))

    @property
    def warps(self) -> int:
        return 4 if self.near * self.columns <= 4096 else 8


def shared_memory(device: torch.device) -> int:
    """The bytes that one program may use."""
    if device.type == "cpu":  # under Triton's interpreter
        return SMALLEST_SHARED_MEMORY
    properties = triton.runtime.driver.active.utils.get_device_properties(device.index or 0)
    return int(properties["max_shared_mem"])


def choose_tile(window: int, dim: int, shared_bytes: int) -> Tile | None:
    """Whole rows if they fit, or else the widest slice that does."""
    near = triton.next_power_of_2(CENTERS + 2 * window)
    tiles = [Tile(near, triton.next_power_of_2(max(dim, 16)), is_slice=False)]
    tiles += [Tile(near, columns, is_slice=True) for columns in SLICES]
    for tile in tiles:
        if tile.near * tile.columns <= MAX_TILE and tile.shared_bytes <= shared_bytes:
            return tile
    return None


def train_windows(
    tables: Tables,
    batch: tuple[torch.Tensor, torch.Tensor, torch.Tensor],
    window: int,
    pooled: bool,
    lr: float,
    decay: float,
    programs: int,
    tile: Tile,
    places: Places | None = None,
) -> torch.Tensor:
    """Like the CPU's `train_windows`, with `programs * CENTERS` windows in flight."""
    targets, left, right = batch
    positions = torch.arange(1, len(left) + 1, dtype=torch.int32, device=left.device)
    extent = (positions * (left + right > 0)).max()  # the rest of the batch is padding
    losses = torch.empty(programs, dtype=torch.float32, device=left.device)
    stride = tables.inputs.shape[1]
    weights, scales = places or (None, None)  # Triton compiles the branches for None away
    kernel, arrays = step, [*tables, targets, left, right, weights, scales, extent, losses]
    if tile.is_slice:
        kernel = sliced_step
        arrays.append(losses.new_empty(programs, 2, tile.near, stride))
    kernel[(programs,)](
        *arrays, lr, lr * decay, targets.shape[1], window, stride,
        POOLED=pooled, CENTERS=CENTERS, NEAR=tile.near, COLUMNS=tile.columns,
        num_warps=tile.warps, num_stages=1,
    )  # fmt: skip
    return losses.sum()


@triton.jit
def step(
    inputs: tl.tensor, outputs: tl.tensor, input_scales: tl.tensor, output_scales: tl.tensor,
    offsets: tl.tensor, rows: tl.tensor, targets: tl.tensor, lefts: tl.tensor, rights: tl.tensor,
    places: tl.tensor | None, place_scales: tl.tensor | None,
    extent: tl.tensor, losses: tl.tensor,
    lr: tl.float32, shrink: tl.float32, width: tl.tensor, window: tl.tensor, stride: tl.tensor,
    POOLED: tl.constexpr, CENTERS: tl.constexpr, NEAR: tl.constexpr, COLUMNS: tl.constexpr,
) -> None:  # fmt: skip
    count = tl.load(extent)
    share = tl.cdiv(count, CENTERS * tl.num_programs(0)) * CENTERS
    begin = tl.program_id(0) * share
    column = tl.arange(0, COLUMNS)[None, :]
    loss = tl.zeros((CENTERS,), tl.float32)
    for start in range(begin, tl.minimum(begin + share, count), CENTERS):
        center, near = start + tl.arange(0, CENTERS), start - window + tl.arange(0, NEAR)
        gaps = near[None, :] - center[:, None]  # (CENTERS, NEAR)
        sizes, context, decays = _windows(lefts, rights, center, gaps, count)
        first, length = _bags(offsets, targets + near * width, context, decays)
        words = _compose(inputs, rows, first, length, column, stride)
        vectors = words
        if POOLED:
            vectors = _pool(words, context, sizes, places, gaps, window, column, stride)

        change = tl.zeros_like(vectors)
        for k in range(width):
            which = tl.load(targets + center * width + k, sizes > 0, 0).to(tl.int64)
            place = outputs + which[:, None] * stride + column
            mask = (sizes > 0)[:, None] & (column < stride)
            target = tl.load(place, mask, 0.0, cache_modifier=".cg")
            rate = tl.load(output_scales + which)[:, None]
            scores = _scores(target, vectors, POOLED)
            error, window_losses = _errors(scores, k, context, sizes, lr, POOLED)
            loss += window_losses
            change, moved = _pull(error, target, vectors, change, POOLED)
            tl.atomic_add(place, (moved - shrink * target) * rate, mask, sem="relaxed")

        changes = change
        if POOLED:
            changes = _unpool(change, context, places, gaps, window, column, stride)
        if places is not None:
            _step_places(
                places, place_scales, words, change, context, gaps, window, shrink, column, stride
            )
        _scatter(inputs, input_scales, rows, first, length, changes, decays, shrink, column, stride)
    tl.store(losses + tl.program_id(0), tl.sum(loss))


@triton.jit
def sliced_step(
    inputs: tl.tensor, outputs: tl.tensor, input_scales: tl.tensor, output_scales: tl.tensor,
    offsets: tl.tensor, rows: tl.tensor, targets: tl.tensor, lefts: tl.tensor, rights: tl.tensor,
    places: tl.tensor | None, place_scales: tl.tensor | None,
    extent: tl.tensor, losses: tl.tensor, scratch: tl.tensor,
    lr: tl.float32, shrink: tl.float32, width: tl.tensor, window: tl.tensor, stride: tl.tensor,
    POOLED: tl.constexpr, CENTERS: tl.constexpr, NEAR: tl.constexpr, COLUMNS: tl.constexpr,
) -> None:  # fmt: skip
    """`step`, with the vectors and their change in `scratch`, (programs, 2, NEAR, stride).

    One thread may read there what another wrote, hence the barriers.
    """
    count = tl.load(extent)
    share = tl.cdiv(count, CENTERS * tl.num_programs(0)) * CENTERS
    begin = tl.program_id(0) * share
    sources = tl.arange(0, CENTERS if POOLED else NEAR)[:, None]
    own_vectors = scratch + (tl.program_id(0).to(tl.int64) * 2 * NEAR + sources) * stride
    own_change = own_vectors + NEAR * stride
    loss = tl.zeros((CENTERS,), tl.float32)
    for start in range(begin, tl.minimum(begin + share, count), CENTERS):
        center, near = start + tl.arange(0, CENTERS), start - window + tl.arange(0, NEAR)
        gaps = near[None, :] - center[:, None]  # (CENTERS, NEAR)
        sizes, context, decays = _windows(lefts, rights, center, gaps, count)
        first, length = _bags(offsets, targets + near * width, context, decays)
        for x in range(0, stride, COLUMNS):
            column = x + tl.arange(0, COLUMNS)[None, :]
            vectors = _compose(inputs, rows, first, length, column, stride)
            if POOLED:
                vectors = _pool(vectors, context, sizes, places, gaps, window, column, stride)
            tl.store(own_vectors + column, vectors, column < stride)
            tl.store(own_change + column, tl.zeros_like(vectors), column < stride)
        tl.debug_barrier()

        for k in range(width):
            which = tl.load(targets + center * width + k, sizes > 0, 0).to(tl.int64)
            place = outputs + which[:, None] * stride
            rate = tl.load(output_scales + which)[:, None]
            scores = tl.zeros((CENTERS, 1 if POOLED else NEAR), tl.float32)
            for x in range(0, stride, COLUMNS):
                column = x + tl.arange(0, COLUMNS)[None, :]
                mask = (sizes > 0)[:, None] & (column < stride)
                target = tl.load(place + column, mask, 0.0, cache_modifier=".cg")
                vectors = tl.load(own_vectors + column, column < stride, 0.0)
                scores += _scores(target, vectors, POOLED)
            error, window_losses = _errors(scores, k, context, sizes, lr, POOLED)
            loss += window_losses
            for x in range(0, stride, COLUMNS):
                column = x + tl.arange(0, COLUMNS)[None, :]
                mask = (sizes > 0)[:, None] & (column < stride)
                target = tl.load(place + column, mask, 0.0, cache_modifier=".cg")
                vectors = tl.load(own_vectors + column, column < stride, 0.0)
                change = tl.load(own_change + column, column < stride, 0.0)
                change, moved = _pull(error, target, vectors, change, POOLED)
                tl.debug_barrier()
                tl.store(own_change + column, change, column < stride)
                tl.atomic_add(place + column, (moved - shrink * target) * rate, mask, sem="relaxed")
            tl.debug_barrier()

        for x in range(0, stride, COLUMNS):
            column = x + tl.arange(0, COLUMNS)[None, :]
            change = tl.load(own_change + column, column < stride, 0.0)
            changes = change
            if POOLED:
                changes = _unpool(change, context, places, gaps, window, column, stride)
            if places is not None:
                words = _compose(inputs, rows, first, length, column, stride)
                _step_places(
                    places, place_scales, words, change, context, gaps, window, shrink, column,
                    stride,
                )  # fmt: skip
            _scatter(
                inputs, input_scales, rows, first, length, changes, decays, shrink, column, stride
            )
        tl.debug_barrier()
    tl.store(losses + tl.program_id(0), tl.sum(loss))


@triton.jit
def _windows(
    lefts: tl.tensor, rights: tl.tensor, center: tl.tensor, gaps: tl.tensor, count: tl.tensor
) -> tuple[tl.tensor, tl.tensor, tl.tensor]:
    """Each centre's number of context words, who they are, and which inputs are centres."""
    left = tl.load(lefts + center, center < count, 0)
    right = tl.load(rights + center, center < count, 0)
    context = ((gaps >= -left[:, None]) & (gaps <= right[:, None]) & (gaps != 0)).to(tl.float32)
    decays = tl.sum(((gaps == 0) & (left + right > 0)[:, None]).to(tl.float32), 0)
    return left + right, context, decays


@triton.jit
def _bags(
    offsets: tl.tensor, words: tl.tensor, context: tl.tensor, decays: tl.tensor
) -> tuple[tl.tensor, tl.tensor]:
    """Where each input's list of rows starts, and its length: zero if no window needs it."""
    needed = tl.sum(context, 0) + decays > 0
    word = tl.load(words, needed, 0)
    first = tl.load(offsets + word, needed, 0)
    return first, (tl.load(offsets + word + 1, needed, 0) - first).to(tl.int32)


@triton.jit
def _compose(
    inputs: tl.tensor, rows: tl.tensor, first: tl.tensor, length: tl.tensor,
    column: tl.tensor, stride: tl.tensor,
) -> tl.tensor:  # fmt: skip
    """The vector of each word near the centres: the mean of its rows."""
    means = tl.zeros((first.shape[0], column.shape[1]), tl.float32)
    for r in range(tl.max(length)):
        row = tl.load(rows + first + r, r < length, 0).to(tl.int64)
        held = (r < length)[:, None] & (column < stride)
        means += tl.load(inputs + row[:, None] * stride + column, held, 0.0, cache_modifier=".cg")
    return means / tl.maximum(length, 1)[:, None]


@triton.jit
def _in_place(
    place: tl.tensor, context: tl.tensor, gaps: tl.tensor, window: tl.tensor
) -> tl.tensor:
    """`context`, with only the word in one place of each window."""
    return tl.where(gaps == place - window + (place >= window), context, 0.0)


@triton.jit
def _pool(
    words: tl.tensor, context: tl.tensor, sizes: tl.tensor, places: tl.tensor | None,
    gaps: tl.tensor, window: tl.tensor, column: tl.tensor, stride: tl.tensor,
) -> tl.tensor:  # fmt: skip
    """The mean of each window's words, each times the weights of its place if there are any."""
    if places is None:
        total = tl.dot(context, words)
    else:
        total = tl.zeros((context.shape[0], words.shape[1]), tl.float32)
        for place in range(2 * window):
            home = places + place * stride + column
            weights = tl.load(home, column < stride, 0.0, cache_modifier=".cg")
            total += tl.dot(_in_place(place, context, gaps, window), words) * weights
    return total / tl.maximum(sizes, 1)[:, None]


@triton.jit
def _unpool(
    change: tl.tensor, context: tl.tensor, places: tl.tensor | None,
    gaps: tl.tensor, window: tl.tensor, column: tl.tensor, stride: tl.tensor,
) -> tl.tensor:  # fmt: skip
    """Give the whole of a mean's change to each of the words that it was pooled from."""
    if places is None:
        changes = tl.dot(tl.trans(context), change)
    else:
        changes = tl.zeros((context.shape[1], change.shape[1]), tl.float32)
        for place in range(2 * window):
            home = places + place * stride + column
            weights = tl.load(home, column < stride, 0.0, cache_modifier=".cg")
            changes += tl.dot(tl.trans(_in_place(place, context, gaps, window)), change * weights)
    return changes


@triton.jit
def _step_places(
    places: tl.tensor, scales: tl.tensor, words: tl.tensor, change: tl.tensor, context: tl.tensor,
    gaps: tl.tensor, window: tl.tensor, shrink: tl.tensor, column: tl.tensor, stride: tl.tensor,
) -> None:  # fmt: skip
    predictions = tl.sum(tl.max(context, 1))
    tl.debug_barrier()  # `_unpool` must have read the weights
    for place in range(2 * window):
        home = places + place * stride + column
        in_place = tl.dot(_in_place(place, context, gaps, window), words)
        moved = tl.sum(in_place * change, 0, keep_dims=True)
        decay = shrink * predictions * tl.load(home, column < stride, 0.0, cache_modifier=".cg")
        scale = tl.load(scales + place)
        tl.atomic_add(home, (moved - decay) * scale, column < stride, sem="relaxed")


@triton.jit
def _scores(target: tl.tensor, vectors: tl.tensor, POOLED: tl.constexpr) -> tl.tensor:
    if POOLED:
        scores = tl.sum(target * vectors, 1, keep_dims=True)
    else:
        scores = tl.dot(target, tl.trans(vectors))
    return scores


@triton.jit
def _errors(
    scores: tl.tensor, k: tl.tensor, context: tl.tensor, sizes: tl.tensor, lr: tl.tensor,
    POOLED: tl.constexpr,
) -> tuple[tl.tensor, tl.tensor]:  # fmt: skip
    """lr * (label - sigmoid(score)) for column `k` of the targets, and each window's loss."""
    sign = tl.where(k == 0, 1.0, -1.0)
    wrong = -sign * scores
    counted = (sizes > 0)[:, None].to(tl.float32) if POOLED else context
    softplus = tl.maximum(wrong, 0.0) + tl.log(1 + tl.exp(-tl.abs(wrong)))
    return counted * sign * lr * tl.sigmoid(wrong), tl.sum(counted * softplus, 1)


@triton.jit
def _pull(
    error: tl.tensor, target: tl.tensor, vectors: tl.tensor, change: tl.tensor, POOLED: tl.constexpr
) -> tuple[tl.tensor, tl.tensor]:
    """The vectors' change so far, and the targets' own."""
    if POOLED:
        change += error * target
        moved = error * vectors
    else:
        change += tl.dot(tl.trans(error), target)
        moved = tl.dot(error, vectors)
    return change, moved


@triton.jit
def _scatter(
    inputs: tl.tensor, input_scales: tl.tensor,
    rows: tl.tensor, first: tl.tensor, length: tl.tensor,
    changes: tl.tensor, decays: tl.tensor, shrink: tl.tensor, column: tl.tensor, stride: tl.tensor,
) -> None:  # fmt: skip
    for r in range(tl.max(length)):
        row = tl.load(rows + first + r, r < length, 0).to(tl.int64)
        home = inputs + row[:, None] * stride + column
        held = (r < length)[:, None] & (column < stride)
        decay = shrink * tl.load(home, held & (decays * shrink > 0)[:, None], 0.0)
        scale = tl.load(input_scales + row)[:, None]
        tl.atomic_add(home, (changes - decay) * scale, held, sem="relaxed")
