"""The fused step of `SoftmaxRegression`: plain SGD on its own parameters, in place."""

from typing import Any

import numpy as np

from w2v_torch.families.classifiers.task import ClassifierTask
from w2v_torch.kernels import softmax
from w2v_torch.kernels.padding import pad_in_place
from w2v_torch.training.step import Step
from w2v_torch.training.task import CURVE_POINTS


class CpuRowStep(Step):
    name = "fused"
    chunks_per_round = (1, 8)

    def __init__(self, task: ClassifierTask) -> None:
        self.task, rows, module = task, task.data.rows, task.module
        self.weight, self.bias = pad_in_place(module.weight).numpy(), module.bias.detach().numpy()
        decays = task.penalty_shares * np.float32(task.settings.optimizer.weight_decay or 0)
        self.scales = (task.step_scales["weight"], task.step_scales["bias"][0], decays)
        self.features = (rows.data, rows.indices, rows.indptr)
        work = rows.nnz / task.units * self.weight.shape[1]  # floats read and written for a row
        self.chunk = max(task.units_for(4e7 / work), min(task.units // 8, round(2e6 / work)), 1)
        self.chunk = min(self.chunk, max(task.validation_stage // CURVE_POINTS, 1))
        self.threads = int(np.clip(work // 8_000, 1, task.settings.threads))

    def __call__(self, batch: np.ndarray, units: int, lr: float) -> tuple[Any, Any]:
        task = self.task
        loss = softmax.train_rows(
            self.weight, self.bias, self.scales, self.features, task.data.labels,
            task.data.class_weight, batch, task.module.margin, lr,
        )  # fmt: skip
        return loss, len(batch)
