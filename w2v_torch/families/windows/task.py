"""The task of the word2vec family: a corpus, its sampler, and a module that predicts words."""

import math
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from w2v_torch.config import Settings
from w2v_torch.errors import W2VError
from w2v_torch.families.baskets import held_out_scores
from w2v_torch.families.windows.probes import Probes
from w2v_torch.features.matrices import mean_repeats
from w2v_torch.inference.modules import explained
from w2v_torch.inference.vectors import Origin, Vectors
from w2v_torch.inference.weighting import Weighting
from w2v_torch.inference.word_modules import embed_words
from w2v_torch.text.corpus import Corpus
from w2v_torch.text.device_sampler import DeviceSampler
from w2v_torch.text.sampler import NOISE_USES, Sampler, Sampling, Windows
from w2v_torch.training.task import Loss, Task

MAX_PATH_WORDS = 200  # a two-dimensional run this small records each word's path
# A row's Hessian is σ' E[p pᵀ] over the vectors p that it meets. In training these are typical:
TYPICAL_SLOPE = 0.1  # σ'
TYPICAL_SQUARE = 2.0  # the largest eigenvalue of E[p pᵀ]
LIKELY_RIVALS = 5  # of the true word in a full softmax, which pull on it as noise words would
MAX_SCORES = 1 << 23  # of the full softmax, held at once
MAX_TARGETS = 1 << 22  # of held-out windows, drawn at once
_SHAPES = (
    "center is (windows,), context (windows, places) with -1 in empty places, "
    "and noise (windows, negatives)"
)

Minibatch = tuple[Tensor, Tensor, Tensor]  # center, context, noise


class WindowTask(Task):
    """For any module with `forward(center, context, noise)` and `embed(ids)`."""

    module: Any
    steps_per_draw = 8
    largest_weight = 300.0
    is_in_result = True

    def __init__(
        self, settings: Settings, corpus: Corpus, module: nn.Module, device: torch.device
    ) -> None:
        model = self.model = settings.model
        self.settings, self.corpus, self.device = settings, corpus, device
        # In skip-gram with subwords the inputs take most of the time, so reuse only costs quality.
        uses = 1 if model.max_n and not model.is_pooled else NOISE_USES
        noise = (model.noise_words, model.noise_exponent, uses)
        sampling = Sampling(model.window, model.shrink_window, model.subsample, *noise)
        self.sampler = Sampler(corpus, sampling)
        self.source = self.sampler if device.type == "cpu" else DeviceSampler(self.sampler, device)
        super().__init__(module, self.sampler.spans)
        self.examples_per_unit = float(corpus.counts @ self.sampler.keep) / self.units
        outcomes = len(corpus.words) + 1 if model.is_full_softmax else 2 ** (1 + model.negatives)
        self.chance_loss = math.log(outcomes)
        self.minibatch = self._default_minibatch()
        self.is_pooled = bool(getattr(module, "pooled", False))
        self.hits, self.stiffness, self.step_scales = self._describe_tables()
        self.counts = corpus.counts
        self.is_weighted = True  # in `Vectors.embed`
        self.path: list[np.ndarray] = []

    @property
    def items(self) -> tuple[int, str]:
        return self.corpus.size, "words"

    @property
    def fingerprint(self) -> int:
        return self.corpus.fingerprint

    def _default_minibatch(self) -> int:
        """As large as keeps the device busy, within a bound on memory, with 2,000 steps or more."""
        model = self.model
        cost = max(1, model.dim * model.window * (1 + model.noise_words) / 6_000)
        largest = (1_024 if self.device.type == "cpu" else 16_384) / cost
        if model.is_full_softmax:
            largest = min(largest, MAX_SCORES / len(self.corpus.words))
        return math.ceil(min(max(self.examples / 2_000, 32), largest))

    def _word_hits(self) -> tuple[np.ndarray, np.ndarray]:
        """How often a window updates each word's input vector, and its output vector."""
        model, kept = self.model, self.sampler.kept_share
        context = model.window + 1 if model.shrink_window else 2 * model.window
        outputs = kept + model.noise_words * self.sampler.noise_share
        return kept * context, outputs * (1 if self.is_pooled else context)

    def _word_stiffness(self) -> tuple[float, float]:
        model, optimizer = self.model, self.settings.optimizer
        lr = optimizer.lr if optimizer.name == "sgd" else model.rates["sgd"]
        per_target = (lr or 0.0) * TYPICAL_SLOPE * TYPICAL_SQUARE
        return per_target * (1 + (model.noise_words or LIKELY_RIVALS)), per_target

    def _describe_tables(self) -> tuple[dict[str, Any], ...]:
        """Any table with a row for each word may hold inputs or outputs, so it counts as both."""
        (inputs, outputs), (of_input, of_output) = self._word_hits(), self._word_stiffness()
        hits = inputs * of_input / (of_output or 1) + outputs
        tables = [
            name
            for name, parameter in self.module.named_parameters()
            if parameter.ndim == 2 and len(parameter) == len(self.corpus.words) != self.model.dim
        ]
        described = (hits, of_output, np.ones(len(hits), np.float32))
        return tuple(dict.fromkeys(tables, value) for value in described)

    def draw(self, units: np.ndarray, seed: int) -> Windows:
        return self.source.draw(units, seed)

    def losses(self, batch: Windows, units: int) -> Iterator[Loss]:
        return (self._loss(*minibatch) for minibatch in self._minibatches(batch))

    def _minibatches(self, batch: Windows) -> Iterator[Minibatch]:
        """Spell out the windows as the module takes them, a few at a time: they may be wide."""
        targets, left, right = (torch.as_tensor(part, device=self.device) for part in batch)
        window, words = self.model.window, targets[:, 0].long()
        places = torch.arange(2 * window, device=self.device)
        gaps = places - window + (places >= window)
        centers = torch.arange(len(words), device=self.device)
        if self.device.type == "cpu":  # a GPU would wait
            centers = centers[left + right > 0]
        rounding = math.ceil if self.settings.trainer.batch_size else round
        steps = max(1, rounding(len(centers) / self.batch_size))
        for first in range(steps):
            at = centers[first::steps]  # interleaved, so that a minibatch is not all on one topic
            near = (at[:, None] + gaps).clamp(0, max(len(words) - 1, 0))
            absent = (gaps < -left[at, None]) | (gaps > right[at, None])
            yield words[at], words[near].masked_fill(absent, -1), targets[at, 1:].long()

    def _loss(self, center: Tensor, context: Tensor, noise: Tensor) -> Loss:
        count = ((context >= 0).any(1) if self.is_pooled else context >= 0).sum()
        if not len(center):
            return Loss(count.float(), count)
        with explained(self.module, f"forward(center, context, noise), where {_SHAPES},"):
            mean = self.module(center, context, noise)
        if getattr(mean, "shape", None) != ():
            raise W2VError(f"{type(self.module).__name__}.forward must return the mean loss")
        return Loss(mean * count, count)

    @cached_property
    def _held_out(self) -> list[Minibatch]:
        """Drawn in parts, since each window comes with its halo and the halo's noise."""
        sampler = self.sampler
        positions = sampler.spans // sampler.held_every * 2 * sampler.halo
        parts = 1 + positions * (1 + self.model.noise_words) // MAX_TARGETS
        minibatches: list[Minibatch] = []
        for part in range(parts):
            minibatches += self._minibatches(sampler.held_out(part, parts))
        return minibatches

    @cached_property
    def _probes(self) -> Probes:
        return Probes(self.corpus.words, self._vectors)

    @cached_property
    def _repeats(self) -> np.ndarray:
        return mean_repeats(self.corpus)

    def _vectors(self, words: np.ndarray) -> np.ndarray:
        return embed_words(self.module, words)

    def validate(self) -> dict[str, float]:
        figures = self._probes.quality()
        losses = [self._loss(*minibatch) for minibatch in self._held_out]
        if count := sum(float(loss.predictions) for loss in losses):
            figures["loss/held_out"] = sum(float(loss.total) for loss in losses) / count
        return figures

    def describe(self) -> dict[str, str]:
        return {"neighbors": self._probes.neighbors()}

    def reached(self, position: int) -> None:
        super().reached(position)
        if not position:
            self._vectors(np.arange(1))  # so that a faulty `embed` shows before the training
        if self.model.dim == 2 and len(self.corpus.words) <= MAX_PATH_WORDS:
            self.path.append(self._vectors(np.arange(len(self.corpus.words))))

    def restore(self, earlier: Vectors) -> None:
        super().restore(earlier)
        self.is_weighted = earlier.weighting is not None
        self.path = list(earlier.weights.get("path", ()))[:-1]  # `reached` adds the last again

    def result(self) -> Vectors:
        origin = Origin(
            self.corpus.words, self.counts, self.corpus.tokenizer, self.settings.to_dict()
        )
        vectors = Vectors.of_module(self.module, origin)
        if self.path and vectors.dim == 2:
            vectors.weights["path"] = np.stack(self.path)
        if self.is_weighted:
            vectors.weighting = Weighting.for_new_model(vectors.vectors, self.counts, self._repeats)
        is_finished = self.position == self.units * self.epochs
        vectors.validation = held_out_scores(vectors, self.corpus, is_finished)
        return vectors
