"""Word vectors and the questions that they answer. Nothing here needs torch until `.module`."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from w2v_torch.data.tokenizer import Tokenizer
from w2v_torch.errors import UnknownWordError, W2VError, did_you_mean
from w2v_torch.inference.saved import Saved, check_k
from w2v_torch.inference.similarity import Scorer, Table, dense, top_k, unit
from w2v_torch.storage.checkpoint import Checkpoint

if TYPE_CHECKING:
    from torch import nn

    from w2v_torch.data.subwords import Subwords

Ranking = list[tuple[str, float]]
Query = str | np.ndarray | Sequence[str | np.ndarray]
_QUERIES = 1024  # searched together


@dataclass(eq=False, repr=False)
class Vectors(Saved):
    words: list[str]
    vectors: Any  # (words, dim): a NumPy array, or a SciPy sparse one for model=cooccurrence
    counts: np.ndarray | None = None
    tokenizer: Tokenizer = field(default_factory=lambda: Tokenizer(lowercase=False))
    subwords: "Subwords | None" = None
    weights: dict[str, np.ndarray] = field(default_factory=dict)
    settings: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.vectors = np.asarray(self.vectors) if isinstance(self.vectors, list) else self.vectors
        if self.vectors.dtype != np.float32:
            self.vectors = self.vectors.astype(np.float32)
        if self.vectors.ndim != 2 or self.vectors.shape[0] != len(self.words):
            raise W2VError(f"{len(self.words)} words do not fit vectors of {self.vectors.shape}")

    def __repr__(self) -> str:
        return f"Vectors({len(self):,} words, {self.dim:,} dimensions)"

    def __len__(self) -> int:
        return len(self.words)

    def __iter__(self) -> Iterator[str]:
        return iter(self.words)

    def __contains__(self, word: object) -> bool:
        """Whether it is in the vocabulary. A model with subwords has vectors for others too."""
        return self.find(word) is not None

    def __getitem__(self, words: str | Iterable[str]) -> np.ndarray:
        if not isinstance(words, str) and isinstance(words, Iterable):
            return np.array([self[word] for word in words], np.float32).reshape(-1, self.dim)
        at = self.find(words)
        if at is None:
            return self._from_subwords(str(words))
        return dense(self.vectors[at]).flatten()

    @property
    def dim(self) -> int:
        return int(self.vectors.shape[1])

    @cached_property
    def index(self) -> dict[str, int]:
        return dict(zip(reversed(self.words), reversed(range(len(self.words))), strict=True))

    @cached_property
    def table(self) -> Table:
        return Table(self.vectors)

    def find(self, word: object) -> int | None:
        """The row of a word as written, or else as the tokenizer would have spelled it."""
        at = self.index.get(str(word))
        if at is None:
            at = self.index.get("_".join(self.tokenizer.normalize(str(word)).split()))
        return at

    def _from_subwords(self, word: str) -> np.ndarray:
        if self.subwords:
            rows = self.subwords.rows([self.tokenizer.normalize(word)]).values
            if (rows >= 0).any():
                total = self.weights["input.weight"][len(self) + rows[rows >= 0]].sum(axis=0)
                return np.asarray(total / np.float32(len(rows)))
        hint = did_you_mean(self.tokenizer.normalize(word), self.words[:100_000])
        raise UnknownWordError(f"{word!r} is not in the vocabulary{hint}")

    def similarity(self, a: str, b: str, measure: str = "cosine") -> float:
        self.table.check(measure)
        if measure != "cosine":
            return float(Table(self[b][None]).scorer(self[a][None], measure)(slice(1))[0, 0])
        v, w = self[a], self[b]
        return max(-1.0, min(float(v @ w) / (float(v @ v) * float(w @ w) or 1) ** 0.5, 1.0))

    def most_similar(
        self, positive: Query = (), negative: Query = (), *, k: int = 10, measure: str = "cosine"
    ) -> Ranking:
        """The words nearest to the positive words or vectors less the negative ones."""
        return self.most_similar_batch([positive], [negative], k=k, measure=measure)[0]

    def analogy(self, a: str, b: str, c: str, *, k: int = 10, method: str = "add") -> Ranking:
        """`a` is to `b` as `c` is to what? By 3CosAdd (`add`) or 3CosMul (`mul`)."""
        return self.most_similar_batch([[b, c]], [a], k=k, method=method)[0]

    def most_similar_batch(
        self,
        positives: Iterable[Query],
        negatives: Iterable[Query] | None = None,
        *,
        k: int = 10,
        measure: str = "cosine",
        method: str = "add",
    ) -> list[Ranking]:
        """`most_similar` for many queries at once, which is many times faster."""
        check_k(k)
        plus = [_terms(query) for query in positives]
        minus = [[]] * len(plus) if negatives is None else [_terms(query) for query in negatives]
        queries = list(zip(plus, minus, strict=True))
        rankings: list[Ranking] = []
        for start in range(0, len(queries), _QUERIES):
            some = queries[start : start + _QUERIES]
            asked = [
                [self.find(t) for t in a + b if not isinstance(t, np.ndarray)] for a, b in some
            ]
            excluded = [[at for at in rows if at is not None] for rows in asked]
            rows, scores = top_k(self._scorer(some, measure, method), len(self), k, excluded)
            if measure == "cosine" and method == "add":
                scores = np.where(scores > -np.inf, scores.clip(-1, 1), scores)
            rankings += map(self._ranking, rows, scores)
        return rankings

    def _ranking(self, rows: np.ndarray, scores: np.ndarray) -> Ranking:
        pairs = zip(rows.tolist(), scores.tolist(), strict=True)
        return [(self.words[at], score) for at, score in pairs if score > -np.inf]

    def _scorer(
        self, queries: list[tuple[list[Any], list[Any]]], measure: str, method: str
    ) -> Scorer:
        if not all(plus or minus for plus, minus in queries):
            raise W2VError("a query needs at least one word")
        terms = chain.from_iterable(plus + minus for plus, minus in queries)
        vectors = [term if isinstance(term, np.ndarray) else self[term] for term in terms]
        if any(vector.shape != (self.dim,) for vector in vectors):
            raise W2VError(f"a vector in a query must have {self.dim} dimensions")
        stacked = np.array(vectors, np.float32)
        signs = np.array([[s] for a, b in queries for s in [1] * len(a) + [-1] * len(b)], "f4")
        starts = np.cumsum([0] + [len(plus) + len(minus) for plus, minus in queries[:-1]])
        if method == "add":
            stacked = unit(stacked) if measure == "cosine" else stacked
            return self.table.scorer(np.add.reduceat(stacked * signs, starts), measure)
        if method != "mul" or measure != "cosine":
            raise W2VError("the method is `add`, or `mul` with the cosine")
        cosines = self.table.scorer(stacked, measure)

        def multiplied(rows: slice) -> np.ndarray:
            shifted = (1 + cosines(rows)) / 2
            over, under = (np.where(signs == sign, shifted, 1) for sign in (1, -1))
            return np.asarray(
                np.multiply.reduceat(over, starts) / (np.multiply.reduceat(under, starts) + 1e-6)
            )

        return multiplied

    def embed(self, documents: Iterable[Any]) -> np.ndarray:
        """The mean vector of each document's words; zeros if it has none that we know."""
        from w2v_torch.inference.documents import document_vectors

        if isinstance(documents, str):
            return np.asarray(document_vectors(self, [documents])[0])
        return document_vectors(self, documents)

    def using(self, side: str) -> "Vectors":
        """The same model, answering with its `input`, `output` or `sum` vectors."""
        if side not in ("input", "output", "sum") or "output.weight" not in self.weights:
            raise W2VError("only a trained model has a choice of input, output or sum vectors")
        inputs, outputs = self.weights["input.weight"], self.weights["output.weight"]
        if self.subwords and side != "output":
            inputs = self.subwords.bags(self.words).means(inputs)
        vectors = inputs if side == "input" else outputs if side == "output" else inputs + outputs
        settings = self.settings | {"model": self.settings["model"] | {"vectors": side}}
        return replace(self, vectors=vectors, settings=settings)

    def context_probabilities(self, word: str) -> np.ndarray:
        """P(context | word), in the order of `words`.

        Negative sampling learns each context's odds against noise, so the noise is put back in.
        """
        model, at = self.model_settings, self.find(word)
        if "output.weight" not in self.weights:
            raise W2VError("P(context | word) needs a trained model, with its output vectors")
        if at is None:
            vector = self[word]
        elif self.subwords:
            rows = np.append(at, len(self) + self.subwords.rows([self.words[at]]).values)
            vector = self.weights["input.weight"][rows].mean(axis=0)
        else:
            vector = self.weights["input.weight"][at]
        scores = (self.weights["output.weight"] @ vector).astype(float)
        if model.negatives and self.counts is not None:
            scores += model.noise_exponent * np.log(self.counts.clip(min=1))
        odds = np.exp(scores - scores.max())
        return np.asarray(odds / odds.sum())

    def topics(self, k: int = 10) -> list[Ranking]:
        """For model=topics, each topic's likeliest words with P(word | topic)."""
        check_k(k)
        if "topic_words" not in self.weights:
            raise W2VError("only model=topics has topics")
        table = self.weights["topic_words"]
        rows = np.argsort(-table, kind="stable")[:, :k]
        return list(map(self._ranking, rows, np.take_along_axis(table, rows, axis=1)))

    def to_embedding(self, freeze: bool = False) -> "nn.Embedding":
        import torch

        return torch.nn.Embedding.from_pretrained(torch.tensor(dense(self.vectors)), freeze=freeze)

    @cached_property
    def module(self) -> "nn.Module":
        """A copy of the trained module, or an `nn.Embedding` for vectors that have none."""
        if "output.weight" not in self.weights:
            return self.to_embedding()
        from w2v_torch.models import MODELS

        model, extra = self.model_settings, {"subwords": self.subwords} if self.subwords else {}
        module: nn.Module = self._filled(MODELS[model.name].build(self.words, model, **extra))
        return module

    def export(self, path: str | os.PathLike[str], format: str | None = None) -> None:
        """Write another tool's format: by default word2vec, binary if the name ends in `.bin`."""
        from w2v_torch.inference.exchange import export

        export(self, Path(path).expanduser(), format)

    def to_checkpoint(self) -> Checkpoint:
        values: dict[str, Any] = {
            "words": self.words,
            "tokenizer": asdict(self.tokenizer),
            "settings": self.settings,
        }
        arrays = dict(self.weights) | ({} if self.counts is None else {"counts": self.counts})
        if not isinstance(self.vectors, np.ndarray):
            arrays |= {f"vectors.{name}": getattr(self.vectors, name) for name in _CSR}
            values["dim"] = self.dim
        elif self.vectors is not self.weights.get("input.weight"):
            arrays["vectors"] = self.vectors
        if self.subwords:
            values["subwords"] = [self.subwords.min_n, self.subwords.max_n, self.subwords.buckets]
            arrays["subwords"] = self.subwords.used
        return Checkpoint("vectors", values, arrays)

    @classmethod
    def from_checkpoint(cls, checkpoint: Checkpoint) -> "Vectors":
        values, arrays, subwords = checkpoint.values, dict(checkpoint.arrays), None
        vectors: Any = arrays.pop("vectors", arrays.get("input.weight"))
        if vectors is None:
            from scipy.sparse import csr_array

            parts = tuple(arrays.pop(f"vectors.{name}") for name in _CSR)
            vectors = csr_array(parts, shape=(len(values["words"]), values["dim"]))
        if "subwords" in values:
            from w2v_torch.data.subwords import Subwords

            min_n, max_n, buckets = values["subwords"]
            subwords = Subwords(min_n, max_n, buckets, arrays.pop("subwords"))
        counts, tokenizer = arrays.pop("counts", None), Tokenizer.from_dict(values["tokenizer"])
        return cls(
            values["words"], vectors, counts, tokenizer, subwords, arrays, values["settings"]
        )


_CSR = ("data", "indices", "indptr")


def _terms(query: Any) -> list[Any]:
    if isinstance(query, np.ndarray) and query.dtype.kind == "f" and query.ndim == 1:
        return [query]
    return [query] if isinstance(query, str) or not isinstance(query, Iterable) else list(query)
