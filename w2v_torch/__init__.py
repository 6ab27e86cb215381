"""Word embeddings and text classifiers as plain PyTorch modules, trained by fused kernels."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from w2v_torch.api import audit, evaluate, load, resume, train
    from w2v_torch.errors import W2VError
    from w2v_torch.estimators import TextClassifier, TextVectorizer
    from w2v_torch.families.counting.matrices import cooccurrence_matrix, term_document_matrix
    from w2v_torch.features.encoder import Encoder
    from w2v_torch.features.matrices import ppmi
    from w2v_torch.inference.classifier import Classifier
    from w2v_torch.inference.language_model import LanguageModel
    from w2v_torch.inference.vectors import Vectors
    from w2v_torch.training.task import Task
    from w2v_torch.training.trainer import Trainer

_HOMES = {
    "api": ["train", "load", "resume", "evaluate", "audit"],
    "estimators": ["TextClassifier", "TextVectorizer"],
    "features.encoder": ["Encoder"],
    "features.matrices": ["ppmi"],
    "families.counting.matrices": ["term_document_matrix", "cooccurrence_matrix"],
    "training.task": ["Task"],
    "training.trainer": ["Trainer"],
    "errors": ["W2VError"],
    "inference.classifier": ["Classifier"],
    "inference.language_model": ["LanguageModel"],
    "inference.vectors": ["Vectors"],
}
__all__ = [
    "Classifier", "Encoder", "LanguageModel", "Task", "TextClassifier", "TextVectorizer", "Trainer",
    "Vectors", "W2VError",
    "audit", "cooccurrence_matrix", "evaluate", "load", "ppmi", "resume", "term_document_matrix",
    "train",
]  # fmt: skip


def __getattr__(name: str) -> Any:
    """Import a name when it is first used, so that `w2v --help` does not wait for NumPy."""
    for module, names in _HOMES.items():
        if name in names:
            return getattr(importlib.import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
