"""The fused step of `SoftmaxRegression`: plain SGD on its own parameters, in place."""

from typing import Any

import numpy as np

from w2v_torch.families.classifiers.data import LabelledData
from w2v_torch.kernels.padding import pad_in_place
from w2v_torch.kernels.softmax import Objective, Rows, Weights, train_rows
from w2v_torch.training.step import Step
from w2v_torch.training.task import CURVE_POINTS

BIAS_SCALE = 0.02  # the bias is in every row, so it needs far smaller steps than a feature


def sgd_scales(data: LabelledData, lr: float, decay: float) -> tuple[float, np.ndarray]:
    """What brings a row to length 1, so that one rate suits any features; and `Weights.scales`.

    At the rate `lr`, a step shrinks a weight to zero at most.
    """
    scale = len(data.row_weights) / data.sums.squares.sum()
    decays = np.float32(decay) * data.penalty_shares
    steps = np.float32(scale) / (1 + np.float32(scale * lr) * decays)
    return scale, np.stack([steps, steps * decays], axis=1)


def objective_of(data: LabelledData, model: Any) -> Objective:
    weights = (data.class_weight, data.row_weights)
    return Objective(*data.labels, *weights, np.float32(model.margin), model.loss == "hinge")


class CpuRowStep(Step):
    name = "fused"
    chunks_per_round = (1, 8)

    def __init__(self, task: Any, scales: np.ndarray) -> None:
        data, module = task.data, task.module
        bias, bias_scale = module.bias.detach().numpy(), np.float32(BIAS_SCALE)
        if data.pairs is None:
            self.weights = Weights(pad_in_place(module.weight).numpy(), bias, scales, bias_scale)
            work = data.rows.nnz / task.units * self.weights.values.shape[1]
        else:
            layout = (module.starts.numpy(), module.labels.numpy())
            self.weights = Weights(
                module.weight.detach().numpy(), bias, scales, bias_scale, *layout
            )
            work = 4 * data.sums.rows @ np.diff(data.pairs.indptr) / task.units  # one at a time
        self.rows = Rows(data.rows.data, data.rows.indices, data.rows.indptr)
        self.objective = objective_of(data, task.settings.model)
        # `work` is the floats that are read and written for a row.
        self.chunk = max(task.units_for(4e7 / work), min(task.units // 8, round(2e6 / work)), 1)
        self.chunk = min(self.chunk, max(task.validation_stage // CURVE_POINTS, 1))
        self.threads = int(np.clip(work // 8_000, 1, task.settings.threads))

    def __call__(self, batch: np.ndarray, units: int, lr: float) -> tuple[Any, Any]:
        return train_rows(self.weights, self.rows, self.objective, batch, lr), len(batch)
