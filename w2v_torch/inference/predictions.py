"""What a model with input and output vectors predicts."""

from typing import Any

import numpy as np


def context_bias(vectors: Any) -> np.ndarray:
    """What turns input · output into log P(context | word), but for a constant."""
    keys = vectors.model_keys
    if keys.get("negatives") and vectors.counts is not None:  # it learned odds against the noise
        return np.asarray(keys["noise_exponent"] * np.log(vectors.counts.clip(min=1)))
    if keys.get("frequency_bias"):
        return np.asarray(vectors.weights["module.bias"])
    return np.zeros(len(vectors), np.float32)
