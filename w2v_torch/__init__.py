"""Word embeddings and text classifiers as plain PyTorch modules, trained by fused kernels."""

# Imports are lazy wherever they are slow, so that `w2v --help` and a query do not wait for torch.
lazy from w2v_torch.api import audit, evaluate, load, resume, train
lazy from w2v_torch.errors import W2VError
lazy from w2v_torch.estimators import TextClassifier, TextVectorizer
lazy from w2v_torch.families.counting.matrices import cooccurrence_matrix, term_document_matrix
lazy from w2v_torch.features.encoder import Encoder
lazy from w2v_torch.features.matrices import ppmi
lazy from w2v_torch.inference.classifier import Classifier
lazy from w2v_torch.inference.language_model import LanguageModel
lazy from w2v_torch.inference.vectors import Vectors
lazy from w2v_torch.training.task import Task
lazy from w2v_torch.training.trainer import Trainer

__all__ = [
    "Classifier", "Encoder", "LanguageModel", "Task", "TextClassifier", "TextVectorizer", "Trainer",
    "Vectors", "W2VError",
    "audit", "cooccurrence_matrix", "evaluate", "load", "ppmi", "resume", "term_document_matrix",
    "train",
]  # fmt: skip
