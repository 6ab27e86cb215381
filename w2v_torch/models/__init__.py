"""The models, as plain `nn.Module`s, and the one table from a config's name to its class."""

from typing import Any

from w2v_torch.models.fasttext import FastText
from w2v_torch.models.word2vec import CBOW, SkipGram, SkipGramSoftmax, WordPredictor

MODELS: dict[str, Any] = {
    "skipgram": SkipGram,
    "skipgram_softmax": SkipGramSoftmax,
    "cbow": CBOW,
    "fasttext": FastText,
}
