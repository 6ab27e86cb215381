"""The task of a classifier that trains by descent: any module with `forward` and `scores`."""

import math
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from w2v_torch.config import Settings
from w2v_torch.errors import W2VError
from w2v_torch.evaluation.report import as_figures
from w2v_torch.families.classifiers.calibrating import calibrate
from w2v_torch.families.classifiers.data import LabelledData
from w2v_torch.inference.classifier import Classifier
from w2v_torch.inference.module_classifier import module_rows, module_scores
from w2v_torch.inference.modules import explained
from w2v_torch.training.steps.optimizers import wants_sparse
from w2v_torch.training.task import Loss, Task

HELD_FOR = 0.6  # of the epochs; then the validation split trains too, so that no row is wasted
QUICK_CALIBRATION_ROWS = 250  # for a point of the curve
_SHAPES = "rows is a sparse CSR tensor of (rows, features), and labels (rows,) or (rows, classes)"

Minibatch = tuple[Tensor, Tensor, Tensor]  # rows, their labels' shares, and their weights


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
        if data.is_validation_given and len(data.validation[1]):
            self.held_epochs = self.epochs
        self.fitted: dict[str, Any] = {}  # on the validation rows, while they were held out
        self.class_weight = torch.tensor(data.class_weight, device=device)
        self.heaviest = max(1, data.class_weight.max()) * max(1, data.row_weights.max())
        self.is_weighted = (data.class_weight != 1).any() or (data.row_weights != 1).any()
        self.chance_loss = math.log(len(data.names) + 1) * self.heaviest
        tables = [n for n, p in module.named_parameters() if p.shape[:1] == data.rows.shape[1:]]
        self.decay_shares = dict.fromkeys(tables, data.penalty_shares)
        self.minibatch = self._default_minibatch()
        self._laid_out: list[Minibatch] = []
        self._prepare_module()
        module.to(self.dtype)

    def _prepare_module(self) -> None:
        pass

    @property
    def items(self) -> tuple[int, str]:
        return self.units, "rows"

    @property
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
        largest = 128 if is_sparse and self.device.type == "cpu" else 512
        return int(np.clip(self.examples / 1_000, 4, largest))

    @property
    def is_holding_out(self) -> bool:
        return self.position < self.held_epochs * self.units

    def barriers(self) -> list[int]:
        return [self.held_epochs * self.units]

    def draw(self, units: np.ndarray, seed: int) -> np.ndarray:
        return units[~self.data.held[units]] if self.is_holding_out else units

    def losses(self, batch: np.ndarray, units: int) -> Iterator[Loss]:
        for rows, shares, weights in self._minibatches(batch):
            total = self._summed_loss(rows, shares, weights)
            yield Loss(total, total.new_full((), len(shares)))

    def _minibatches(self, batch: np.ndarray) -> Iterable[Minibatch]:
        if not self.is_lbfgs:
            return self._lay_out(batch)
        if sum(len(shares) for _, shares, _ in self._laid_out) != len(batch):
            self._laid_out = list(self._lay_out(np.sort(batch)))  # once, for hundreds of passes
        return self._laid_out

    def _lay_out(self, batch: np.ndarray) -> Iterator[Minibatch]:
        for start in range(0, len(batch), self.batch_size):
            chosen = batch[start : start + self.batch_size]
            arrays = (self.data.shares[chosen].toarray(), self.data.row_weights[chosen])
            shares, weights = (
                torch.from_numpy(array).to(self.dtype).to(self.device, non_blocking=True)
                for array in arrays
            )
            yield self._rows(self.data.rows[chosen]), shares, weights

    def _rows(self, rows: Any) -> Tensor:
        return module_rows(rows, self.dtype, self.device)

    def _summed_loss(self, rows: Tensor, shares: Tensor, row_weights: Tensor) -> Tensor:
        """A user's module knows no weights, so it is asked about each weight's rows apart."""
        labels = (shares > 0).to(shares.dtype) if self.data.are_tags else shares.argmax(1)
        if not self.is_weighted:
            return self._mean_loss(rows, labels) * len(labels)
        of_labels = torch.where(shares.any(1), (shares * self.class_weight).sum(1), 1)
        weights, total = row_weights * of_labels, shares.new_zeros(())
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
        shares = self.data.validation[1]
        return calibrate(self.data, self.settings, self._validation_scores(), shares, most_rows)

    def _final_calibration(self) -> dict[str, Any]:
        return self.fitted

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
            names = ("temperature", "link", "threshold", "validation")
            self.fitted = {name: getattr(earlier, name) for name in names}

    def result(self) -> Classifier:
        classifier = Classifier.from_module(self.module, self.data.like(self.settings))
        fitted = self._calibrate() if self.is_holding_out else self._final_calibration()
        for name, value in fitted.items():
            setattr(classifier, name, value)
        return classifier
