"""-Σ count(center, context) log P(context | center), over some rows of the count matrix."""

from typing import Any, NamedTuple

import torch
from torch import Tensor


class Rows(NamedTuple):
    centers: Tensor  # (rows,)
    pairs: Tensor  # (rows,): how many each row stands for
    cells: Tensor  # where a row has a count, as places in a flattened (rows, vocabulary)
    counts: Tensor  # of those cells
    shares: Tensor  # each count as a share of its row's pairs


class CountLoss(torch.autograd.Function):
    """The gradient of a row's scores is its pairs times (predicted - observed), as in the lectures.

    It is worked out in place in `scores`, a (rows, vocabulary) table that every step reuses.
    Autograd would make four such tables a step, and take nearly twice the time.
    """

    @staticmethod
    def forward(
        ctx: Any, inputs: Tensor, outputs: Tensor, bias: Tensor, rows: Rows, scores: Tensor
    ) -> Tensor:
        torch.addmm(bias, inputs, outputs.T, out=scores)
        log_predicted = torch.log_softmax(scores, 1, out=scores).view(-1)
        loss = -rows.counts @ log_predicted.index_select(0, rows.cells)
        errors = log_predicted.exp_().index_add_(0, rows.cells, -rows.shares).view_as(scores)
        ctx.save_for_backward(inputs, outputs, rows.pairs[:, None], errors)
        return loss

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        inputs, outputs, pairs, errors = ctx.saved_tensors
        weights = gradient * pairs
        return errors @ outputs * weights, errors.T @ (inputs * weights), None, None, None
