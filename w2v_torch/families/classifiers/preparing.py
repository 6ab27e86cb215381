"""From settings to a classifier's task, or to one that is fitted by counting."""

import logging
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from w2v_torch.config import Settings
from w2v_torch.config.settings import Inputs
from w2v_torch.errors import W2VError
from w2v_torch.families.classifiers import tuning
from w2v_torch.families.classifiers.calibrating import MIN_CALIBRATION_ROWS, calibrate, is_plain
from w2v_torch.families.classifiers.data import LabelledData
from w2v_torch.families.classifiers.layout import with_layout
from w2v_torch.families.classifiers.linear_tasks import GenerativeTask, SoftmaxTask
from w2v_torch.families.classifiers.pilots import is_like_pilots
from w2v_torch.families.classifiers.reading import read_labelled
from w2v_torch.families.classifiers.task import ClassifierTask
from w2v_torch.inference.classifier import Classifier
from w2v_torch.inference.modules import build
from w2v_torch.models import GenerativeMaxent, SoftmaxRegression
from w2v_torch.training.steps.optimizers import choose_gradients

log = logging.getLogger(__name__)

MARGINS = {"softmax": 6.0, "hinge": 3.0}
UNSEARCHED_PENALTY = 0.06  # with too few rows to judge by, or for a module that pilots are unlike


def prepare(
    settings: Settings, inputs: Inputs, device: torch.device
) -> ClassifierTask | Classifier:
    data, settings = read_labelled(settings, inputs, device)
    if not settings.model.rates:
        return _count(settings, data)
    data, settings = with_layout(data, settings, is_resumed=inputs.earlier is not None)
    data.row_weights = data.row_weights / data.row_weights.mean()
    data, settings = _with_penalty(data, _with_defaults(settings, data, inputs.earlier))
    module = _build(settings, data)
    choose_gradients(module, settings.optimizer)
    if isinstance(module, SoftmaxRegression):
        return SoftmaxTask(settings, data, module, device)
    if isinstance(module, GenerativeMaxent):
        return GenerativeTask(settings, data, module, device)
    return ClassifierTask(settings, data, module, device)


def _build(settings: Settings, data: LabelledData) -> Any:
    sizes = (data.rows.shape[1], len(data.names))
    pairs = None if data.pairs is None else data.pairs.nnz
    return build(
        settings.model.definition, sizes, settings.model.to_dict(), settings.seed, pairs=pairs
    )


def _judging_rows(data: LabelledData) -> int:
    return len(data.groups) if data.has_few_rows else len(data.validation[1])


def _with_defaults(settings: Settings, data: LabelledData, earlier: Classifier | None) -> Settings:
    model, rows = settings.model, len(data.groups)
    if settings.trainer.epochs is None:
        is_lbfgs = settings.optimizer.name == "lbfgs"
        epochs = 30 if is_lbfgs else int(np.clip(1_000 / rows**0.5, 5, 200))
        settings = settings.where("trainer", epochs=epochs)
    if not issubclass(model.definition, SoftmaxRegression):
        return settings
    if model.loss is None:  # a stopped run that names no loss is of format version 1
        is_hinge = data.are_tags and not model.is_own and earlier is None
        settings = settings.where("model", loss="hinge" if is_hinge else "softmax")
    if settings.model.loss == "hinge" and (not data.are_tags or model.margin == 0):
        raise W2VError(
            "model.loss=hinge is for rows with several labels, and needs a margin over 0"
        )
    if model.margin is None:
        settings = settings.where("model", margin=_default_margin(data, settings))
    return settings


def _default_margin(data: LabelledData, settings: Settings) -> float:
    """A softmax's margin helps where rows are separable, and a temperature undoes its stretch."""
    if settings.model.loss == "hinge":
        return MARGINS["hinge"]
    rows, features = data.rows.shape
    has_stage = settings.trainer.epochs != 1 or data.is_validation_given
    by_folds = data.has_few_rows and is_like_pilots(settings)
    is_calibrated = by_folds or (has_stage and len(data.validation[1]) >= MIN_CALIBRATION_ROWS)
    return (
        MARGINS["softmax"] if features >= rows and is_calibrated and not is_plain(settings) else 0.0
    )


def _with_penalty(data: LabelledData, settings: Settings) -> tuple[LabelledData, Settings]:
    model, penalty = settings.model, UNSEARCHED_PENALTY
    is_chosen = settings.optimizer.weight_decay is None
    can_judge = (
        "loss" in model.takes and not model.is_own and _judging_rows(data) >= MIN_CALIBRATION_ROWS
    )
    if model.label_noise and (data.are_tags or not can_judge):
        raise W2VError("model.label_noise needs one of our modules, one label a row, and 50 rows")
    noise = model.label_noise
    if noise is None and can_judge and is_chosen:
        penalty, found = tuning.choose_penalty(data, settings)
        noise = 0.0 if is_plain(settings) else found
        if noise:
            log.warning(
                f"about {noise:.0%} of the labels look drawn at random, so doubtful rows count "
                "for less; `w2v audit` lists them, and model.label_noise=0 turns this off"
            )
    settings = settings.where("model", label_noise=noise or 0.0)
    if noise:
        data = tuning.with_doubts(data, settings)
    if can_judge and is_chosen and (noise or model.label_noise is not None):
        penalty, _ = tuning.choose_penalty(data, settings)
    if issubclass(model.definition, GenerativeMaxent):
        penalty = 1.0
    if is_chosen:
        settings = settings.where("optimizer", weight_decay=penalty / len(data.groups))
    return data, settings


def _count(settings: Settings, data: LabelledData) -> Classifier:
    module, scores, shares = _build(settings, data), [], []
    for fold in data.judging_folds:
        if len(fold.held_shares):
            module.fit(fold.rows, data.weighted_shares(fold.trained))
            scores.append(module.scores(fold.held_rows).numpy())
            shares.append(fold.held_shares)
    module.fit(data.rows, data.weighted_shares(np.arange(len(data.groups))))
    classifier = Classifier.from_module(module, data.like(settings))
    if not scores:
        return classifier
    fitted = calibrate(data, settings, np.concatenate(scores), np.concatenate(shares))
    counted = replace(classifier, **fitted)
    counted.use_class(classifier.own_class)
    return counted
