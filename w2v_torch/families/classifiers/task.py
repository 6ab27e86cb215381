"""The task of a classifier that trains by descent: any module with `forward` and `scores`."""

import math
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from w2v_torch.config import Settings
from w2v_torch.errors import W2VError
from w2v_torch.evaluation.classification import fit_temperature, fit_threshold, loss_and_accuracy
from w2v_torch.evaluation.report import as_figures
from w2v_torch.families.classifiers.data import LabelledData
from w2v_torch.inference.classifier import Classifier, softmax
from w2v_torch.inference.module_classifier import module_rows, module_scores
from w2v_torch.inference.modules import explained
from w2v_torch.kernels.sparse import column_sums
from w2v_torch.training.steps.optimizers import wants_sparse
from w2v_torch.training.task import Loss, Task

HELD_FOR = 0.6  # of the epochs; then the validation split trains too, so that no row is wasted
MIN_CALIBRATION_ROWS = 50
QUICK_CALIBRATION_ROWS = 250  # for a point of the curve
MIN_WEIGHTED_ROWS = 10  # of a label in the validation split, for its weight to count there
_SHAPES = "rows is a sparse CSR tensor of (rows, features), and labels (rows,) or (rows, classes)"

Minibatch = tuple[Tensor, Tensor]  # rows, and their labels' shares


def can_calibrate(data: LabelledData, settings: Settings) -> bool:
    """L-BFGS and the generative model give the optimum of a plain objective, left as it is."""
    is_plain = settings.optimizer.name == "lbfgs" or settings.model.name == "generative_maxent"
    has_stage = settings.trainer.epochs != 1 or bool(settings.data.validation_path)
    return len(data.validation[1]) >= MIN_CALIBRATION_ROWS and has_stage and not is_plain


class ClassifierTask(Task):
    module: Any
    steps_per_draw = 8
    largest_weight = 300.0
    is_in_result = True

    def __init__(
        self, settings: Settings, data: LabelledData, module: nn.Module, device: torch.device
    ) -> None:
        super().__init__(module, units=data.rows.shape[0])
        self.settings, self.data, self.device = settings, data, device
        self.is_lbfgs = settings.optimizer.name == "lbfgs"
        self.dtype = torch.float64 if self.is_lbfgs else torch.float32
        self.held_epochs = int(HELD_FOR * self.epochs) if data.held.any() else 0
        if settings.data.validation_path and len(data.validation[1]):
            self.held_epochs = self.epochs
        self.fitted: dict[str, Any] = {}  # on the validation rows, while they were held out
        self.class_weight = torch.tensor(data.class_weight, device=device)
        self.chance_loss = math.log(len(data.names)) * max(1, data.class_weight.max())
        self.sums = column_sums(data.rows)
        # Each occurrence of a feature carries its share of that feature's penalty. So a step
        # touches only its own rows, and an epoch still adds up to the penalty on all the weights.
        self.penalty_shares = (self.units / self.sums.rows.clip(min=1)).astype(np.float32)
        tables = [n for n, p in module.named_parameters() if p.shape[:1] == data.rows.shape[1:]]
        self.decay_shares = dict.fromkeys(tables, self.penalty_shares)
        self.minibatch = self._default_minibatch()
        self._laid_out: list[Minibatch] = []
        self._prepare_module()
        module.to(self.dtype)

    def _prepare_module(self) -> None:
        pass

    @property
    def items(self) -> tuple[int, str]:
        return self.units, "rows"

    @cached_property
    def fingerprint(self) -> int:
        return self.data.fingerprint

    def _default_minibatch(self) -> int:
        """A step that is dense costs the same for any number of rows."""
        if self.is_lbfgs:  # which adds up all the rows' gradients, a memory-sized part at a time
            return 1 + int(2**24 / max(len(self.data.names), self.data.rows.nnz / self.units))
        layers = self.module.modules()
        is_sparse = wants_sparse(self.settings.optimizer) and any(
            hasattr(x, "sparse") for x in layers
        )
        largest = 64 if is_sparse and self.device.type == "cpu" else 512
        return int(np.clip(self.examples / 1_000, 4, largest))

    @property
    def is_holding_out(self) -> bool:
        return self.position < self.held_epochs * self.units

    def barriers(self) -> list[int]:
        return [self.held_epochs * self.units]

    def draw(self, units: np.ndarray, seed: int) -> np.ndarray:
        return units[~self.data.held[units]] if self.is_holding_out else units

    def losses(self, batch: np.ndarray, units: int) -> Iterator[Loss]:
        for rows, shares in self._minibatches(batch):
            total = self._summed_loss(rows, shares)
            yield Loss(total, total.new_full((), len(shares)))

    def _minibatches(self, batch: np.ndarray) -> Iterable[Minibatch]:
        if not self.is_lbfgs:
            return self._lay_out(batch)
        if sum(len(shares) for _, shares in self._laid_out) != len(batch):
            self._laid_out = list(self._lay_out(np.sort(batch)))  # once, for hundreds of passes
        return self._laid_out

    def _lay_out(self, batch: np.ndarray) -> Iterator[Minibatch]:
        for start in range(0, len(batch), self.batch_size):
            chosen = batch[start : start + self.batch_size]
            shares = torch.from_numpy(self.data.shares[chosen].toarray()).to(self.dtype)
            yield self._rows(self.data.rows[chosen]), shares.to(self.device, non_blocking=True)

    def _rows(self, rows: Any) -> Tensor:
        return module_rows(rows, self.dtype, self.device)

    def _summed_loss(self, rows: Tensor, shares: Tensor) -> Tensor:
        """A user's module knows no class weights, so it is asked about each weight's rows apart."""
        labels = shares if self.data.has_several else shares.argmax(1)
        if self.settings.model.class_weight is None:
            return self._mean_loss(rows, labels) * len(labels)
        weights, total = (shares * self.class_weight).sum(1), shares.new_zeros(())
        entries = rows.to_sparse_coo()
        for weight in weights.unique():
            alike = (weights == weight).nonzero()[:, 0]
            some = entries.index_select(0, alike).coalesce().to_sparse_csr()
            total = total + self._mean_loss(some, labels[alike]) * weight * len(alike)
        return total

    def _mean_loss(self, rows: Tensor, labels: Tensor) -> Tensor:
        with explained(self.module, f"forward(rows, labels), where {_SHAPES},"):
            mean = self.module(rows, labels)
        if getattr(mean, "shape", None) != ():
            raise W2VError(f"{type(self.module).__name__}.forward must return the mean loss")
        return mean

    def _validation_scores(self) -> np.ndarray:
        return module_scores(self.module, self.data.validation[0], len(self.data.names))

    def _calibrate(self, most_rows: int | None = None) -> dict[str, Any]:
        """Score every validation row. The temperature is fitted on all of them, or on some."""
        scores, shares, fitted = self._validation_scores(), self.data.validation[1], {}
        if can_calibrate(self.data, self.settings):
            some = slice(None, None, math.ceil(len(shares) / (most_rows or len(shares))))
            fitted["temperature"] = fit_temperature(scores[some], self._calibration_targets[some])
        probabilities = softmax(scores / fitted.get("temperature", 1))
        if self.data.has_several and not most_rows:
            fitted["threshold"] = fit_threshold(probabilities, shares > 0)
        return fitted | {"validation": loss_and_accuracy(probabilities, shares)}

    @cached_property
    def _calibration_targets(self) -> np.ndarray:
        """A few heavy rows of a rare label must not choose the temperature for all the others."""
        shares, weights = self.data.validation[1], self.data.class_weight
        is_rare = np.count_nonzero(shares, axis=0) < MIN_WEIGHTED_ROWS
        typical = np.median(weights[shares.argmax(axis=1)])
        return np.asarray(shares * np.where(is_rare, np.minimum(weights, typical), weights))

    def reached(self, position: int) -> None:
        super().reached(position)
        if not position and self.settings.model.is_own:  # so that a faulty `scores` shows early
            module_scores(self.module, self.data.rows[:2], len(self.data.names))
        if position == self.held_epochs * self.units > 0:
            self.fitted = self._calibrate()

    def validate(self) -> dict[str, float]:
        if not 0 < self.position <= self.held_epochs * self.units:
            return {}
        fitted = self.fitted or self._calibrate(QUICK_CALIBRATION_ROWS)
        return as_figures("validation", fitted["validation"])

    def restore(self, earlier: Classifier) -> None:
        super().restore(earlier)
        if earlier.validation and not self.is_holding_out:
            names = ("temperature", "threshold", "validation")
            self.fitted = {name: getattr(earlier, name) for name in names}

    def result(self) -> Classifier:
        classifier = Classifier.from_module(self.module, self.data.like(self.settings))
        for name, value in (self._calibrate() if self.is_holding_out else self.fitted).items():
            setattr(classifier, name, value)
        return classifier
