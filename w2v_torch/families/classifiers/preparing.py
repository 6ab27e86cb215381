"""From settings to a classifier's task, or to one that is fitted by counting."""

from typing import Any

import numpy as np
import torch

from w2v_torch.config import Settings
from w2v_torch.config.settings import Inputs
from w2v_torch.evaluation.classification import loss_and_accuracy
from w2v_torch.families.classifiers.data import LabelledData, read_labelled
from w2v_torch.families.classifiers.linear_tasks import GenerativeTask, SoftmaxTask
from w2v_torch.families.classifiers.task import ClassifierTask, can_calibrate
from w2v_torch.inference.classifier import Classifier, softmax
from w2v_torch.inference.modules import build
from w2v_torch.models import GenerativeMaxent, SoftmaxRegression
from w2v_torch.training.steps.optimizers import choose_gradients


def prepare(
    settings: Settings, inputs: Inputs, device: torch.device
) -> ClassifierTask | Classifier:
    data, settings = read_labelled(settings, inputs, device)
    kind = settings.model.definition
    if settings.model.rates:
        settings = _with_defaults(settings, data, kind)
    sizes = (data.rows.shape[1], len(data.names))
    module = build(kind, sizes, settings.model.to_dict(), settings.seed)
    if not settings.model.rates:
        return _count(settings, data, module)
    choose_gradients(module, settings.optimizer)
    if isinstance(module, SoftmaxRegression):
        return SoftmaxTask(settings, data, module, device)
    if isinstance(module, GenerativeMaxent):
        return GenerativeTask(settings, data, module, device)
    return ClassifierTask(settings, data, module, device)


def _with_defaults(settings: Settings, data: LabelledData, kind: type) -> Settings:
    rows, optimizer = data.rows.shape[0], settings.optimizer
    if settings.model.margin is None and issubclass(kind, SoftmaxRegression):
        settings = settings.where("model", margin=default_margin(data, settings))
    if settings.trainer.epochs is None:
        epochs = 30 if optimizer.name == "lbfgs" else int(np.clip(1_000 / rows**0.5, 5, 200))
        settings = settings.where("trainer", epochs=epochs)
    if optimizer.weight_decay is None:
        penalty = 1 if issubclass(kind, GenerativeMaxent) else default_penalty(data)
        settings = settings.where("optimizer", weight_decay=penalty / rows)
    return settings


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


def _count(settings: Settings, data: LabelledData, module: Any) -> Classifier:
    (rows, shares), validation = data.validation, {}
    if len(shares):
        module.fit(data.rows, data.weighted_shares(~data.held))
        validation = loss_and_accuracy(softmax(module.scores(rows).numpy()), shares)
    module.fit(data.rows, data.weighted_shares(np.ones_like(data.held)))
    classifier = Classifier.from_module(module, data.like(settings))
    classifier.validation = validation
    return classifier
