"""What the three result types share."""

import importlib
import os
from abc import ABC, abstractmethod
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from w2v_torch.config import DataSettings, ModelSettings
from w2v_torch.errors import W2VError
from w2v_torch.storage.checkpoint import FILE_NAME, Checkpoint
from w2v_torch.storage.runs import CONFIG_NAME

_CLASSES = {  # of each kind of checkpoint; imported only if needed, so that a query starts quickly
    "vectors": "vectors.Vectors",
    "trained_vectors": "trained_vectors.TrainedVectors",
    "topics": "trained_vectors.Topics",
    "classifier": "classifier.Classifier",
    "fasttext_classifier": "fasttext_classifier.FastTextClassifier",
    "language_model": "language_model.LanguageModel",
}


def result_class(kind: str) -> Any:
    module, _, name = _CLASSES[kind].partition(".")
    return getattr(importlib.import_module(f"{__package__}.{module}"), name)


def from_checkpoint(checkpoint: Checkpoint) -> Any:
    return result_class(checkpoint.kind).from_checkpoint(checkpoint)


class Saved(ABC):
    kind: ClassVar[str]  # as in `conf/model/`
    settings: dict[str, Any]  # of the run that made it; empty for another tool's file
    weights: dict[str, np.ndarray]  # the module's state

    @abstractmethod
    def to_checkpoint(self) -> Checkpoint: ...

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one checkpoint file, atomically, that `load` reads back."""
        path = Path(path).expanduser()
        if (path / FILE_NAME).exists() and (path / CONFIG_NAME).exists():
            raise W2VError(f"{path} already holds a run; name a file, or another folder")
        self.to_checkpoint().save(path / FILE_NAME if path.is_dir() else path)

    def top(self, k: int) -> dict[Any, list[tuple[str, float]]]:
        """What `w2v top` lists."""
        raise W2VError("this is neither a classifier nor a topic model")

    @property
    def model_keys(self) -> dict[str, Any]:
        return dict(self.settings.get("model", {}))

    @cached_property
    def data_settings(self) -> DataSettings:
        """How its training data was read."""
        return DataSettings(**self.settings.get("data", {}))

    @property
    def model_settings(self) -> ModelSettings:
        return ModelSettings(**self.settings.get("model", {}))

    def _filled(self, module: Any) -> Any:
        import torch

        state = {name: torch.tensor(self.weights[name]) for name in module.state_dict()}
        module.load_state_dict(state, assign=True)
        return module


def check_k(k: int) -> None:
    if k < 1:
        raise W2VError(f"k={k}: it must be 1 or more")
