"""Skip-gram and CBOW: words learn their vectors by predicting one another.

Each `forward` takes word ids. `center` is (windows,), `context` is (windows, places) with -1 in
the empty places or just (windows,), and `noise` is (windows, negatives). It returns the mean loss
of a prediction.
"""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from w2v_torch.models.row_products import RowProducts
from w2v_torch.text.ragged import Ragged


def undivided_mean(total: Tensor, count: Tensor) -> Tensor:
    """The mean, with the gradient of the sum: word2vec's rule, so its learning rates carry over."""
    return total + (total / count - total).detach()


class WordPredictor(nn.Module):
    """An input and an output vector for each word. `sparse=False` suits any torch optimizer."""

    pooled = False  # whether a window makes one prediction, rather than one for each context word

    def __init__(self, vocabulary_size: int, dim: int = 100, sparse: bool = False) -> None:
        super().__init__()
        self.input = self._table(vocabulary_size, dim, sparse, spread=1 / dim)
        self.output = self._table(vocabulary_size, dim, sparse, spread=0)

    @staticmethod
    def _table(rows: int, dim: int, sparse: bool, spread: float) -> nn.Embedding:
        weight = torch.zeros(rows, dim)
        if spread:
            weight.uniform_(-spread, spread)
        return nn.Embedding(rows, dim, sparse=sparse, _weight=weight)

    @property
    def bags(self) -> Ragged:
        """The rows of `input` whose mean is each word's vector."""
        words = np.arange(self.output.num_embeddings)
        return Ragged.from_lengths(np.ones_like(words), words)

    def embed(self, words: Tensor) -> Tensor:
        return self.input(words)

    def squared_norms(self, words: Tensor) -> Tensor:
        """Of each word's input rows, for the L2 penalty."""
        return self.input(words).square().sum(-1)

    def _context(self, context: Tensor) -> tuple[Tensor, Tensor]:
        context = context.reshape(len(context), -1)
        return context.clamp(min=0), context >= 0

    def _contrast(self, inputs: Tensor, center: Tensor, noise: Tensor) -> Tensor:
        """-log σ(input · center) - Σ log σ(-input · noise), for inputs of (windows, n, dim)."""
        targets = self.output(torch.column_stack([center, noise]))
        scores = RowProducts.apply(inputs, targets)
        is_noise = torch.arange(targets.shape[1], device=scores.device) > 0
        return F.softplus(scores * (2 * is_noise - 1)).sum(-1)

    def _contrast_mean(
        self, inputs: Tensor, present: Tensor, center: Tensor, noise: Tensor
    ) -> Tensor:
        """The loss of a window whose one input is the mean of those that are present."""
        count = present.sum(1, keepdim=True)
        mean = undivided_mean((inputs * present[..., None]).sum(1), count.clamp(min=1))
        losses = self._contrast(mean[:, None], center, noise)
        return (losses * (count > 0)).sum() / (count > 0).sum().clamp(min=1)


class SkipGram(WordPredictor):
    """Each context word tells the centre word from noise.

    Every pair of neighbours occurs both ways round, so this is the same as the centre predicting
    its context, and it lets one draw of noise serve the whole window.
    """

    def forward(self, center: Tensor, context: Tensor, noise: Tensor) -> Tensor:
        context, present = self._context(context)
        losses = self._contrast(self.embed(context), center, noise)
        return (losses * present).sum() / present.sum().clamp(min=1)


class CBOW(WordPredictor):
    """The mean of the context words tells the centre word from noise."""

    pooled = True

    def forward(self, center: Tensor, context: Tensor, noise: Tensor) -> Tensor:
        context, present = self._context(context)
        return self._contrast_mean(self.embed(context), present, center, noise)


class SkipGramSoftmax(WordPredictor):
    """The exact objective: P(context | center) = exp(v'_context · v_center) / Z(center).

    `bias` is added to each context's score. It is never trained, and is zero unless it is filled.
    """

    bias: Tensor

    def __init__(self, vocabulary_size: int, dim: int = 100, sparse: bool = False) -> None:
        super().__init__(vocabulary_size, dim, sparse)
        self.register_buffer("bias", torch.zeros(vocabulary_size))

    def forward(self, center: Tensor, context: Tensor, noise: Tensor | None = None) -> Tensor:
        context, present = self._context(context)
        scores = F.linear(self.embed(center), self.output.weight, self.bias)
        losses = -scores.log_softmax(-1).gather(1, context)
        return (losses * present).sum() / present.sum().clamp(min=1)
