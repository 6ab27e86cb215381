"""The task of a `WordPredictor`, whose input and output tables we know."""

from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from w2v_torch.families.windows.fused import CpuWindowStep, CudaWindowStep
from w2v_torch.families.windows.task import TYPICAL_SQUARE, WindowTask
from w2v_torch.families.windows.warm_start import load_rows
from w2v_torch.inference.vectors import Vectors
from w2v_torch.inference.word_modules import TABLES
from w2v_torch.models import CBOW, FastText, SkipGram
from w2v_torch.training.step import Step
from w2v_torch.training.steps.optimizers import ADAPTIVE
from w2v_torch.training.task import Loss

# A word's repeats within a window all correct the same error, so only this many count in full.
CONTEXT_REPEATS, NOISE_REPEATS = 10, 6


class TableTask(WindowTask):
    penalized = TABLES

    def _describe_tables(self) -> tuple[dict[str, Any], ...]:
        hits, stiffness, scales = super()._describe_tables()  # of any that a subclass adds
        inputs, outputs = self._word_hits()
        ours = ((self._by_row(inputs), outputs), self._word_stiffness(), self._row_scales())
        for described, pair in zip((hits, stiffness, scales), ours, strict=True):
            described.update(zip(TABLES, pair, strict=True))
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
        if type(self.module) not in (SkipGram, CBOW, FastText):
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
        return np.asarray(outputs if side == "output" else inputs + outputs)
