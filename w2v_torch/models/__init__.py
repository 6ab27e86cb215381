"""Plain modules with keyword constructors, and the functions of the models that only count."""

from w2v_torch.models.fasttext import FastText
from w2v_torch.models.generative_maxent import GenerativeMaxent
from w2v_torch.models.linear import LinearClassifier
from w2v_torch.models.naive_bayes import BernoulliNB, MultinomialNB
from w2v_torch.models.positional import Positional
from w2v_torch.models.softmax_regression import SoftmaxRegression
from w2v_torch.models.sparse_regression import SparseRegression
from w2v_torch.models.token_table import TokenTable
from w2v_torch.models.word2vec import CBOW, SkipGram, SkipGramSoftmax, WordPredictor

__all__ = [
    "CBOW", "BernoulliNB", "FastText", "GenerativeMaxent", "LinearClassifier", "MultinomialNB",
    "Positional", "SkipGram", "SkipGramSoftmax", "SoftmaxRegression", "SparseRegression",
    "TokenTable", "WordPredictor",
]  # fmt: skip
