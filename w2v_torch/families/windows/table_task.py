"""The task of a `WordPredictor`, whose input and output tables we know."""

from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from w2v_torch.families.windows.fused import CpuWindowStep, CudaWindowStep
from w2v_torch.families.windows.task import TYPICAL_SQUARE, WindowTask
from w2v_torch.families.windows.warm_start import load_rows
from w2v_torch.inference.balancing import lean_on_ngrams
from w2v_torch.inference.trained_vectors import CENTERS, NGRAM_MAP, PLACES, combined
from w2v_torch.inference.vectors import Vectors
from w2v_torch.inference.word_modules import TABLES
from w2v_torch.models import CBOW, FastText, Positional, SkipGram
from w2v_torch.training.step import Step
from w2v_torch.training.steps.optimizers import ADAPTIVE
from w2v_torch.training.task import Loss

# A word's repeats within a window all correct the same error, so only this many count in full.
CONTEXT_REPEATS, NOISE_REPEATS = 10, 6
PLACE_RATE = 0.005  # as a share of the words' rate, since every window steps every place
PLACE_STIFFNESS = 0.2  # as a share of an input row's, at the same rate


class TableTask(WindowTask):
    penalized = TABLES
    frozen_centers: np.ndarray | None = None  # of balanced vectors, which new words would move

    def _describe_tables(self) -> tuple[dict[str, Any], ...]:
        hits, stiffness, scales = super()._describe_tables()  # of any that a subclass adds
        inputs, outputs = self._word_hits()
        ours = ((self._by_row(inputs), outputs), self._word_stiffness(), self._row_scales())
        for described, pair in zip((hits, stiffness, scales), ours, strict=True):
            described.update(zip(TABLES, pair, strict=True))
        if isinstance(self.module, Positional):
            hits[PLACES] = np.ones(len(self.module.places))
            stiffness[PLACES] = stiffness["input.weight"] * PLACE_STIFFNESS * PLACE_RATE
            scales[PLACES] = np.full(len(self.module.places), PLACE_RATE, np.float32)
        return hits, stiffness, scales

    def _by_row(self, by_word: np.ndarray) -> np.ndarray:
        """For each input row, the sum over the words that use it."""
        bags = self.module.bags
        return np.bincount(bags.values, by_word.repeat(bags.lengths))

    def _row_scales(self) -> list[np.ndarray]:
        """1, except under SGD for a word that fills much of a window's context or noise."""
        model, sampler = self.model, self.sampler
        in_context = 2 * model.window * self._by_row(sampler.kept_share).clip(max=1)
        in_noise = model.noise_words * sampler.noise_share
        most = 1 if self.settings.optimizer.name in ADAPTIVE else None
        excess = (in_context / CONTEXT_REPEATS, in_noise / NOISE_REPEATS)
        return [1 / times.clip(1, most).astype(np.float32) for times in excess]

    def start_from(self, start: Vectors) -> None:
        for name, rows in load_rows(self.module, start).items():
            self.step_scales[name][rows] *= not self.settings.freeze
        if self.settings.freeze:
            self.frozen_centers = start.weights.get(CENTERS)
        if start.counts is not None:
            self.counts = self.counts + np.pad(start.counts, (0, len(self.counts) - len(start)))

    def _loss(self, center: Tensor, context: Tensor, noise: Tensor) -> Loss:
        loss = super()._loss(center, context, noise)
        if not self.settings.optimizer.weight_decay or not len(center):
            return loss
        outputs = self.module.output(torch.cat([center[:, None], noise], dim=1))
        norms = self.module.squared_norms(center) + outputs.square().sum((1, 2))
        return loss._replace(penalty=(norms * (context >= 0).any(1)).sum() / 2)

    def fused_step(self) -> Step:
        if type(self.module) not in (SkipGram, CBOW, FastText, Positional):
            return super().fused_step()
        return CpuWindowStep(self) if self.device.type == "cpu" else CudaWindowStep(self)

    @torch.no_grad()
    def curvature(self, name: str) -> Tensor:
        if name not in TABLES:
            return super().curvature(name)
        centers, targets = self._typical_words
        is_input = name == "input.weight"
        partners = self.module.output(targets) if is_input else self.module.embed(centers)
        if self.is_pooled and not is_input:
            partners = partners.reshape(-1, 4, partners.shape[1]).mean(1)
        return partners.T @ partners * (self.stiffness[name] / TYPICAL_SQUARE / len(partners))

    @cached_property
    def _typical_words(self) -> list[Tensor]:
        rng = np.random.default_rng(0)
        shares = (self.sampler.kept_share, self.hits["output.weight"])
        samples = (rng.choice(len(p), 1024, p=p / p.sum()) for p in shares)
        return [torch.tensor(words, device=self.device) for words in samples]

    def _vectors(self, words: np.ndarray) -> np.ndarray:
        inputs, side = super()._vectors(words), self.model.vectors
        if side == "input":
            return inputs
        outputs = self.module.output.weight.detach()[words].cpu().numpy()
        if isinstance(self.module, Positional):
            outputs = outputs * self.module.places.detach().mean(0).cpu().numpy()
        if side == "balanced":
            own_rows = self.module.input.weight.detach()[words].cpu().numpy()
            inputs = lean_on_ngrams(inputs, own_rows, self.module.bags.lengths[words])
        return combined(side, inputs, outputs)

    def result(self) -> Vectors:
        vectors = super().result()
        if self.frozen_centers is not None:
            vectors.weights[CENTERS] = self.frozen_centers
            vectors.weights.pop(NGRAM_MAP, None)
            vectors = vectors.using(self.model.vectors)
        return vectors
