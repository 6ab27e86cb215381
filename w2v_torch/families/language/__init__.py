"""N-gram language models."""

from dataclasses import dataclass
from typing import Any, Literal

from w2v_torch.config import Settings
from w2v_torch.config.keys import key
from w2v_torch.config.settings import Inputs
from w2v_torch.errors import W2VError
from w2v_torch.families.corpus_keys import CorpusKeys
lazy from w2v_torch.families.corpora import read_corpus
lazy from w2v_torch.inference.language_model import SENTENCE_END, UNKNOWN, LanguageModel


@dataclass(frozen=True, kw_only=True)
class ModelKeys(CorpusKeys):
    order: int = key(3, "words in an n-gram of the language model", 1, 10)
    smoothing: float | Literal["none", "kneser_ney"] = key("kneser_ney", "the method", 0, 0)
    discount: float | None = key(None, "Kneser-Ney's discount; null: from the counts", 0.001, 1)

    def settle(self, settings: Settings) -> Settings:
        if self.discount and self.smoothing != "kneser_ney":
            raise W2VError("model.discount needs model.smoothing=kneser_ney")
        return super().settle(settings)

    def prepare(self, settings: Settings, inputs: Inputs, device: Any) -> Any:
        corpus = read_corpus(settings, inputs, unknown=UNKNOWN)
        arrays = self.definition(corpus, self.order, self.smoothing == "kneser_ney", self.discount)
        words = [*corpus.words, SENTENCE_END]
        return LanguageModel(words, corpus.tokenizer, arrays, settings.to_dict())
