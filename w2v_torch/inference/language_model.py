"""An n-gram language model: probabilities of sentences, and of the next word."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from functools import cached_property
from itertools import repeat
from typing import Any

import numpy as np

from w2v_torch.config import DataSettings
from w2v_torch.errors import W2VError
from w2v_torch.inference.neighbors import Ranking
from w2v_torch.inference.result import Result, check_k, check_probability
from w2v_torch.reading.cells import Document, as_document
from w2v_torch.reading.sources import read_documents
from w2v_torch.storage.checkpoint import Checkpoint
from w2v_torch.text import trie
from w2v_torch.text.ids import END
from w2v_torch.text.tokenizer import Tokenizer
from w2v_torch.text.tokens import tokenize

UNKNOWN, SENTENCE_END = "<unk>", "</s>"


@dataclass(eq=False, repr=False)
class LanguageModel(Result):
    """A line is a sentence. `words` ends with `</s>`, and `<unk>` stands for all the others."""

    kind = "language_model"

    words: list[str]
    tokenizer: Tokenizer
    weights: dict[str, np.ndarray]
    settings: dict[str, Any]

    def __repr__(self) -> str:
        return f"LanguageModel(order {self.order}, {len(self.words):,} words)"

    @cached_property
    def order(self) -> int:
        return int(self.model_keys["order"])

    @cached_property
    def index(self) -> dict[str, int]:
        return {word: at for at, word in enumerate(self.words[:-1])}

    def _encode(self, sentences: Any) -> np.ndarray:
        tokens = tokenize(sentences, self.tokenizer)
        return tokens.renumbered(map(self.index.get, tokens.types, repeat(self.index[UNKNOWN])))

    def _probabilities(self, ids: np.ndarray) -> np.ndarray:
        """Of each word, and of each sentence's end, given what came before."""
        start, size, arrays = len(self.words), len(self.words) + 1, self.weights
        symbols = nodes = trie.pad_sentences(ids, start, start - 1)
        chances = arrays["share.0"][symbols] + arrays["rest.0"] / len(self.words)
        for n in range(1, self.order):
            history = np.append(-1, nodes[:-1])
            nodes = trie.look_up(arrays[f"keys.{n}"], trie.extend(nodes, symbols, start, size))
            chances[history >= 0] *= arrays[f"rest.{n}"][history[history >= 0]]
            chances[nodes >= 0] += arrays[f"share.{n}"][nodes[nodes >= 0]]
        return np.asarray(chances[symbols != start])

    def distribution(self, context: Document = "") -> np.ndarray:
        """P(word | a sentence that begins with `context`), in the order of `words`."""
        start, size, arrays = len(self.words), len(self.words) + 1, self.weights
        symbols = nodes = trie.pad_sentences(
            self._encode([as_document(context)]), start, start - 1
        )[:-1]
        chances = arrays["share.0"][:-1] + arrays["rest.0"] / len(self.words)
        for n in range(1, self.order):
            if (history := nodes[-1]) < 0:
                break
            keys = arrays[f"keys.{n}"]
            followers = slice(*keys.searchsorted([history * size, (history + 1) * size]))
            chances *= arrays[f"rest.{n}"][history]
            chances[keys[followers] % size] += arrays[f"share.{n}"][followers]
            nodes = trie.look_up(keys, trie.extend(nodes, symbols, start, size))
        return np.asarray(chances)

    def next_words(self, context: Document = "", k: int = 10) -> Ranking:
        """The likeliest next words, `</s>` among them but never `<unk>`."""
        check_k(k)
        chances = self.distribution(context)
        chances[self.index[UNKNOWN]] = 0
        best = np.argsort(-chances, kind="stable")[:k]
        return [(self.words[at], float(chances[at])) for at in best if chances[at] > 0]

    def answers(
        self, texts: Any, k: int | None, explain: bool, min_probability: float | None = None
    ) -> Iterator[dict[str, Any]]:
        if explain:
            raise W2VError("--explain is for classifiers")
        check_probability(min_probability)
        for context in texts.first:
            words = self.next_words(context, 1 if k is None else k)
            ranking = {word: chance for word, chance in words if chance >= (min_probability or 0)}
            yield {"labels": list(ranking), "probabilities": list(ranking.values())}

    def probability(self, word: str, context: Document = "") -> float:
        spellings = (word, self.tokenizer.normalize(word), UNKNOWN)
        at = next(self.index[one] for one in spellings if one in self.index)
        return float(self.distribution(context)[-1 if word == SENTENCE_END else at])

    def log_probability(self, sentence: Document) -> float:
        """Natural log, with the sentence's end."""
        with np.errstate(divide="ignore"):
            return float(np.log(self._probabilities(self._encode([as_document(sentence)]))).sum())

    def perplexity(self, sentences: Any) -> float:
        """Of one text, or of a list of them, a `Path` or a DataFrame."""
        sentences = [sentences] if isinstance(sentences, str) else sentences
        return float(self.score(sentences)["perplexity"])

    def score(self, source: Any, data: DataSettings | None = None) -> dict[str, Any]:
        ids = self._encode(read_documents(source, data or self.data_settings, self.index))
        is_empty_line = (ids == END) & (np.roll(ids, 1) == END)
        ids = ids[~is_empty_line]
        if not len(ids):
            raise W2VError("there are no words to score")
        chances = self._probabilities(ids)
        with np.errstate(divide="ignore"):
            perplexity = float(np.exp(-np.log(chances).mean()))
        return {
            "perplexity": perplexity,
            "rows": int((ids == END).sum()),
            "tokens": len(ids),
            "unknown_tokens": int((ids == self.index[UNKNOWN]).sum()),
            "impossible_tokens": int((chances == 0).sum()),
        }

    def to_checkpoint(self) -> Checkpoint:
        values = {
            "words": self.words,
            "tokenizer": asdict(self.tokenizer),
            "settings": self.settings,
        }
        return Checkpoint(self.kind, values, self.weights)

    @classmethod
    def from_checkpoint(cls, checkpoint: Checkpoint) -> LanguageModel:
        values = checkpoint.values
        tokenizer = Tokenizer.from_dict(values["tokenizer"])
        return cls(values["words"], tokenizer, checkpoint.arrays, values["settings"])
