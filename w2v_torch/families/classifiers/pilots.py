"""Short trainings of a linear classifier by the fused kernel, to score rows that they left out."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from w2v_torch.config import Settings
from w2v_torch.config.choices import preset
from w2v_torch.families.classifiers.data import Fold, LabelledData
from w2v_torch.families.classifiers.fused import BIAS_SCALE, objective_of, sgd_scales
from w2v_torch.kernels.products import multiply
from w2v_torch.kernels.simd import padded_zeros
from w2v_torch.kernels.softmax import Rows, Weights, train_rows
from w2v_torch.threads import map_ahead

_STEPS = 32  # in which the rate falls
_LR = preset("model", "softmax_regression")["rates"]["sgd"]


def is_like_pilots(settings: Settings) -> bool:
    """Whether their folds can stand in for the run, to calibrate it and to score it."""
    optimizer = settings.optimizer
    is_usual = optimizer.is_plain_sgd and optimizer.lr == _LR and settings.schedule.name == "linear"
    return is_usual and not settings.model.is_own


@dataclass
class Pilots:
    data: LabelledData
    settings: Settings

    def scores(
        self, folds: Sequence[Fold], penalties: Sequence[float], epochs: int
    ) -> list[np.ndarray]:
        """For each penalty, the scores of the folds' held-out rows. Each pilot takes a thread."""
        jobs = [(fold, penalty) for penalty in penalties for fold in folds]
        found = list(map_ahead(lambda job: self._run(*job, epochs), jobs, self.settings.threads))
        return [
            np.concatenate(found[at : at + len(folds)]) for at in range(0, len(jobs), len(folds))
        ]

    def _run(self, fold: Fold, penalty: float, epochs: int) -> np.ndarray:
        data, model = self.data, self.settings.model
        decay, classes = penalty / len(data.row_weights), len(data.names)
        is_hinge = model.loss == "hinge"
        bias = model.margin * (2 * data.prior - 1) if is_hinge else np.log(data.prior)
        scales = sgd_scales(data, _LR, decay)[1]
        weights = Weights(
            padded_zeros(0, 1), bias.astype(np.float32), scales, np.float32(BIAS_SCALE)
        )
        table: Any
        if data.pairs is None:
            table = padded_zeros(len(scales), classes)
            weights = weights._replace(values=table)
        else:
            table = data.pairs.copy()
            table.data[:] = 0
            weights = weights._replace(
                values=table.data, starts=table.indptr, labels=data.pair_labels
            )
        rows, objective = (
            Rows(fold.rows.data, fold.rows.indices, fold.rows.indptr),
            objective_of(data, model),
        )
        rng = np.random.default_rng(self.settings.seed)
        order = np.concatenate([rng.permutation(fold.trained) for _ in range(epochs)])
        for step, chosen in enumerate(np.array_split(order, _STEPS)):
            train_rows(weights, rows, objective, chosen, _LR * (1 - (step + 0.5) / _STEPS))
        products = multiply(table, fold.held_rows)
        return np.asarray(products[:, :classes] + weights.bias, float)
