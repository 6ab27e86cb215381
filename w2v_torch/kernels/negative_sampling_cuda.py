"""The step of `negative_sampling.py` in Triton, for CUDA, on the same tables and the same batch.

A program takes `CENTERS` neighbouring windows at a time. It loads the inputs near them once,
meets each column of targets with small matrix products under a mask of who is whose context,
and adds the changes back atomically.
"""

import torch
import triton
import triton.language as tl

from w2v_torch.kernels.negative_sampling import Tables

CENTERS = 16
MAX_TILE = 16_384  # floats of inputs that a program can keep in fast memory


def tile_shape(window: int, stride: int) -> dict[str, int]:
    near, columns = map(triton.next_power_of_2, (CENTERS + 2 * window, max(stride, 16)))
    return {"CENTERS": CENTERS, "NEAR": near, "COLUMNS": columns}


def train_windows(
    tables: Tables,
    batch: tuple[torch.Tensor, torch.Tensor, torch.Tensor],
    window: int,
    pooled: bool,
    lr: float,
    decay: float,
    programs: int,
) -> torch.Tensor:
    """Like the CPU's `train_windows`, with `programs * CENTERS` windows in flight."""
    targets, left, right = batch
    positions = torch.arange(1, len(left) + 1, dtype=torch.int32, device=left.device)
    extent = (positions * (left + right > 0)).max()  # the rest of the batch is padding
    losses = torch.empty(programs, dtype=torch.float32, device=left.device)
    stride = tables.inputs.shape[1]
    shape = tile_shape(window, stride)
    step[(programs,)](
        *tables, targets, left, right, extent, losses, lr, lr * decay, targets.shape[1], window,
        stride, POOLED=pooled, **shape,
        num_warps=4 if shape["NEAR"] * shape["COLUMNS"] <= 4096 else 8, num_stages=1,
    )  # fmt: skip
    return losses.sum()


@triton.jit
def step(
    inputs: tl.tensor, outputs: tl.tensor, input_rates: tl.tensor, output_rates: tl.tensor,
    offsets: tl.tensor, rows: tl.tensor, targets: tl.tensor, lefts: tl.tensor, rights: tl.tensor,
    extent: tl.tensor, losses: tl.tensor,
    lr: tl.float32, shrink: tl.float32, width: tl.tensor, window: tl.tensor, stride: tl.tensor,
    POOLED: tl.constexpr, CENTERS: tl.constexpr, NEAR: tl.constexpr, COLUMNS: tl.constexpr,
) -> None:  # fmt: skip
    count = tl.load(extent)
    share = tl.cdiv(count, CENTERS * tl.num_programs(0)) * CENTERS
    begin = tl.program_id(0) * share
    column = tl.arange(0, COLUMNS)[None, :]
    in_row = column < stride
    loss = tl.zeros((CENTERS,), tl.float32)
    for start in range(begin, tl.minimum(begin + share, count), CENTERS):
        center, near = start + tl.arange(0, CENTERS), start - window + tl.arange(0, NEAR)
        left = tl.load(lefts + center, center < count, 0)
        right = tl.load(rights + center, center < count, 0)
        active = left + right > 0
        gap = near[None, :] - center[:, None]  # (CENTERS, NEAR)
        context = ((gap >= -left[:, None]) & (gap <= right[:, None]) & (gap != 0)).to(tl.float32)
        decays = tl.sum(((gap == 0) & active[:, None]).to(tl.float32), 0)
        needed = tl.sum(context, 0) + decays > 0

        word = tl.load(targets + near * width, needed, 0)
        first = tl.load(offsets + word, needed, 0)
        length = (tl.load(offsets + word + 1, needed, 0) - first).to(tl.int32)
        means = tl.zeros((NEAR, COLUMNS), tl.float32)
        for r in range(tl.max(length)):
            row = tl.load(rows + first + r, r < length, 0).to(tl.int64)
            home, held = inputs + row[:, None] * stride + column, (r < length)[:, None] & in_row
            means += tl.load(home, held, 0.0, cache_modifier=".cg")
        means /= tl.maximum(length, 1)[:, None]
        vectors = tl.dot(context, means) / tl.maximum(left + right, 1)[:, None] if POOLED else means

        change = tl.zeros_like(vectors)
        for k in range(width):
            which = tl.load(targets + center * width + k, active, 0).to(tl.int64)
            place, mask = outputs + which[:, None] * stride + column, active[:, None] & in_row
            target = tl.load(place, mask, 0.0, cache_modifier=".cg")
            rate = tl.load(output_rates + which)[:, None]
            sign = tl.where(k == 0, 1.0, -1.0)
            if POOLED:
                wrong = -sign * tl.sum(target * vectors, 1, keep_dims=True)
                counted = active[:, None].to(tl.float32)
            else:
                wrong = -sign * tl.dot(target, tl.trans(vectors))
                counted = context
            softplus = tl.maximum(wrong, 0.0) + tl.log(1 + tl.exp(-tl.abs(wrong)))
            loss += tl.sum(counted * softplus, 1)
            error = counted * sign * lr * tl.sigmoid(wrong)
            if POOLED:
                change += error * target
                moved = error * vectors
            else:
                change += tl.dot(tl.trans(error), target)
                moved = tl.dot(error, vectors)
            tl.atomic_add(place, (moved - shrink * target) * rate, mask, sem="relaxed")

        changes = tl.dot(tl.trans(context), change) if POOLED else change
        for r in range(tl.max(length)):
            row = tl.load(rows + first + r, r < length, 0).to(tl.int64)
            home, held = inputs + row[:, None] * stride + column, (r < length)[:, None] & in_row
            decay = shrink * tl.load(home, held & (decays * shrink > 0)[:, None], 0.0)
            scale = tl.load(input_rates + row)[:, None]
            tl.atomic_add(home, (changes - decay) * scale, held, sem="relaxed")
    tl.store(losses + tl.program_id(0), tl.sum(loss))
