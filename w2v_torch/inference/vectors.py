"""Word vectors and the questions that they answer. Nothing here needs torch until `.module`."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from w2v_torch.errors import UnknownWordError, W2VError, did_you_mean
from w2v_torch.inference.saved import Saved, check_k
from w2v_torch.inference.search import best, best_products
from w2v_torch.inference.similarity import PRODUCTS, Table, dense, direction
from w2v_torch.reading.columns import whole_text
from w2v_torch.storage.checkpoint import Checkpoint
from w2v_torch.text.tokenizer import Tokenizer

if TYPE_CHECKING:
    from torch import nn

    from w2v_torch.text.subwords import Subwords

Ranking = list[tuple[str, float]]
Query = str | np.ndarray | Sequence[str | np.ndarray]
Rows = Sequence[int | None]
_QUERY_NUMBERS = 1 << 24  # in the queries that are searched together
_SIDES = ("input", "output")
_CSR = ("data", "indices", "indptr")


@dataclass(eq=False, repr=False)
class Vectors(Saved):
    kind = "vectors"

    words: list[str]
    vectors: Any  # (words, dim): a NumPy array, or a SciPy sparse one for model=cooccurrence
    counts: np.ndarray | None = None
    tokenizer: Tokenizer = field(default_factory=lambda: Tokenizer(lowercase=False))
    subwords: "Subwords | None" = None
    weights: dict[str, np.ndarray] = field(default_factory=dict)
    settings: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.words, self.vectors = _as_words(self.words), _as_table(self.vectors)
        if self.vectors.ndim != 2 or self.vectors.shape[0] != len(self.words):
            raise W2VError(f"{len(self.words)} words do not fit vectors of {self.vectors.shape}")

    @classmethod
    def from_module(cls, module: Any, words: Iterable[Any]) -> "Vectors":
        """A copy of what a `SkipGram`, `CBOW` or `FastText` has learned in a loop of one's own."""
        from w2v_torch.models import MODELS

        names = [name for kind in type(module).__mro__ for name in MODELS if MODELS[name] is kind]
        if not names or not hasattr(module, "input"):
            raise W2VError(f"{type(module).__name__} is not one of our models of word vectors")
        weights = {f"{side}.weight": _as_table(getattr(module, side)) for side in _SIDES}
        model = {"name": names[0], "dim": module.input.embedding_dim}
        outputs, subwords = weights["output.weight"], getattr(module, "subwords", None)
        vectors = cls(list(words), outputs, subwords=subwords, weights=weights)
        return replace(vectors, settings={"model": model}).using("input")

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
        text = whole_text(word) if isinstance(word, float) else str(word)
        at = self.index.get(text)
        if at is None:
            at = self.index.get("_".join(self.tokenizer.normalize(text).split()))
        return at

    def _from_subwords(self, word: str) -> np.ndarray:
        if self.subwords:
            rows = self.subwords.rows([self.tokenizer.normalize(word)]).values
            if (rows >= 0).any():
                total = self.weights["input.weight"][len(self) + rows[rows >= 0]].sum(axis=0)
                return np.asarray(total / np.float32(len(rows)))
        hint = did_you_mean(self.tokenizer.normalize(word), self.words[:100_000])
        pieces = self.tokenizer.split(word)
        if len(pieces) > 1 and all(piece in self for piece in pieces):
            key = "data.phrases=true" if " " in word else "data.tokenizer=whitespace"
            hint = f", but its parts {', '.join(pieces)} are; {key} keeps such words whole"
        raise UnknownWordError(f"{word!r} is not in the vocabulary{hint}")

    def content_words(self, k: int) -> list[str]:
        """The commonest words, after the few like `the` that make up half of the text."""
        counts = self.counts if self.counts is not None else 1 / np.arange(1, len(self) + 1)
        first = min(counts.cumsum().searchsorted(counts.sum() / 2), 200, max(len(self) - k, 0))
        return self.words[first : first + k]

    def similarity(self, a: str, b: str, measure: str = "cosine") -> float:
        v, w = self[a], self[b]
        if measure == "cosine":
            return max(-1.0, min(float(v @ w) / (float(v @ v) * float(w @ w) or 1) ** 0.5, 1.0))
        self.table.check(measure)
        return float(Table(w[None]).scores(v, measure)[0])

    def most_similar(
        self, positive: Query = (), negative: Query = (), *, k: int = 10, measure: str = "cosine"
    ) -> Ranking:
        """The words nearest to the positive words or vectors less the negative ones."""
        check_k(k)
        query, asked = self._query(positive, negative, measure)
        rows, scores = best(self.table.scores(query, measure), k + len(asked))
        return self._ranking(rows.tolist(), scores.tolist(), asked, k, measure == "cosine")

    def most_similar_batch(
        self,
        positives: Iterable[Query],
        negatives: Iterable[Query] | None = None,
        *,
        k: int = 10,
        measure: str = "cosine",
    ) -> list[Ranking]:
        """`most_similar` for many queries at once, which is many times faster."""
        check_k(k)
        positives = list(positives)
        negatives = [()] * len(positives) if negatives is None else negatives
        pairs = zip(positives, negatives, strict=True)
        if measure not in PRODUCTS or min(len(positives), len(self)) < 2:
            return [self.most_similar(*pair, k=k, measure=measure) for pair in pairs]
        rankings: list[Ranking] = []
        while some := list(islice(pairs, _QUERY_NUMBERS // self.dim + 1)):
            queries, asked = zip(*(self._query(*pair, measure) for pair in some), strict=True)
            table, most = self.table.factor(measure), k + max(map(len, asked))
            rows, scores = best_products(table, np.array(queries), most)
            found = zip(rows.tolist(), scores.tolist(), asked, strict=True)
            rankings += [self._ranking(*one, k, measure == "cosine") for one in found]
        return rankings

    def analogy(self, a: str, b: str, c: str, *, k: int = 10, method: str = "add") -> Ranking:
        """`a` is to `b` as `c` is to what? By 3CosAdd (`add`) or 3CosMul (`mul`)."""
        if method == "add":
            return self.most_similar([b, c], a, k=k)
        if method != "mul":
            raise W2VError(f"method {method!r} is not add or mul")
        check_k(k)
        to_a, to_b, to_c = ((1 + self.table.unit @ direction(self[w])) / 2 for w in (a, b, c))
        rows, scores = best(to_b * to_c / (to_a + 1e-6), k + 3)
        return self._ranking(rows.tolist(), scores.tolist(), list(map(self.find, (a, b, c))), k)

    def _query(self, positive: Query, negative: Query, measure: str) -> tuple[np.ndarray, Rows]:
        """The vector to look for, and the rows of the words that it was made from."""
        plus, minus = _terms(positive), _terms(negative)
        if not plus and not minus:
            raise W2VError("a query needs at least one word")
        vectors, asked = zip(*[self._term(term, measure) for term in plus + minus], strict=True)
        if len(vectors) == len(plus) == 1:
            return vectors[0], asked
        total = np.asarray(sum(vectors[: len(plus)]) - sum(vectors[len(plus) :]))
        return direction(total) if measure == "cosine" else total, asked

    def _term(self, term: Any, measure: str) -> tuple[np.ndarray, int | None]:
        if isinstance(term, np.ndarray):
            if term.shape != (self.dim,) or not np.isfinite(term).all():
                raise W2VError(f"a vector in a query must have {self.dim} finite numbers")
            vector, at = term.astype(np.float32), None
        elif (at := self.find(term)) is None:
            vector = self._from_subwords(str(term))
        else:
            return dense(self.table.factor(measure)[at]), at
        return direction(vector) if measure == "cosine" else vector, at

    def _ranking(
        self, rows: list[int], scores: list[float], asked: Rows, k: int, are_cosines: bool = False
    ) -> Ranking:
        words, pairs = self.words, zip(rows, scores, strict=True)
        ranking = [(words[at], score) for at, score in pairs if at not in asked][:k]
        if are_cosines and ranking and (ranking[0][1] > 1 or ranking[-1][1] < -1):  # by rounding
            return [(word, max(-1.0, min(score, 1.0))) for word, score in ranking]
        return ranking

    def embed(self, documents: Iterable[Any]) -> np.ndarray:
        """The mean vector of each document's words; zeros if it has none that we know."""
        from w2v_torch.inference.documents import document_vectors

        if isinstance(documents, str):
            return np.asarray(document_vectors(self, [documents])[0])
        return document_vectors(self, documents)

    def using(self, side: str) -> "Vectors":
        """The same model, answering with its `input`, `output` or `sum` vectors."""
        if side not in (*_SIDES, "sum") or "output.weight" not in self.weights:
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
        found = (best(topic, k) for topic in self.weights["topic_words"])
        return [self._ranking(rows.tolist(), scores.tolist(), (), k) for rows, scores in found]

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
        from w2v_torch.inference.formats import export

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
        return Checkpoint(self.kind, values, arrays)

    @classmethod
    def from_checkpoint(cls, checkpoint: Checkpoint) -> "Vectors":
        values, arrays, subwords = checkpoint.values, dict(checkpoint.arrays), None
        vectors: Any = arrays.pop("vectors", arrays.get("input.weight"))
        if vectors is None:
            from scipy.sparse import csr_array

            parts = tuple(arrays.pop(f"vectors.{name}") for name in _CSR)
            vectors = csr_array(parts, shape=(len(values["words"]), values["dim"]))
        if "subwords" in values:
            from w2v_torch.text.subwords import Subwords

            min_n, max_n, buckets = values["subwords"]
            subwords = Subwords(min_n, max_n, buckets, arrays.pop("subwords"))
        counts, tokenizer = arrays.pop("counts", None), Tokenizer.from_dict(values["tokenizer"])
        words, settings = values["words"], values["settings"]
        return cls(words, vectors, counts, tokenizer, subwords, arrays, settings)


def _as_words(words: Iterable[Any]) -> list[str]:
    words = words if isinstance(words, list) else list(words)
    return words if set(map(type, words)) <= {str} else list(map(str, map(whole_text, words)))


def _as_table(table: Any) -> Any:
    """From an array, a tensor or an `nn.Embedding`. What may go on training is copied."""
    if hasattr(table, "tocsr"):
        from scipy.sparse import csr_array

        return csr_array(table, dtype=np.float32)
    if isinstance(table, np.ndarray) and not hasattr(table.base, "detach"):
        return table.astype(np.float32, copy=False)
    if hasattr(table, "forward") and not hasattr(table, "weight"):
        raise W2VError("for a whole module, use Vectors.from_module(module, words)")
    table = table.weight if hasattr(table, "forward") else table
    table = table.float().numpy(force=True) if hasattr(table, "detach") else table
    return np.array(table, np.float32)


def _terms(query: Any) -> list[Any]:
    if isinstance(query, str):
        return [query]
    is_vector = isinstance(query, np.ndarray) and query.dtype.kind == "f" and query.ndim == 1
    return list(query) if hasattr(query, "__iter__") and not is_vector else [query]
