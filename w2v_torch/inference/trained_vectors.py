"""Word vectors that keep more of their model than one table."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from w2v_torch.errors import W2VError
from w2v_torch.inference import balancing
from w2v_torch.inference.chances import softmax
from w2v_torch.inference.neighbors import Ranking, ranking_of
from w2v_torch.inference.result import check_k
from w2v_torch.inference.search import best
from w2v_torch.inference.vectors import Vectors, read_only

PLACES = "places"  # the position weights of model=positional
CENTERS, NGRAM_MAP = "balanced.centers", "balanced.ngram_map"


def combined(
    side: str, inputs: np.ndarray, outputs: np.ndarray, centers: np.ndarray | None = None
) -> np.ndarray:
    """The vectors that `model.vectors=side` stands for."""
    if side == "input":
        return inputs
    if side == "output":
        return outputs
    if side == "sum":
        return np.asarray(inputs + outputs)
    if centers is None:
        centers = balancing.centers_of(inputs, outputs)
    return balancing.balanced(inputs, outputs, centers)


@dataclass(eq=False, repr=False)
class TrainedVectors(Vectors):
    """Of a model with an input and an output vector for each word."""

    checkpoint_kind = "trained_vectors"

    @cached_property
    def outputs(self) -> np.ndarray:
        """Each word's output vector, as an input meets it from the average place in a window."""
        outputs = self.weights["output.weight"]
        return outputs * self.weights[PLACES].mean(axis=0) if PLACES in self.weights else outputs

    @property
    def is_balanced(self) -> bool:
        return self.model_keys.get("vectors") == "balanced"

    @cached_property
    def ngram_vectors(self) -> np.ndarray:
        rows = super().ngram_vectors
        if self.is_balanced and NGRAM_MAP in self.weights:
            return balancing.mapped(rows, self.weights[NGRAM_MAP])
        return rows

    @property
    def module_weights(self) -> dict[str, np.ndarray]:
        weights = super().module_weights.items()
        return {name: array for name, array in weights if name not in (CENTERS, NGRAM_MAP)}

    def using(self, side: str) -> TrainedVectors:
        if side not in ("input", "output", "sum", "balanced"):
            raise W2VError(f"{side!r} is not input, output, sum or balanced")
        weights = dict(self.weights)
        inputs, outputs = weights["input.weight"], self.outputs
        if self.subwords and side != "output":
            bags = self.subwords.bags(self.words)
            own_rows, inputs = inputs[: len(self)], bags.means(inputs)
            if side == "balanced":
                inputs = balancing.lean_on_ngrams(inputs, own_rows, bags.lengths)
        if side == "balanced" and CENTERS not in weights:
            weights[CENTERS] = balancing.centers_of(inputs, outputs)
        vectors = combined(side, inputs, outputs, weights.get(CENTERS))
        if side == "balanced" and NGRAM_MAP not in weights:
            weights |= self._fit_ngram_map(vectors)
        settings = self.settings | {"model": self.model_keys | {"vectors": side}}
        other = replace(self, vectors=read_only(vectors), weights=weights, settings=settings)
        other.use_class(self.own_class)
        return other

    def _fit_ngram_map(self, vectors: np.ndarray) -> dict[str, np.ndarray]:
        if not self.subwords or not len(self.subwords.used):
            return {}
        sample = slice(None, None, 1 + len(self) // balancing.FITTED_WORDS)
        ngrams = self.subwords.rows(self.words[sample])
        means = ngrams.means(self.weights["input.weight"][len(self) :])
        return {NGRAM_MAP: balancing.fit_ngram_map(means, vectors[sample])}

    @cached_property
    def _context_bias(self) -> np.ndarray:
        """What turns input · output into log P(context | word), but for a constant."""
        keys = self.model_keys
        if keys.get("negatives") and self.counts is not None:  # it learned odds against the noise
            return np.asarray(keys["noise_exponent"] * np.log(self.counts.clip(min=1)))
        if keys.get("frequency_bias"):
            return np.asarray(self.weights["module.bias"])
        return np.zeros(len(self), np.float32)

    def context_probabilities(self, word: str) -> np.ndarray:
        """Negative sampling learns each context's odds against noise, so the noise is put back."""
        at, inputs = self.find(word), self.weights["input.weight"]
        if at is None:
            vector = self.using("input")[word] if self.is_balanced else self[word]
        elif self.subwords:
            rows = np.append(at, len(self) + self.subwords.rows([self.words[at]]).values)
            vector = inputs[rows].mean(axis=0)
        else:
            vector = inputs[at]
        scores = (self.outputs @ vector).astype(float)
        scores += self._context_bias
        return softmax(scores)


@dataclass(eq=False, repr=False)
class Topics(Vectors):
    """A word's vector is P(topic | word)."""

    checkpoint_kind = "topics"

    def topics(self, k: int = 10) -> list[Ranking]:
        check_k(k)
        found = (best(topic, k) for topic in self.weights["topic_words"])
        return [ranking_of(self, rows.tolist(), scores.tolist(), (), k) for rows, scores in found]

    def top(self, k: int) -> dict[str, Ranking]:
        return {f"topic {at}": words for at, words in enumerate(self.topics(k))}
