"""Train a table so that its sum over each span points where the teacher's vector does."""

import logging
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from w2v_torch.config import Settings
from w2v_torch.errors import Interrupted
from w2v_torch.families.distillation.rows import (
    starting_rows,
    token_shares,
    tokens_to_read,
    whitened,
)
from w2v_torch.families.distillation.teacher import Teacher, forget
from w2v_torch.inference.modules import build, explained
from w2v_torch.inference.token_ids import take
from w2v_torch.inference.token_vectors import TokenVectors
from w2v_torch.inference.vectors import read_only
from w2v_torch.inference.word_modules import embed_words
from w2v_torch.text.ragged import Ragged
from w2v_torch.training.distributed.ranks import Ranks
from w2v_torch.training.steps.optimizers import choose_gradients
from w2v_torch.training.task import Task

log = logging.getLogger(__name__)

HELD_SHARE, MOST_HELD = 0.02, 2_000

Batch = tuple[Tensor, Tensor, Tensor]  # the arguments of the module's `forward`


class DistillationTask(Task):
    """A unit is a span. The spans are in random order, and the last few are held out."""

    def __init__(
        self, settings: Settings, teacher: Teacher, spans: Ragged, counts: np.ndarray
    ) -> None:
        model, size = settings.model, len(spans.lengths)
        module = build(model.definition, (len(counts), teacher.dim), model.to_dict(), settings.seed)
        choose_gradients(module, settings.optimizer)
        super().__init__(module, size - min(int(HELD_SHARE * size), MOST_HELD))
        self.settings, self.teacher, self.spans, self.counts = settings, teacher, spans, counts
        self.held = np.arange(self.units, size)
        self.targets = np.zeros((size, teacher.dim), np.float16)  # until the teacher has read
        self.words = teacher.token_ids.vocabulary()
        self.shares = token_shares(self.words, counts)

    @contextmanager
    def working_in(self, folder: Path | None, ranks: Ranks) -> Iterator[None]:
        try:
            self._ask_teacher(folder, ranks)
        except KeyboardInterrupt:
            raise Interrupted(signal.SIGINT, 0, folder) from None
        yield
        if folder and self.position == self.units * self.epochs:
            forget(folder)

    def _ask_teacher(self, folder: Path | None, ranks: Ranks) -> None:
        ranks.require_same(self.fingerprint, "data")
        tokens, size = tokens_to_read(self.counts), len(self.targets)
        log.info(
            f"the teacher reads {size:,} spans, of which {len(self.held):,} are held out, "
            f"and {len(tokens):,} tokens alone"
        )
        singles = Ragged.from_lengths(np.ones(len(tokens), int), tokens)
        vectors = self.teacher.read(self.spans.extended(singles), folder, ranks)
        self.targets, alone = vectors[:size], vectors[size:].astype(np.float32)
        if self.position == 0:
            rows = starting_rows(tokens, alone, self.teacher.input_rows(), self.shares)
            with explained(self.module, "start_from(rows)"):
                self.module.start_from(torch.from_numpy(rows).to(self.device))  # type: ignore[operator]
            ranks.share_weights(self.module)

    def draw(self, units: np.ndarray, seed: int) -> Batch:
        offsets, ids = take(self.spans, units)
        arrays = ids.astype(np.int64), offsets[:-1], self.targets[units].astype(np.float32)
        ids_tensor, starts, teacher = (torch.from_numpy(one).to(self.device) for one in arrays)
        return ids_tensor, starts, teacher

    def loss(self, batch: Batch) -> Tensor:
        with explained(self.module, "forward(ids, offsets, teacher)"):
            return self.module(*batch)

    def validate(self) -> dict[str, float]:
        if not len(self.held):
            return {}
        return {"loss/held_out": self.loss(self.draw(self.held, 0)).item()}

    def result(self) -> TokenVectors:
        model = self.settings.model
        rows = embed_words(self.module, np.arange(len(self.words)))
        vectors = TokenVectors(
            self.words,
            read_only(whitened(rows, self.shares, self.counts) if model.whiten else rows),
            self.counts,
            weights=self.weights() if model.is_own else {},
            settings=self.settings.to_dict(),
            token_ids=self.teacher.token_ids,
        )
        vectors.use_class(type(self.module))
        return vectors

    @property
    def items(self) -> tuple[int, str]:
        return int(self.spans.offsets[self.units]), "tokens"

    @cached_property
    def fingerprint(self) -> int:
        return self.teacher.fingerprint(self.spans)
