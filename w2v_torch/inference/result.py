"""What a run gives, and `load` gives back: what all the results share."""

import importlib
import os
from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from w2v_torch.config import DataSettings
from w2v_torch.errors import W2VError
from w2v_torch.storage.checkpoint import Checkpoint
from w2v_torch.storage.names import CONFIG_NAME, FILE_NAME

_CLASSES = {  # of each kind of checkpoint; imported only if needed, so that a query starts quickly
    "vectors": "vectors.Vectors",
    "trained_vectors": "trained_vectors.TrainedVectors",
    "topics": "trained_vectors.Topics",
    "token_vectors": "token_vectors.TokenVectors",
    "classifier": "classifier.Classifier",
    "small_classifier": "small_classifier.SmallClassifier",
    "fasttext_classifier": "fasttext_classifier.FastTextClassifier",
    "module_classifier": "module_classifier.ModuleClassifier",
    "weights": "modules.Weights",
    "language_model": "language_model.LanguageModel",
}


def result_class(kind: str) -> Any:
    module, _, name = _CLASSES[kind].partition(".")
    return getattr(importlib.import_module(f"{__package__}.{module}"), name)


def from_checkpoint(checkpoint: Checkpoint, module: Any = None) -> Any:
    """`module` is the user's own class, if the model was trained with one."""
    result = result_class(checkpoint.kind).from_checkpoint(checkpoint)
    result.use_class(module)
    return result


class Result(ABC):
    kind: ClassVar[str]  # which family's scores it has
    settings: dict[str, Any]  # of the run that made it; empty for another tool's file
    weights: dict[str, np.ndarray]  # the module's state, and a model's other arrays
    own_class: Any = None

    @abstractmethod
    def to_checkpoint(self) -> Checkpoint: ...

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one checkpoint file, atomically, that `load` reads back."""
        path = Path(path).expanduser()
        if (path / FILE_NAME).exists() and (path / CONFIG_NAME).exists():
            raise W2VError(f"{path} already holds a run; name a file, or another folder")
        self.to_checkpoint().save(path / FILE_NAME if path.is_dir() else path)

    def use_class(self, kind: Any) -> None:
        self.own_class = kind

    def write_views(self, folder: Path) -> None:  # noqa: B027
        """Write what else TensorBoard can show of it."""

    def using(self, side: str) -> Any:
        """The same model, answering with its `input`, `output`, `sum` or `balanced` vectors."""
        raise W2VError("only trained word vectors have a choice of input, output or sum vectors")

    def answers(
        self, texts: Any, k: int | None, explain: bool, min_probability: float | None = None
    ) -> Iterator[dict[str, Any]]:
        """What `w2v predict` writes for each text."""
        raise W2VError("this is neither a classifier nor a language model; try `w2v neighbors`")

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
    def module_weights(self) -> dict[str, np.ndarray]:
        return self.weights


def check_probability(least: float | None) -> None:
    if least is not None and not 0 <= least <= 1:
        raise W2VError(f"min_probability={least}: it must be from 0 to 1")


def check_k(k: int) -> None:
    if k < 1:
        raise W2VError(f"k={k}: it must be 1 or more")
