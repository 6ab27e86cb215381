"""FastText: skip-gram in which a word's input is the mean of its own row and its n-grams' rows."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

from w2v_torch.limits import check_size
from w2v_torch.models.word2vec import SkipGram, undivided_mean
from w2v_torch.text.ragged import Ragged
from w2v_torch.text.subwords import Subwords


class FastText(SkipGram):
    offsets: Tensor
    rows: Tensor

    def __init__(
        self,
        words: Sequence[str],
        dim: int = 100,
        sparse: bool = False,
        subwords: Subwords | None = None,
        min_n: int = 3,
        max_n: int = 6,
        buckets: int = 2_000_000,
    ) -> None:
        super().__init__(len(words), dim, sparse)
        self.subwords = subwords or Subwords.of(words, min_n, max_n, buckets)
        size = len(words) + len(self.subwords.used)
        check_size(size, dim, "model.dim or model.buckets")
        self.input = self._table(size, dim, sparse, spread=1 / dim)
        offsets, rows = self.subwords.bags(words)
        self.register_buffer("offsets", torch.from_numpy(offsets), persistent=False)
        self.register_buffer("rows", torch.from_numpy(rows), persistent=False)

    @property
    def bags(self) -> Ragged:
        return Ragged(self.offsets.cpu().numpy(), self.rows.cpu().numpy())

    def embed(self, words: Tensor) -> Tensor:
        distinct, where = words.unique(return_inverse=True)
        rows, starts, lengths = self._rows(distinct)
        table = self.input
        sums = F.embedding_bag(rows, table.weight, starts, mode="sum", sparse=table.sparse)
        return F.embedding(where, undivided_mean(sums, lengths[:, None]))

    def squared_norms(self, words: Tensor) -> Tensor:
        rows, starts, _ = self._rows(words)
        squares = self.input(rows).square().sum(-1)
        return torch.segment_reduce(squares, "sum", offsets=F.pad(starts, (0, 1), value=len(rows)))

    def _rows(self, words: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The words' rows end to end, where each word's start, and how many it has."""
        lengths = self.offsets[words + 1] - self.offsets[words]
        starts = lengths.cumsum(0) - lengths
        shifts = (self.offsets[words] - starts).repeat_interleave(lengths)
        places = torch.arange(len(shifts), device=words.device) + shifts
        return self.rows[places].long(), starts, lengths
