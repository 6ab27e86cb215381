"""CBOW with subwords and position weights (Mikolov et al. 2018, section 2.2)."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from w2v_torch.errors import W2VError
from w2v_torch.models.fasttext import FastText
from w2v_torch.text.subwords import Subwords


class Positional(FastText):
    """Each place in the window has a vector that multiplies the vector of the word in it.

    `context` is (windows, 2 * window), from the farthest place on the left to that on the right.
    """

    pooled = True

    def __init__(
        self,
        words: Sequence[str],
        dim: int = 100,
        sparse: bool = False,
        subwords: Subwords | None = None,
        window: int = 10,
        min_n: int = 3,
        max_n: int = 5,
        buckets: int = 2_000_000,
    ) -> None:
        super().__init__(words, dim, sparse, subwords, min_n, max_n, buckets)
        self.places = nn.Parameter(torch.ones(2 * window, dim))

    def forward(self, center: Tensor, context: Tensor, noise: Tensor) -> Tensor:
        if context.shape[1:] != (len(self.places),):
            raise W2VError(
                f"context is {tuple(context.shape)}, but Positional needs "
                f"(windows, {len(self.places)}): a column for each place, with -1 in the empty ones"
            )
        context, present = self._context(context)
        return self._contrast_mean(self.embed(context) * self.places, present, center, noise)
