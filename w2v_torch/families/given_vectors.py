"""Vectors that a key names, as `init` and `model.embeddings` do."""

import numpy as np

from w2v_torch.config import Settings
from w2v_torch.config.settings import IN_MEMORY, Inputs
from w2v_torch.errors import W2VError
from w2v_torch.inference.loading import load_beside_text
from w2v_torch.inference.vectors import Vectors


def given_vectors(key: str, path: str | None, settings: Settings, inputs: Inputs) -> Vectors | None:
    if path is None:
        return None
    if path == IN_MEMORY and key not in inputs.models:
        raise W2VError(f"this run had its {key} from memory; give it again, as {key}=")
    vectors = (
        inputs.models[key] if path == IN_MEMORY else load_beside_text(path, settings.data.encoding)
    )
    if not isinstance(vectors, Vectors) or not isinstance(vectors.vectors, np.ndarray):
        raise W2VError(f"{key}={path} does not hold dense word vectors")
    return vectors
