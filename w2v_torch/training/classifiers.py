"""The task of the classifiers that train by descent, and the fit of those that count."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch.nn import functional as F

from w2v_torch.config import Settings
from w2v_torch.errors import W2VError
from w2v_torch.evaluation.classification import fit_temperature, fit_threshold, loss_and_accuracy
from w2v_torch.inference.classifier import Classifier, softmax
from w2v_torch.kernels.softmax import HEAVY, LEAST_PUSH
from w2v_torch.kernels.sparse import ColumnSums, column_sums
from w2v_torch.models import MODELS, SoftmaxRegression, SparseRows
from w2v_torch.models.sparse_rows import CsrRows
from w2v_torch.training.fused import CpuRowStep
from w2v_torch.training.labelled_data import LabelledData, read_labelled
from w2v_torch.training.monitor import validation_figures
from w2v_torch.training.task import Loss, Step, Task

HELD_FOR = 0.6  # of the epochs; then the validation split trains too, so that no row is wasted
QUICK_CALIBRATION_ROWS = 250
MIN_CALIBRATION_ROWS = 50
MIN_WEIGHTED_ROWS = 10  # of a label in the validation split, for its weight to count there
GENERATIVE_STEPS = 3  # a heavy row steps at most as far as this many plain ones at the first rate
BIAS_RATE = 0.02  # the bias is in every row, so it needs far smaller steps than a feature


def prepare_classifier(
    settings: Settings, source: Any, labels: Any, device: torch.device, earlier: Classifier | None
) -> Task | Classifier:
    data = read_labelled(settings, source, labels, device, earlier)
    if settings.model.margin is None:
        settings.model.margin = default_margin(data, settings)
    module = MODELS[settings.model.name].build(data.rows.shape[1], len(data.names), settings.model)
    if settings.model.rates:
        return ClassifierTask(settings, data, module, device)
    (rows, shares), validation = data.validation, {}
    if len(shares):
        module.fit(data.rows, data.weighted_shares(~data.held))
        validation = loss_and_accuracy(softmax(module.scores(rows).numpy()), shares)
    module.fit(data.rows, data.weighted_shares(np.ones_like(data.held)))
    return replace(data.classifier(module, settings), validation=validation)


def can_calibrate(data: LabelledData, settings: Settings) -> bool:
    """L-BFGS is for those who want the exact optimum of the plain objective, left as it is."""
    is_plain = settings.optimizer.name == "lbfgs" or settings.model.name != "softmax_regression"
    has_stage = settings.trainer.epochs != 1 or bool(settings.data.validation_path)
    return len(data.validation[1]) >= MIN_CALIBRATION_ROWS and has_stage and not is_plain


def default_margin(data: LabelledData, settings: Settings) -> float:
    """A margin helps where the rows are separable, and the temperature then undoes its stretch."""
    rows, features = data.rows.shape
    if features < rows or not can_calibrate(data, settings):
        return 0.0
    return 20.0 if len(data.labels.values) > 1.2 * rows else 6.0


def default_penalty(data: LabelledData) -> float:
    """The L2 strength times the rows. Where a label has many rows, some of them will be wrong."""
    rows_per_label = 0 if data.featurizer.paired else data.rows.shape[0] / len(data.names)
    return float(np.clip(rows_per_label / 1_000, 0.03, 0.2))


class ClassifierTask(Task):
    module: Any
    lr = 0.0  # of the autograd step in progress

    def __init__(
        self, settings: Settings, data: LabelledData, module: Any, device: torch.device
    ) -> None:
        self.settings, self.data, self.module, self.device = settings, data, module, device
        self.units, self.examples_per_unit = data.rows.shape[0], 1
        self.items, self.fingerprint = (self.units, "rows"), data.fingerprint
        self.is_discriminative = isinstance(module, SoftmaxRegression)
        self.fitted: dict[str, Any] = {}  # on the validation rows, while they were held out
        optimizer, trainer = settings.optimizer, settings.trainer
        is_lbfgs = optimizer.name == "lbfgs"
        if trainer.epochs is None:
            trainer.epochs = 30 if is_lbfgs else int(np.clip(1_000 / self.units**0.5, 5, 200))
        if optimizer.weight_decay is None:
            optimizer.weight_decay = (
                default_penalty(data) if self.is_discriminative else 1
            ) / self.units
        self.held_epochs = int(HELD_FOR * self.epochs) if data.held.any() else 0
        if settings.data.validation_path:
            self.held_epochs = self.epochs

        sums = column_sums(data.rows)
        start = (data.prior, data.class_weight, sums.values)
        module.prepare(*(torch.tensor(array, dtype=torch.float32) for array in start))
        module.sparse = self.is_discriminative and not is_lbfgs
        module.to(device, torch.float64 if is_lbfgs else torch.float32)
        # Each occurrence of a feature carries its share of that feature's penalty. So a step
        # touches only its own rows, and an epoch still adds up to the penalty on all the weights.
        self.penalty_shares = (self.units / sums.rows.clip(min=1)).astype(np.float32)
        self._penalty_shares = torch.tensor(self.penalty_shares, device=device)
        self._class_weight = torch.tensor(data.class_weight, device=device)
        self.has_heavy_rows = data.class_weight.max() > HEAVY
        self._scale_steps(sums)

        self.chance_loss = math.log(len(data.names)) + (settings.model.margin or 0)
        if not self.is_discriminative:  # it predicts the words too
            self.chance_loss += sums.values.sum() / self.units * math.log(len(sums.values) + 1)
        self.chance_loss *= max(1, data.class_weight.max())
        largest = 64 if module.sparse and device.type == "cpu" else 512
        self.minibatch = int(np.clip(self.examples / 1_000, 4, largest))
        if is_lbfgs:  # which adds up all the rows' gradients, a memory-sized part at a time
            self.minibatch = 1 + int(2**24 / max(len(data.names), data.rows.nnz / self.units))

    def _scale_steps(self, sums: ColumnSums) -> None:
        """Make one default rate suit any weighting of the features, and any penalty."""
        optimizer, classes = self.settings.optimizer, len(self.data.names)
        scale = self.units / sums.squares.sum() if self.is_discriminative else 1.0  # to length 1
        rates = np.ones(len(sums.values), np.float32)
        if optimizer.name == "sgd":  # at a sane rate, a step shrinks a weight to zero at most
            shares = self.penalty_shares if self.module.sparse else self.units
            lr = min(optimizer.lr or 0, (self.settings.model.rates or {})["sgd"])
            rates *= scale / (1 + scale * lr * (optimizer.weight_decay or 0) * shares)
        self.rates = {"weight": rates, "bias": np.full(classes, BIAS_RATE, np.float32)}
        hits = scale * sums.overlaps if self.is_discriminative else sums.values
        self.hits = {"weight": hits / self.units, "bias": np.full(classes, 4 * BIAS_RATE)}
        self.stiffness = dict.fromkeys(self.hits, 1 / 4 if self.is_discriminative else 1 / 64)

    def draw(self, units: np.ndarray, epoch: int, seed: int) -> np.ndarray:
        return units[~self.data.held[units]] if epoch < self.held_epochs else units

    def minibatches(self, batch: np.ndarray) -> Iterator[tuple[Any, torch.Tensor]]:
        dtype = self.module.weight.dtype
        for start in range(0, len(batch), self.minibatch):
            chosen = batch[start : start + self.minibatch]
            rows, shares = self.data.rows[chosen], self.data.shares[chosen].toarray()
            if self.module.sparse or self.device.type != "cpu":
                rows = SparseRows.of(rows).to(self.device)
            else:
                rows = CsrRows(rows, dtype)
            yield rows, torch.from_numpy(shares).to(dtype).to(self.device, non_blocking=True)

    def losses(self, batch: np.ndarray) -> Iterator[Loss]:
        return self.losses_of(self.minibatches(batch))

    def losses_of(self, minibatches: Iterable[tuple[Any, torch.Tensor]]) -> Iterator[Loss]:
        weight = self.module.weight
        for rows, shares in minibatches:
            total = self.module(rows, shares) * len(shares)
            if self.lr and self.has_heavy_rows:
                shortened = self.module(rows, shares * self.step_shares(rows, shares)) * len(shares)
                total = total.detach() + (shortened - shortened.detach())  # the loss stays true
            if self.module.sparse:
                norms = F.embedding(rows.columns, weight, sparse=True).square().sum(1)
                penalty = norms @ self._penalty_shares[rows.columns]
            else:
                penalty = weight.flatten().dot(weight.flatten()) * len(shares)
            yield Loss(total, total.new_full((), len(shares)), penalty / 2)

    @torch.no_grad()
    def step_shares(self, rows: Any, shares: torch.Tensor) -> torch.Tensor:
        """(rows, 1): the share of its gradient that each row steps by.

        A row of weight w stands for w rows. Taken in turn, each would find less error left, so
        together they move the score by about log(1 + w * push), and not by w * push. As the rate
        falls the two become equal, so the optimum is still that of the weighted loss.
        """
        weighted = shares * self._class_weight
        importance = weighted.sum(1, keepdim=True)
        rates = self.settings.model.rates or {}
        pace = self.lr / rates[str(self.settings.optimizer.name)]  # 1 at the default first rate
        if self.is_discriminative:
            scores = self.module.scores(rows) - self.module.margin * (shares > 0)
            missing = (weighted / importance - scores.softmax(1)).relu().sum(1, keepdim=True)
            push = (pace * rates["sgd"] * missing).clamp(min=LEAST_PUSH)
            felt = 1 + ((importance - 1) * push).log1p() / push
        else:  # its error on a text's words never fades, so its step has a fixed limit
            felt = importance.clamp(max=max(1, GENERATIVE_STEPS / pace))
        return torch.where(importance > HEAVY, felt / importance, 1)

    def fused_step(self) -> Step:
        if not self.is_discriminative or self.device.type != "cpu":
            raise W2VError("of the classifiers, only softmax_regression on the CPU is fused")
        return CpuRowStep(self)

    def barriers(self) -> list[int]:
        return [self.held_epochs * self.units]

    @torch.no_grad()
    def _calibrate(self) -> dict[str, Any]:
        rows, shares = self.data.validation
        scores, fitted = self.module.scores(rows).cpu().double().numpy(), {}
        if can_calibrate(self.data, self.settings):
            fitted["temperature"] = fit_temperature(scores, self._calibration_targets(shares))
        probabilities = softmax(scores / fitted.get("temperature", 1))
        if self.data.labels.lengths.max() > 1:
            fitted["threshold"] = fit_threshold(probabilities, shares > 0)
        return fitted | {"validation": loss_and_accuracy(probabilities, shares)}

    def _calibration_targets(self, shares: np.ndarray) -> np.ndarray:
        """A few heavy rows of a rare label must not choose the temperature for all the others."""
        weights = self.data.class_weight
        is_rare = np.count_nonzero(shares, axis=0) < MIN_WEIGHTED_ROWS
        typical = np.median(weights[shares.argmax(axis=1)])
        return np.asarray(shares * np.where(is_rare, np.minimum(weights, typical), weights))

    def reached(self, position: int) -> None:
        self.position = position
        if position == self.held_epochs * self.units > 0:
            self.fitted = self._calibrate()

    def validate(self) -> dict[str, float | str]:
        if not 0 < self.position <= self.held_epochs * self.units:
            return {}
        return validation_figures(self.fitted.get("validation") or self._quick_validation())

    @torch.no_grad()
    def _quick_validation(self) -> dict[str, float]:
        """Scores every validation row, but fits the temperature on only some of them."""
        rows, shares = self.data.validation
        scores = self.module.scores(rows).cpu().numpy()
        if can_calibrate(self.data, self.settings):
            some = slice(None, None, math.ceil(len(shares) / QUICK_CALIBRATION_ROWS))
            scores /= fit_temperature(scores[some], shares[some] * self.data.class_weight)
        return loss_and_accuracy(softmax(scores), shares)

    def restore(self, saved: Classifier) -> None:
        super().restore(saved)
        if saved.validation:
            names = ("temperature", "threshold", "validation")
            self.fitted = {name: getattr(saved, name) for name in names}

    def result(self) -> Classifier:
        return replace(self.data.classifier(self.module, self.settings), **self.fitted)
