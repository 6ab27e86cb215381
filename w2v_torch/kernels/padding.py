"""A module's own table in the layout that the kernels take."""

import torch
from torch import nn

from w2v_torch.kernels.simd import CACHE_LINE, padded_zeros


def pad_in_place(parameter: nn.Parameter) -> torch.Tensor:
    """Move a table to aligned, padded rows and return those. The parameter becomes their view."""
    rows, columns = parameter.shape
    if parameter.is_cuda:
        padded = parameter.new_zeros(rows, columns + -columns % CACHE_LINE)
    else:
        padded = torch.from_numpy(padded_zeros(rows, columns))
    padded[:, :columns] = parameter.data
    parameter.data = padded[:, :columns]
    return padded
