"""The task of the classifiers that train by descent, and the fit of those that count."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch.nn import functional as F

from w2v_torch.config import Settings
from w2v_torch.errors import W2VError
from w2v_torch.evaluation.classification import fit_temperature, fit_threshold, loss_and_accuracy
from w2v_torch.inference.classifier import Classifier, softmax
from w2v_torch.jit import jit
from w2v_torch.models import MODELS, SoftmaxRegression, SparseRows
from w2v_torch.training.fused import CpuRowStep
from w2v_torch.training.labelled_data import LabelledData, read_labelled
from w2v_torch.training.task import Loss, Step, Task

HELD_FOR = 0.6  # of the epochs; then the validation split trains too, so that no row is wasted
MIN_CALIBRATION_ROWS = 50
BIAS_RATE = 0.02  # the bias is in every row, so it needs far smaller steps than a feature
DEFAULT_PENALTY = {"softmax_regression": 0.03, "generative_maxent": 1.0}  # over the number of rows


def prepare_classifier(
    settings: Settings, source: Any, labels: Any, device: torch.device
) -> Task | Classifier:
    data = read_labelled(settings, source, labels, device)
    if settings.model.margin is None:
        settings.model.margin = default_margin(data, settings)
    module = MODELS[settings.model.name].build(data.rows.shape[1], len(data.names), settings.model)
    if settings.model.rates:
        return ClassifierTask(settings, data, module, device)
    weighted, (rows, shares), validation = (
        data.shares.multiply(data.class_weight).tocsr(),
        data.validation,
        {},
    )
    if len(shares):
        module.fit(data.rows, weighted.multiply(~data.held[:, None]))
        validation = loss_and_accuracy(softmax(module.scores(rows).numpy()), shares)
    weights = {
        name: tensor.numpy()
        for name, tensor in module.fit(data.rows, weighted).state_dict().items()
    }
    return replace(data.classifier(module, weights, settings), validation=validation)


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


class ClassifierTask(Task):
    module: Any

    def __init__(
        self, settings: Settings, data: LabelledData, module: Any, device: torch.device
    ) -> None:
        self.settings, self.data, self.module, self.device = settings, data, module, device
        self.rows, self.labels, self.class_weight = data.rows, tuple(data.labels), data.class_weight
        (self.units, features), optimizer = self.rows.shape, settings.optimizer
        self.examples_per_unit, self.items = 1, (self.units, "rows")
        self.fingerprint = data.fingerprint
        is_lbfgs, self.is_discriminative = (
            optimizer.name == "lbfgs",
            isinstance(module, SoftmaxRegression),
        )
        default_epochs = 30 if is_lbfgs else int(np.clip(1_000 / self.units**0.5, 5, 200))
        settings.trainer.epochs = settings.trainer.epochs or default_epochs
        if optimizer.weight_decay is None:
            optimizer.weight_decay = DEFAULT_PENALTY[settings.model.name] / self.units
        self.held_epochs = int(HELD_FOR * self.epochs) if data.held.any() else 0
        if settings.data.validation_path:
            self.held_epochs = self.epochs
        self.fitted: dict[str, Any] = {}  # on the validation rows, while they were held out

        frequency, totals, squares, overlap = _column_sums(
            self.rows.data, self.rows.indices, self.rows.indptr, features
        )
        module.prepare(
            *(torch.tensor(a, dtype=torch.float32) for a in (data.prior, data.class_weight, totals))
        )
        module.sparse = self.is_discriminative and not is_lbfgs
        module.to(device, torch.float64 if is_lbfgs else torch.float32)
        # Each occurrence of a feature carries its share of that feature's penalty. So a step
        # touches only its own rows, and an epoch still adds up to the penalty on all the weights.
        self.penalty_shares = (self.units / frequency.clip(min=1)).astype(np.float32)
        self._penalty_shares = torch.tensor(self.penalty_shares, device=device)
        scale = (
            self.units / squares.sum() if self.is_discriminative else 1.0
        )  # as if rows had length 1
        penalty = optimizer.weight_decay * (self.penalty_shares if module.sparse else self.units)
        # A step may shrink a weight to zero but no further, however large the penalty.
        rates = (
            scale / (1 + scale * (optimizer.lr or 0) * penalty * np.ones(features))
            if optimizer.name == "sgd"
            else np.ones(features)
        )
        self.rates = {
            "weight": rates.astype(np.float32),
            "bias": np.full(len(data.names), BIAS_RATE, np.float32),
        }
        hits = scale * overlap if self.is_discriminative else totals
        self.hits = {"weight": hits / self.units, "bias": np.full(len(data.names), 4 * BIAS_RATE)}
        self.stiffness = dict.fromkeys(self.hits, 0.25 if self.is_discriminative else 1 / 64)
        words = 0 if self.is_discriminative else totals.sum() / self.units * math.log(features + 1)
        self.chance_loss = (math.log(len(data.names)) + (settings.model.margin or 0) + words) * max(
            1, data.class_weight.max()
        )
        largest = 64 if module.sparse and device.type == "cpu" else 512
        self.minibatch = int(np.clip(self.examples / 1_000, 4, largest))
        if is_lbfgs:
            self.minibatch = max(
                1, min((1 << 24) // len(data.names), (1 << 24) * self.units // self.rows.nnz)
            )

    def draw(self, units: np.ndarray, epoch: int, seed: int) -> np.ndarray:
        return units[~self.data.held[units]] if epoch < self.held_epochs else units

    def losses(self, batch: np.ndarray) -> Iterator[Loss]:
        weight = self.module.weight
        for start in range(0, len(batch), self.minibatch):
            chosen = batch[start : start + self.minibatch]
            rows = SparseRows(
                *(
                    part.to(self.device, non_blocking=True)
                    for part in SparseRows.of(self.rows[chosen])
                )
            )
            shares = torch.from_numpy(self.data.shares[chosen].toarray()).to(weight.dtype)
            total = self.module(rows, shares.to(self.device, non_blocking=True)) * len(chosen)
            if self.module.sparse:
                norms = F.embedding(rows.columns, weight, sparse=True).square().sum(1)
                penalty = norms @ self._penalty_shares[rows.columns]
            else:
                penalty = weight.square().sum() * len(chosen)
            yield Loss(total, total.new_full((), len(chosen)), penalty / 2)

    def fused_step(self) -> Step:
        if not self.is_discriminative or self.device.type != "cpu":
            raise W2VError(
                "among the classifiers, only softmax_regression on the CPU has a fused kernel"
            )
        return CpuRowStep(self)

    def barriers(self) -> list[int]:
        return [self.held_epochs * self.units]

    @torch.no_grad()
    def _calibrate(self) -> dict[str, Any]:
        rows, shares = self.data.validation
        scores, fitted = self.module.scores(rows).cpu().double().numpy(), {}
        if can_calibrate(self.data, self.settings):
            fitted["temperature"] = fit_temperature(scores, shares * self.class_weight)
        probabilities = softmax(scores / fitted.get("temperature", 1))
        if self.data.labels.lengths.max() > 1:
            fitted["threshold"] = fit_threshold(probabilities, shares > 0)
        return fitted | {"validation": loss_and_accuracy(probabilities, shares)}

    def reached(self, position: int) -> None:
        self.position = position
        if position == self.held_epochs * self.units > 0:
            self.fitted = self._calibrate()

    def validate(self) -> dict[str, float | str]:
        if not 0 < self.position <= self.held_epochs * self.units:
            return {}
        figures = (self.fitted or self._calibrate())["validation"]
        return {
            "loss/validation": figures["log_loss"],
            "quality/validation_accuracy": figures["accuracy"],
        }

    def restore(self, saved: Classifier) -> None:
        super().restore(saved)
        if saved.validation:
            self.fitted = {
                name: getattr(saved, name) for name in ("temperature", "threshold", "validation")
            }

    def result(self) -> Classifier:
        return replace(
            self.data.classifier(self.module, self.weights(), self.settings), **self.fitted
        )


@jit
def _column_sums(
    values: np.ndarray, columns: np.ndarray, offsets: np.ndarray, features: int
) -> np.ndarray:
    """For each feature: its rows, its sum, its sum of squares, and its sum times its rows' sums."""
    sums = np.zeros((features, 4))
    for row in range(len(offsets) - 1):
        length = 0.0
        for at in range(offsets[row], offsets[row + 1]):
            length += abs(values[at])
        for at in range(offsets[row], offsets[row + 1]):
            value, column = abs(values[at]), columns[at]
            sums[column, 0] += 1
            sums[column, 1] += value
            sums[column, 2] += value * value
            sums[column, 3] += value * length
    return sums.T
