"""A lookup table that imitates a contextual encoder."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F


class TokenTable(nn.Module):
    """A text's vector is the sum of its tokens' rows, and should point where the teacher's does."""

    def __init__(self, vocabulary_size: int, dim: int) -> None:
        super().__init__()
        self.rows = nn.Embedding.from_pretrained(torch.zeros(vocabulary_size, dim), freeze=False)

    def start_from(self, rows: Tensor) -> None:
        with torch.no_grad():
            self.rows.weight.copy_(rows)

    def embed(self, ids: Tensor) -> Tensor:
        return self.rows(ids)

    def forward(self, ids: Tensor, offsets: Tensor, teacher: Tensor) -> Tensor:
        """`ids` are the texts end to end, `offsets` their starts, and `teacher` (texts, dim)."""
        distinct, places = ids.unique(return_inverse=True)  # so the gradient has one row for each
        sums = F.embedding_bag(places, self.embed(distinct), offsets, mode="sum")
        return (1 - F.cosine_similarity(sums, teacher)).mean()
