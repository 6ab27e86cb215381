"""What a classifier learns from held-out scores: its temperature or link, and how good it is."""

import math
from typing import Any

import numpy as np

from w2v_torch.config import Settings
from w2v_torch.evaluation.calibration import fit_link, fit_temperature, fit_threshold
from w2v_torch.evaluation.classification import loss_and_accuracy
from w2v_torch.families.classifiers.data import LabelledData
from w2v_torch.inference.chances import softmax

MIN_CALIBRATION_ROWS = 50
MIN_WEIGHTED_ROWS = 10  # of a label among the held-out rows, for its weight to count there


def is_plain(settings: Settings) -> bool:
    """These give the optimum of a textbook objective, and its probabilities as they are."""
    is_generative = settings.model.name == "generative_maxent" or not settings.model.rates
    return is_generative or settings.optimizer.name == "lbfgs"


def calibrate(
    data: LabelledData,
    settings: Settings,
    scores: np.ndarray,
    shares: np.ndarray,
    most_rows: int | None = None,
) -> dict[str, Any]:
    """Fields of a `Classifier`. All the rows are scored; the fit may use only `most_rows`."""
    some = slice(None, None, math.ceil(len(shares) / (most_rows or len(shares))))
    has_enough = len(shares) >= MIN_CALIBRATION_ROWS
    fitted: dict[str, Any] = {}
    if data.are_tags:
        link, applies = data.plain_link(settings), shares > 0
        fitted["link"] = fit_link(scores[some], applies[some], link) if has_enough else link
        probabilities = fitted["link"](scores)
        if has_enough and not most_rows:
            fitted["threshold"] = fit_threshold(probabilities, applies)
    else:
        if has_enough and not is_plain(settings):
            fitted["temperature"] = fit_temperature(scores[some], _targets(data, shares)[some])
        probabilities = softmax(scores / fitted.get("temperature", 1))
    return fitted | {"validation": loss_and_accuracy(probabilities, shares, data.are_tags)}


def _targets(data: LabelledData, shares: np.ndarray) -> np.ndarray:
    """A few heavy rows of a rare label must not choose the temperature for all the others."""
    weights = data.class_weight
    if (weights == 1).all():
        return shares
    is_rare = np.count_nonzero(shares, axis=0) < MIN_WEIGHTED_ROWS
    typical = np.median(weights[shares.argmax(axis=1)])
    return np.asarray(shares * np.where(is_rare, np.minimum(weights, typical), weights))
