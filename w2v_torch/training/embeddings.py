"""The task of the word2vec family: a corpus, its sampler and a `WordPredictor`."""

import math
from collections.abc import Iterator
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from w2v_torch.config import ModelSettings, Settings
from w2v_torch.errors import W2VError
from w2v_torch.inference.trained_vectors import TrainedVectors
from w2v_torch.inference.vectors import Vectors
from w2v_torch.models import CBOW, MODELS, FastText, SkipGram, WordPredictor
from w2v_torch.models.limits import check_size
from w2v_torch.text.corpus import Corpus
from w2v_torch.text.device_sampler import DeviceSampler
from w2v_torch.text.sampler import Sampler, Windows
from w2v_torch.training.fused import CpuWindowStep, CudaWindowStep
from w2v_torch.training.probes import Probes
from w2v_torch.training.task import Loss, Step, Task
from w2v_torch.training.warm_start import load_rows

MAX_PATH_WORDS = 200  # a two-dimensional run this small records each word's path
# A row's Hessian is σ' E[p pᵀ] over the vectors p that it meets. In training these are typical:
TYPICAL_SLOPE = 0.1  # σ'
TYPICAL_SQUARE = 2.0  # the largest eigenvalue of E[p pᵀ]
FULL_RATE_NEGATIVES, FULL_RATE_WINDOW = 20, 10  # beyond these, the default rate is lowered
# A word's repeats within a window all correct the same error, so only this many count in full.
CONTEXT_REPEATS, NOISE_REPEATS = 10, 6
MAX_SCORES = 1 << 23  # of the full softmax, held at once
MAX_TARGETS = 1 << 22  # of held-out windows, drawn at once

Minibatch = tuple[Tensor, Tensor, Tensor]  # center, context, noise


def default_epochs(words: int, negatives: int) -> int:
    """Five on a large corpus. A smaller one needs more passes to make as many updates."""
    if not negatives:  # the full softmax learns more from each word, and pays more for it
        return int(np.clip(2e6 / words, 1, 300))
    return 300 if words < 2_000 else int(np.clip(6 * (2e7 / words) ** 0.31, 5, 60))


def default_rate(model: ModelSettings) -> float:
    """SGD's. A window's steps add up, so with more noise or context words each must be smaller."""
    excess = max(1, model.negatives / FULL_RATE_NEGATIVES) * max(1, model.window / FULL_RATE_WINDOW)
    if model.name == "cbow":  # which makes one prediction for a whole window
        excess = math.sqrt(excess)
    return (model.rates or {})["sgd"] / excess


class EmbeddingTask(Task):
    module: WordPredictor

    def __init__(
        self, settings: Settings, corpus: Corpus, device: torch.device, start: Vectors | None = None
    ) -> None:
        model, words = settings.model, corpus.words
        check_size(len(words), model.dim, "model.dim")
        if settings.trainer.epochs is None:
            settings.trainer.epochs = default_epochs(corpus.size, model.negatives)
        if settings.optimizer.name == "sgd" and "optimizer.lr" not in settings.given:
            settings.optimizer.lr = default_rate(model)
        settings.optimizer.weight_decay = settings.optimizer.weight_decay or 0.0
        self.settings, self.corpus, self.device = settings, corpus, device
        self.fingerprint, self.items = corpus.fingerprint, (corpus.size, "words")
        self.sampler = Sampler(corpus, model)
        self.source = self.sampler if device.type == "cpu" else DeviceSampler(self.sampler, device)
        self.units = self.sampler.spans
        self.examples_per_unit = float(corpus.counts @ self.sampler.keep) / self.units
        outcomes = 2 ** (1 + model.negatives) if model.negatives else len(words) + 1
        self.chance_loss = math.log(outcomes)
        self.minibatch = self._minibatch()

        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(settings.seed)
            self.module = MODELS[model.name].build(words, model, sparse=True)
        self.hits, self.stiffness = self._hits(), self._stiffness()
        self.rates = self._row_rates()
        self.counts = corpus.counts.copy()
        if start is not None:
            for name, rows in load_rows(self.module, start).items():
                self.rates[name][rows] *= not settings.freeze
            self.counts[: len(start)] += 0 if start.counts is None else start.counts
        self.module.to(device)
        self.path: list[np.ndarray] = []

    def _minibatch(self) -> int:
        """As large as keeps the device busy, within a bound on memory, with 2,000 steps or more."""
        model = self.settings.model
        cost = max(1, model.dim * model.window * (1 + model.negatives) / 6_000)
        largest = (1_024 if self.device.type == "cpu" else 16_384) / cost
        if not model.negatives:
            largest = min(largest, MAX_SCORES / len(self.corpus.words))
        return math.ceil(min(max(self.examples / 2_000, 32), largest))

    def _hits(self) -> dict[str, np.ndarray]:
        model, kept, bags = self.settings.model, self.sampler.kept_share, self.module.bags
        context = model.window + 1 if model.shrink_window else 2 * model.window
        inputs = np.bincount(bags.values, kept.repeat(bags.lengths)) * context
        outputs = kept + model.negatives * self.sampler.noise_share
        outputs *= 1 if self.module.pooled else context
        return {"input.weight": inputs, "output.weight": outputs}

    def _row_rates(self) -> dict[str, np.ndarray]:
        """1, except under SGD for a word that fills much of a window's context or noise."""
        model, sampler, bags = self.settings.model, self.sampler, self.module.bags
        if self.settings.optimizer.name != "sgd":
            return {name: np.ones(len(hits), np.float32) for name, hits in self.hits.items()}
        shares = np.bincount(bags.values, sampler.kept_share.repeat(bags.lengths)).clip(max=1)
        excess = {
            "input.weight": 2 * model.window * shares / CONTEXT_REPEATS,
            "output.weight": model.negatives * sampler.noise_share / NOISE_REPEATS,
        }
        return {name: 1 / times.clip(min=1).astype(np.float32) for name, times in excess.items()}

    def _stiffness(self) -> dict[str, float]:
        model, optimizer = self.settings.model, self.settings.optimizer
        lr = optimizer.lr if optimizer.name == "sgd" else (model.rates or {})["sgd"]
        per_target = (lr or 0.0) * TYPICAL_SLOPE * TYPICAL_SQUARE
        targets = 1 + (model.negatives or 5)  # the softmax has a few likely rivals in their place
        return {"input.weight": per_target * targets, "output.weight": per_target}

    def draw(self, units: np.ndarray, epoch: int, seed: int) -> Windows:
        return self.source.draw(units, seed)

    def losses(self, batch: Windows) -> Iterator[Loss]:
        return (self._loss(*minibatch) for minibatch in self._minibatches(batch))

    def _minibatches(self, batch: Windows) -> Iterator[Minibatch]:
        """Spell out the windows as the module takes them, a few at a time: they may be wide."""
        targets, left, right = (torch.as_tensor(part, device=self.device) for part in batch)
        window, words = self.settings.model.window, targets[:, 0].long()
        places = torch.arange(2 * window, device=self.device)
        gaps = places - window + (places >= window)
        centers = torch.arange(len(words), device=self.device)
        if self.device.type == "cpu":  # a GPU would wait
            centers = centers[left + right > 0]
        steps = max(1, round(len(centers) / self.minibatch))
        for first in range(steps):
            at = centers[first::steps]  # interleaved, so that a minibatch is not all on one topic
            near = (at[:, None] + gaps).clamp(0, max(len(words) - 1, 0))
            absent = (gaps < -left[at, None]) | (gaps > right[at, None])
            yield words[at], words[near].masked_fill(absent, -1), targets[at, 1:].long()

    def _loss(self, center: Tensor, context: Tensor, noise: Tensor) -> Loss:
        active = (context >= 0).any(1)
        count = (active if self.module.pooled else context >= 0).sum()
        if not len(center):
            return Loss(count.float(), count)
        total = self.module(center, context, noise) * count
        if not self.settings.optimizer.weight_decay:
            return Loss(total, count)
        outputs = self.module.output(torch.cat([center[:, None], noise], dim=1))
        norms = self.module.squared_norms(center) + outputs.square().sum((1, 2))
        return Loss(total, count, (norms * active).sum() / 2)

    def fused_step(self) -> Step:
        if type(self.module) not in (SkipGram, CBOW, FastText):
            raise W2VError(f"model={self.settings.model.name} has no fused kernel")
        return CpuWindowStep(self) if self.device.type == "cpu" else CudaWindowStep(self)

    @torch.no_grad()
    def curvature(self, name: str) -> Tensor:
        centers, targets = self._typical_words
        is_input = name == "input.weight"
        partners = self.module.output(targets) if is_input else self.module.embed(centers)
        if self.module.pooled and not is_input:
            partners = partners.reshape(-1, 4, partners.shape[1]).mean(1)
        return partners.T @ partners * (self.stiffness[name] / TYPICAL_SQUARE / len(partners))

    @cached_property
    def _typical_words(self) -> list[Tensor]:
        rng = np.random.default_rng(0)
        shares = (self.sampler.kept_share, self.hits["output.weight"])
        samples = (rng.choice(len(p), 1024, p=p / p.sum()) for p in shares)
        return [torch.tensor(words, device=self.device) for words in samples]

    @cached_property
    def _held_out(self) -> list[Minibatch]:
        """Drawn in parts, since each window comes with its halo and the halo's noise."""
        sampler = self.sampler
        positions = sampler.spans // sampler.held_every * 2 * sampler.halo
        parts = 1 + positions * (1 + self.settings.model.negatives) // MAX_TARGETS
        minibatches: list[Minibatch] = []
        for part in range(parts):
            minibatches += self._minibatches(sampler.held_out(part, parts))
        return minibatches

    @cached_property
    def _probes(self) -> Probes:
        return Probes(self.corpus.words, self._vectors)

    @torch.no_grad()
    def _vectors(self, words: np.ndarray) -> np.ndarray:
        ids, side = torch.as_tensor(words, device=self.device), self.settings.model.vectors
        inputs, outputs = self.module.embed(ids), self.module.output(ids)
        return (inputs * (side != "output") + outputs * (side != "input")).cpu().numpy()

    @torch.no_grad()
    def validate(self) -> dict[str, float | str]:
        report = self._probes.quality()
        losses = [self._loss(*minibatch) for minibatch in self._held_out]
        if count := sum(float(loss.predictions) for loss in losses):
            report["loss/held_out"] = sum(float(loss.total) for loss in losses) / count
        return report

    def describe(self) -> dict[str, str]:
        return {"neighbors": self._probes.neighbors()}

    def reached(self, position: int) -> None:
        if self.settings.model.dim == 2 and len(self.corpus.words) <= MAX_PATH_WORDS:
            self.path.append(self._vectors(np.arange(len(self.corpus.words))))

    def restore(self, saved: Vectors) -> None:
        super().restore(saved)
        self.path = list(saved.weights.get("path", ()))[:-1]  # `reached` adds the last again

    def result(self) -> Vectors:
        weights = self.weights() | ({"path": np.stack(self.path)} if self.path else {})
        corpus, subwords = self.corpus, getattr(self.module, "subwords", None)
        return TrainedVectors(
            corpus.words, weights["output.weight"], self.counts, corpus.tokenizer, subwords,
            weights, self.settings.to_dict(),
        ).using(self.settings.model.vectors)  # fmt: skip
