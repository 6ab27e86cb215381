"""The tasks of our two linear modules, whose curvature we know."""

import math
from abc import ABC, abstractmethod
from typing import Any

import numpy as np
import torch
from torch import Tensor

from w2v_torch.errors import W2VError
from w2v_torch.families.classifiers.fused import CpuRowStep
from w2v_torch.families.classifiers.task import ClassifierTask
from w2v_torch.features.ngram_loops import multiply
from w2v_torch.kernels.softmax import HEAVY, LEAST_PUSH
from w2v_torch.models.sparse_rows import as_csr_tensor
from w2v_torch.training.step import Step
from w2v_torch.training.steps.optimizers import ADAPTIVE

BIAS_SCALE = 0.02  # the bias is in every row, so it needs far smaller steps than a feature
GENERATIVE_STEPS = 3  # a heavy row steps at most as far as this many plain ones at the first rate
SOFT_SHARE = 1 / 256  # of a row's squared length: rare features curve together, by no less


class LinearTask(ClassifierTask, ABC):
    def _prepare_module(self) -> None:
        """A subclass of ours may have a loss of its own, and so is weighted as any user's is."""
        data, self.is_ours = self.data, not self.settings.model.is_own
        weights = data.class_weight if self.is_ours else np.ones(len(data.names))
        start = (data.prior, weights, self.sums.values)
        self.module.prepare(*(torch.tensor(array, dtype=torch.float32) for array in start))

    def _describe_tables(self, scale: float, hits: np.ndarray, stiffness: float) -> None:
        """`scale` makes one default rate suit any weighting of the features."""
        optimizer, classes = self.settings.optimizer, len(self.data.names)
        scales = np.ones(len(hits), np.float32)
        if (
            optimizer.name not in ADAPTIVE
        ):  # at a sane rate, a step shrinks a weight to zero at most
            shares = self.penalty_shares if getattr(self.module, "sparse", False) else self.units
            lr = min(optimizer.lr or 0, self.settings.model.rates["sgd"])
            scales *= scale / (1 + scale * lr * (optimizer.weight_decay or 0) * shares)
        self.step_scales = {"weight": scales, "bias": np.full(classes, BIAS_SCALE, np.float32)}
        self.hits = {"weight": hits / self.units, "bias": np.full(classes, 4 * BIAS_SCALE)}
        self.stiffness = dict.fromkeys(self.hits, stiffness)

    def _rows(self, rows: Any) -> Tensor:
        return as_csr_tensor(rows, self.dtype, self.device) if self.is_ours else super()._rows(rows)

    def _summed_loss(self, rows: Tensor, shares: Tensor) -> Tensor:
        if not self.is_ours:
            return super()._summed_loss(rows, shares)
        total: Tensor = self.module(rows, shares) * len(shares)
        if not self.lr or self.data.class_weight.max() <= HEAVY:
            return total
        shortened = self.module(rows, shares * self.step_shares(rows, shares)) * len(shares)
        return total.detach() + (shortened - shortened.detach())  # the loss stays true

    @torch.no_grad()
    def step_shares(self, rows: Tensor, shares: Tensor) -> Tensor:
        """(rows, 1): the share of its gradient that each row steps by.

        A row of weight w stands for w rows. Taken in turn, each would find less error left. As
        the rate falls that matters less, so the optimum is still that of the weighted loss.
        """
        importance = (shares * self.class_weight).sum(1, keepdim=True)
        optimizer = self.settings.optimizer
        pace = self.lr / self.settings.model.rates.get(optimizer.name, optimizer.lr)
        felt = self._felt_rows(rows, shares, importance, pace)
        return torch.where(importance > HEAVY, felt / importance, 1)

    @abstractmethod
    def _felt_rows(self, rows: Tensor, shares: Tensor, importance: Tensor, pace: float) -> Tensor:
        """How many plain rows' steps a heavy one takes. `pace` is 1 at the default first rate."""

    @torch.no_grad()
    def _validation_scores(self) -> np.ndarray:
        if not self.is_ours:
            return super()._validation_scores()
        return np.asarray(self.module.scores(self.data.validation[0]).cpu().double().numpy())


class SoftmaxTask(LinearTask):
    def _prepare_module(self) -> None:
        super()._prepare_module()
        scale = self.units / self.sums.squares.sum()  # which brings a row to length 1
        self._describe_tables(scale, scale * self.sums.overlaps, stiffness=1 / 4)
        self.chance_loss += self.module.margin * max(1, self.data.class_weight.max())

    def _felt_rows(self, rows: Tensor, shares: Tensor, importance: Tensor, pace: float) -> Tensor:
        """Together w rows move the score by about log(1 + w * push), and not by w * push."""
        scores = self.module.scores(rows) - self.module.margin * (shares > 0)
        wanted = shares * self.class_weight / importance
        missing = (wanted - scores.softmax(1)).relu().sum(1, keepdim=True)
        push = (pace * self.settings.model.rates["sgd"] * missing).clamp(min=LEAST_PUSH)
        return 1 + ((importance - 1) * push).log1p() / push

    def natural_scales(self) -> dict[str, np.ndarray]:
        squares = self.sums.squares[:, None] / self.units
        floor = SOFT_SHARE * squares.sum()
        return {
            "weight": np.sqrt(floor / (floor + squares)),
            "bias": np.sqrt(floor / (floor + np.ones(1))),
        }

    def fused_step(self) -> Step:
        if not self.is_ours:
            return super().fused_step()
        if self.device.type != "cpu":
            raise W2VError("a classifier's fused step is on the CPU")
        return CpuRowStep(self)

    def _validation_scores(self) -> np.ndarray:
        """torch would first copy the whole table out of the kernel's padded rows."""
        weight, rows = self.module.weight.detach(), self.data.validation[0]
        if weight.is_contiguous():
            return super()._validation_scores()
        padded = weight.as_strided((len(weight), weight.stride(0)), weight.stride()).numpy()
        products, _ = multiply(padded, rows.data, rows.indices, rows.indptr.astype(np.int64))
        return np.asarray(products[:, : weight.shape[1]] + self.module.bias.detach().numpy(), float)


class GenerativeTask(LinearTask):
    def _prepare_module(self) -> None:
        super()._prepare_module()
        counts = self.sums.values
        self._describe_tables(1.0, counts, stiffness=1 / 64)
        of_words = counts.sum() / self.units * math.log(len(counts) + 1)  # it predicts them too
        self.chance_loss += of_words * max(1, self.data.class_weight.max())

    def _felt_rows(self, rows: Tensor, shares: Tensor, importance: Tensor, pace: float) -> Tensor:
        """Its error on a text's words never fades, so its step has a fixed limit."""
        return importance.clamp(max=max(1, GENERATIVE_STEPS / pace))

    def natural_scales(self) -> dict[str, np.ndarray]:
        curvature = self.hits["weight"][:, None] / len(self.data.names)
        return {"weight": (curvature + (self.settings.optimizer.weight_decay or 0)) ** -0.5}
