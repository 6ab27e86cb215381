"""A batch of small matrix products, with a faster backward pass than torch's own."""

from typing import Any

import torch
from torch import Tensor


class RowProducts(torch.autograd.Function):
    """`left @ right.mT`: the product of each row of `left` with each row of `right`.

    torch would work out the gradient of `right` transposed, and then copy it into rows.
    """

    generate_vmap_rule = True  # so that `torch.func` works

    @staticmethod
    def forward(left: Tensor, right: Tensor) -> Tensor:
        return left @ right.mT

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Tensor, ...], output: Tensor) -> None:
        ctx.save_for_backward(*inputs)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor]:
        left, right = ctx.saved_tensors
        gradient = gradient.to(left.dtype)  # under autocast, it has fewer digits
        return gradient @ right, gradient.mT @ left
