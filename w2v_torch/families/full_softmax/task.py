"""The full softmax over the counts: one softmax for each word, and not one for each token."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import nn

from w2v_torch.config import Settings
from w2v_torch.families.full_softmax.loss import CountLoss, Rows
from w2v_torch.families.windows.table_task import TableTask
from w2v_torch.features.matrices import count_windows
from w2v_torch.text.corpus import Corpus
from w2v_torch.text.sampler import Sampler
from w2v_torch.training.steps.optimizers import ADAPTIVE
from w2v_torch.training.task import Loss

MOST_DRAWS, DRAWN_TOKENS = 4, 10_000_000  # over which subsampling and reach are averaged
FEWEST_UNITS = 2_048  # so that a small vocabulary with much text still makes many steps an epoch
LIGHTEST_UNIT = 10  # pairs
MOST_ROWS, MOST_SCORES = 256, 1 << 25  # in a step
FEWEST_STEPS = 200  # in a run
FULL_RATE_PAIRS = 20  # under SGD, a row that meets more in one step takes their mean, this often
VISIT_STIFFNESS = 0.1  # how much of an input row's error one unit removes


def expected_counts(sampler: Sampler, seed: int, threads: int) -> Any:
    """(centers, contexts). Where windows are drawn at random, it is the mean of several epochs."""
    is_random = sampler.sampling.shrink_window or sampler.keep.min() < 1
    draws = min(math.ceil(DRAWN_TOKENS / len(sampler.ids)), MOST_DRAWS) if is_random else 1
    total = count_windows(sampler, seed * MOST_DRAWS, threads)
    for draw in range(1, draws):
        total += count_windows(sampler, seed * MOST_DRAWS + draw, threads)
    total.data /= draws
    return total


class CountTask(TableTask):
    """A unit is a word's row of counts. A common word's row is shared out among several units.

    The held-out windows, the probes, the path and the result are those of the window task.
    """

    steps_per_draw = 1

    def __init__(
        self, settings: Settings, corpus: Corpus, module: nn.Module, device: torch.device
    ) -> None:
        super().__init__(settings, corpus, module, device)
        counts = expected_counts(self.sampler, settings.seed, settings.threads)
        as_center = counts.sum(axis=1, dtype=float)
        as_context = counts.sum(axis=0, dtype=float)
        self.context_share = torch.tensor(as_context / max(as_context.sum(), 1), device=device)
        self.context_share = self.context_share.float()
        if settings.model.frequency_bias:
            smoothed = as_context + 1  # or a word from `init` that never occurs is impossible
            self.module.bias[:] = torch.from_numpy(np.log(smoothed / smoothed.sum()))

        usual = max(as_center.sum() / max(len(corpus.words), FEWEST_UNITS), LIGHTEST_UNIT)
        self.visits = np.maximum(np.round(as_center / usual), 1).astype(int)
        self.unit_words = np.arange(len(corpus.words)).repeat(self.visits)
        self.unit_pairs = (as_center / self.visits).astype(np.float32)
        counts.data /= as_center.astype(np.float32).repeat(np.diff(counts.indptr))
        self.observed = counts  # P(context | center)
        self._scores = torch.empty(0)
        self.units, self.examples_per_unit = len(self.unit_words), 1.0
        most_rows = min(MOST_ROWS, MOST_SCORES / len(corpus.words))
        self.minibatch = math.ceil(min(self.examples / FEWEST_STEPS, most_rows))

        steps = max(self.units / self.batch_size, 1)
        in_a_step = {
            "input.weight": as_center / np.minimum(self.visits, steps),
            "output.weight": as_context / steps,
        }
        self.step_scales = {name: self._scales(pairs) for name, pairs in in_a_step.items()}
        # Every step moves all the output rows, so ranks take their mean, as for any dense layer.
        self.hits = {"input.weight": as_center / self.units}
        self.stiffness = {"input.weight": VISIT_STIFFNESS / usual}

    def _scales(self, pairs: np.ndarray) -> np.ndarray:
        most = 1 if self.settings.optimizer.name in ADAPTIVE else None
        return 1 / (pairs / FULL_RATE_PAIRS).clip(1, most).astype(np.float32)

    def crowding(self, name: str, workers: float, examples: float = 1) -> np.ndarray:
        """`step_scales` already allow for the pairs that meet in a step."""
        return np.ones(len(self.corpus.words), np.float32)

    def curvature(self, name: str) -> torch.Tensor:
        return torch.tensor(self.stiffness[name], device=self.device)

    def draw(self, units: np.ndarray, seed: int) -> Any:
        centers, visits = np.unique(self.unit_words[units], return_counts=True)
        rows = self.observed[centers]
        lengths = np.diff(rows.indptr)
        pairs = self.unit_pairs[centers] * visits.astype(np.float32)
        cells = rows.indices + (np.arange(len(centers)) * rows.shape[1]).repeat(lengths)
        parts = (centers, pairs, cells, rows.data * pairs.repeat(lengths), rows.data)
        return Rows(*(torch.as_tensor(part, device=self.device) for part in parts))

    def losses(self, batch: Any, units: int) -> Iterator[Loss]:
        module, outputs = self.module, self.module.output.weight
        if len(self._scores) < len(batch.centers):
            self._scores = outputs.new_empty(len(batch.centers), len(outputs))
        inputs, scores = module.embed(batch.centers), self._scores[: len(batch.centers)]
        loss = Loss(CountLoss.apply(inputs, outputs, module.bias, batch, scores), batch.pairs.sum())
        if self.settings.optimizer.weight_decay:
            of_inputs = batch.pairs @ inputs.square().sum(1)
            of_outputs = loss.predictions * (self.context_share @ outputs.square().sum(1))
            loss = loss._replace(penalty=(of_inputs + of_outputs) / 2)
        yield loss
