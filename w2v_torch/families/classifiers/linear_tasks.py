"""The tasks of our two linear modules, whose curvature we know."""

import math
from abc import ABC, abstractmethod
from typing import Any

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor

from w2v_torch.errors import W2VError
from w2v_torch.families.classifiers.calibrating import calibrate
from w2v_torch.families.classifiers.fused import BIAS_SCALE, CpuRowStep, sgd_scales
from w2v_torch.families.classifiers.pilots import is_like_pilots
from w2v_torch.families.classifiers.task import ClassifierTask
from w2v_torch.families.classifiers.tuning import out_of_fold
from w2v_torch.kernels.products import multiply
from w2v_torch.kernels.softmax import HEAVY, HINGE_SCALE, LEAST_PUSH
from w2v_torch.models.sparse_rows import as_csr_tensor
from w2v_torch.training.step import Step
from w2v_torch.training.steps.optimizers import ADAPTIVE

GENERATIVE_STEPS = 3  # a heavy row steps at most as far as this many plain ones at the first rate
SOFT_SHARE = 1 / 256  # of a row's squared length: rare features curve together, by no less


class LinearTask(ClassifierTask, ABC):
    def _prepare_module(self) -> None:
        """A subclass of ours may have a loss of its own, and so is weighted as any user's is."""
        data, self.is_ours = self.data, not self.settings.model.is_own
        weights = data.class_weight if self.is_ours else np.ones(len(data.names))
        start = (data.prior, weights, data.sums.values)
        self.module.prepare(*(torch.tensor(array, dtype=torch.float32) for array in start))
        optimizer = self.settings.optimizer
        self.sane_lr = min(optimizer.lr or 0, self.settings.model.rates["sgd"])
        self.decay = optimizer.weight_decay or 0

    def _describe_tables(self, steps: np.ndarray, hits: np.ndarray, stiffness: float) -> None:
        """`steps` scales each feature's under SGD."""
        classes = len(self.data.names)
        scales = np.ones_like(steps) if self.settings.optimizer.name in ADAPTIVE else steps
        self.step_scales = {"weight": scales, "bias": np.full(classes, BIAS_SCALE, np.float32)}
        self.hits = {"weight": hits / self.units, "bias": np.full(classes, 4 * BIAS_SCALE)}
        self.stiffness = dict.fromkeys(self.hits, stiffness)

    def _rows(self, rows: Any) -> Tensor:
        return as_csr_tensor(rows, self.dtype, self.device) if self.is_ours else super()._rows(rows)

    def _summed_loss(self, rows: Tensor, shares: Tensor, row_weights: Tensor) -> Tensor:
        if not self.is_ours:
            return super()._summed_loss(rows, shares, row_weights)
        total: Tensor = self.module(rows, shares, row_weights) * len(shares)
        if not self.lr or self.heaviest <= HEAVY:
            return total
        optimizer = self.settings.optimizer
        pace = self.lr / self.settings.model.rates.get(optimizer.name, optimizer.lr)
        with torch.no_grad():
            shortening = self.step_shares(rows, shares, row_weights, pace)
        shortened = self.module(rows, shares, row_weights * shortening) * len(shares)
        return total.detach() + (shortened - shortened.detach())  # the loss stays true

    @abstractmethod
    def step_shares(self, rows: Tensor, shares: Tensor, row_weights: Tensor, pace: float) -> Tensor:
        """The share of its gradient that each row steps by. `pace` is 1 at the default first rate.

        A row of weight w stands for w rows. Taken in turn, each would find less error left. As
        the rate falls that matters less, so the optimum is still that of the weighted loss.
        """

    @torch.no_grad()
    def _validation_scores(self) -> np.ndarray:
        if not self.is_ours:
            return super()._validation_scores()
        return np.asarray(self.module.scores(self.data.validation[0]).cpu().double().numpy())


class SoftmaxTask(LinearTask):
    def _prepare_module(self) -> None:
        super()._prepare_module()
        data, module = self.data, self.module
        scale, self.kernel_scales = sgd_scales(data, self.sane_lr, self.decay)
        steps, hits = self.kernel_scales[:, 0], scale * data.sums.overlaps
        if not module.sparse:  # then every step carries the whole penalty
            steps = np.full_like(
                steps, scale / (1 + scale * self.sane_lr * self.decay * self.units)
            )
        if data.pairs is not None:  # each of its weights is a row of the module's table
            module.starts[:] = torch.from_numpy(data.pairs.indptr)
            module.labels[:] = torch.from_numpy(data.pair_labels)
            sizes = np.diff(data.pairs.indptr)
            steps, hits = steps.repeat(sizes), hits.repeat(sizes)
            self.decay_shares = {"weight": data.penalty_shares.repeat(sizes)}
        self._describe_tables(steps, hits, stiffness=2 / 3 if module.is_hinge else 1 / 4)
        self.chance_loss += module.margin * self.heaviest
        if module.is_hinge:
            self.chance_loss *= max(1, module.margin) * data.labels.lengths.mean().clip(min=1)

    def step_shares(self, rows: Tensor, shares: Tensor, row_weights: Tensor, pace: float) -> Tensor:
        lr = pace * self.settings.model.rates["sgd"]
        if self.module.is_hinge:  # a step that cannot overshoot
            heaviest = ((shares > 0) * self.class_weight).amax(1).clamp(min=1)
            return 1 / (1 + (row_weights * heaviest - 1).relu() * lr * HINGE_SCALE)
        # Together w rows move the score by about log(1 + w * push), and not by w * push.
        wanted = shares * self.class_weight
        importance = row_weights * wanted.sum(1)
        scores = self.module.scores(rows) - self.module.margin * (shares > 0)
        missing = (wanted / wanted.sum(1, keepdim=True) - scores.softmax(1)).relu().sum(1)
        push = (lr * missing).clamp(min=LEAST_PUSH)
        felt = 1 + ((importance - 1) * push).log1p() / push
        return torch.where(importance > HEAVY, felt / importance, 1)

    def natural_scales(self) -> dict[str, np.ndarray]:
        squares = self.data.sums.squares[:, None] / self.units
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
        return CpuRowStep(self, self.kernel_scales)

    def _validation_scores(self) -> np.ndarray:
        """torch would first copy the whole table out of the kernel's padded rows."""
        weight, rows, pairs = self.module.weight.detach(), self.data.validation[0], self.data.pairs
        if not self.is_ours or not weight.is_cpu:
            return super()._validation_scores()
        table = weight.as_strided((len(weight), weight.stride(0)), weight.stride()).numpy()
        if pairs is not None:
            table = csr_array((table[:, 0], pairs.indices, pairs.indptr), pairs.shape)
        products = multiply(table, rows)
        bias = self.module.bias.detach().numpy()
        return np.asarray(products[:, : len(bias)] + bias, float)

    def _final_calibration(self) -> dict[str, Any]:
        """With few rows, from folds."""
        is_alike = is_like_pilots(self.settings)
        is_finished = self.position == self.epochs * self.units
        if self.data.has_few_rows and is_alike and is_finished:
            return calibrate(self.data, self.settings, *out_of_fold(self.data, self.settings))
        return self.fitted


class GenerativeTask(LinearTask):
    def _prepare_module(self) -> None:
        super()._prepare_module()
        counts = self.data.sums.values
        steps = np.full(len(counts), 1 / (1 + self.sane_lr * self.decay * self.units), np.float32)
        self._describe_tables(steps, counts, stiffness=1 / 64)
        of_words = counts.sum() / self.units * math.log(len(counts) + 1)  # it predicts them too
        self.chance_loss += of_words * self.heaviest

    def step_shares(self, rows: Tensor, shares: Tensor, row_weights: Tensor, pace: float) -> Tensor:
        """Its error on a text's words never fades, so its step has a fixed limit."""
        importance = row_weights * (shares * self.class_weight).sum(1)
        return (max(1, GENERATIVE_STEPS / pace) / importance).clamp(max=1)

    def natural_scales(self) -> dict[str, np.ndarray]:
        curvature = self.hits["weight"][:, None] / len(self.data.names)
        return {"weight": (curvature + (self.settings.optimizer.weight_decay or 0)) ** -0.5}
