"""Word vectors that keep more of their model than one table."""

from dataclasses import dataclass, replace

import numpy as np

from w2v_torch.errors import W2VError
from w2v_torch.inference.predictions import context_bias
from w2v_torch.inference.result import check_k
from w2v_torch.inference.search import best
from w2v_torch.inference.vectors import Ranking, Vectors, read_only


@dataclass(eq=False, repr=False)
class TrainedVectors(Vectors):
    """Of a model with an input and an output vector for each word."""

    checkpoint_kind = "trained_vectors"

    def using(self, side: str) -> "TrainedVectors":
        if side not in ("input", "output", "sum"):
            raise W2VError(f"{side!r} is not input, output or sum")
        inputs, outputs = self.weights["input.weight"], self.weights["output.weight"]
        if self.subwords and side != "output":
            inputs = self.subwords.bags(self.words).means(inputs)
        vectors = inputs if side == "input" else outputs if side == "output" else inputs + outputs
        settings = self.settings | {"model": self.model_keys | {"vectors": side}}
        other = replace(self, vectors=read_only(vectors), settings=settings)
        other.use_class(self.own_class)
        return other

    def context_probabilities(self, word: str) -> np.ndarray:
        """Negative sampling learns each context's odds against noise, so the noise is put back."""
        at, inputs = self.find(word), self.weights["input.weight"]
        if at is None:
            vector = self[word]
        elif self.subwords:
            rows = np.append(at, len(self) + self.subwords.rows([self.words[at]]).values)
            vector = inputs[rows].mean(axis=0)
        else:
            vector = inputs[at]
        scores = (self.weights["output.weight"] @ vector).astype(float)
        scores += context_bias(self)
        odds = np.exp(scores - scores.max())
        return np.asarray(odds / odds.sum())


@dataclass(eq=False, repr=False)
class Topics(Vectors):
    """A word's vector is P(topic | word)."""

    checkpoint_kind = "topics"

    def topics(self, k: int = 10) -> list[Ranking]:
        check_k(k)
        found = (best(topic, k) for topic in self.weights["topic_words"])
        return [self._ranking(rows.tolist(), scores.tolist(), (), k) for rows, scores in found]

    def top(self, k: int) -> dict[str, Ranking]:
        return {f"topic {at}": words for at, words in enumerate(self.topics(k))}
