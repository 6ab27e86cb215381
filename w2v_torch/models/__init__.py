"""The models, and the one table from a config's name to its `nn.Module` or counting function."""

from typing import Any

from w2v_torch.models.counting import cooccurrence, lsa, ppmi_svd
from w2v_torch.models.fasttext import FastText
from w2v_torch.models.generative_maxent import GenerativeMaxent
from w2v_torch.models.linear import LinearClassifier
from w2v_torch.models.naive_bayes import BernoulliNB, MultinomialNB
from w2v_torch.models.ngram_lm import ngram_lm
from w2v_torch.models.softmax_regression import SoftmaxRegression
from w2v_torch.models.sparse_rows import SparseRows
from w2v_torch.models.topics import topics
from w2v_torch.models.word2vec import CBOW, SkipGram, SkipGramSoftmax, WordPredictor

MODELS: dict[str, Any] = {
    "skipgram": SkipGram,
    "skipgram_softmax": SkipGramSoftmax,
    "cbow": CBOW,
    "fasttext": FastText,
    "softmax_regression": SoftmaxRegression,
    "multinomial_nb": MultinomialNB,
    "bernoulli_nb": BernoulliNB,
    "generative_maxent": GenerativeMaxent,
    "cooccurrence": cooccurrence,
    "ppmi_svd": ppmi_svd,
    "lsa": lsa,
    "topics": topics,
    "ngram_lm": ngram_lm,
}

__all__ = [
    "CBOW", "MODELS", "BernoulliNB", "FastText", "GenerativeMaxent", "LinearClassifier",
    "MultinomialNB", "SkipGram", "SkipGramSoftmax", "SoftmaxRegression", "SparseRows",
    "WordPredictor",
]  # fmt: skip
