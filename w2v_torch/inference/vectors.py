"""Word vectors and the questions that they answer. Nothing here needs torch until `.module`."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
lazy import torch
lazy from torch import nn

from w2v_torch.errors import UnknownWordError, W2VError, did_you_mean
from w2v_torch.inference.candidates import allowed_rows
from w2v_torch.inference.conversions import as_queries, as_table, as_words, read_only
from w2v_torch.inference.neighbors import (
    Query,
    Ranking,
    nearest,
    nearest_to_each,
    query_of,
    ranking_of,
)
from w2v_torch.inference.recommending import Recommender
from w2v_torch.inference.result import Result, check_k, result_class
from w2v_torch.inference.search import best, best_among
from w2v_torch.inference.similarity import Table, dense
from w2v_torch.inference.stored_vectors import restore_vectors, store_vectors
from w2v_torch.inference.weighting import Weighting, Whitening
from w2v_torch.reading.cells import is_list, whole_text
from w2v_torch.storage.checkpoint import Checkpoint
from w2v_torch.text.tokenizer import Tokenizer
lazy from w2v_torch.inference.documents import document_vectors
lazy from w2v_torch.inference.exporting import export, write_projector_sample
lazy from w2v_torch.inference.modules import build_for_words, fill_weights, module_class
lazy from w2v_torch.inference.rows import search
lazy from w2v_torch.inference.word_modules import (
    embed_words,
    has_our_tables,
    name_of,
    stored_weights,
)
lazy from w2v_torch.reading.sources import read_documents
lazy from w2v_torch.text.subwords import Subwords


class Origin(NamedTuple):
    """What `.module` remembers of its vectors, so that `from_module` gives the same answers."""

    words: list[str]
    counts: np.ndarray | None
    tokenizer: Tokenizer
    settings: dict[str, Any]
    weighting: Weighting | None = None


@dataclass(eq=False, repr=False)
class Vectors(Result):
    kind = "vectors"
    checkpoint_kind = "vectors"

    words: list[str]
    vectors: Any  # (words, dim), read-only: a NumPy array, or a sparse one for model=cooccurrence
    counts: np.ndarray | None = None
    tokenizer: Tokenizer = Tokenizer(lowercase=False, is_guess=True)
    # Quoted, and with None first, or the dataclass would load the lazy name and so Numba.
    subwords: "None | Subwords" = None  # noqa: UP037
    weights: dict[str, np.ndarray] = field(default_factory=dict)
    settings: dict[str, Any] = field(default_factory=dict)
    weighting: Weighting | None = None  # of a document's words; None: their plain mean
    validation: dict[str, Any] = field(default_factory=dict)  # scores on held-out baskets

    def __post_init__(self) -> None:
        if self.vectors.ndim != 2 or self.vectors.shape[0] != len(self.words):
            raise W2VError(f"{len(self.words)} words do not fit vectors of {self.vectors.shape}")

    def __setattr__(self, name: str, value: Any) -> None:
        """Queries keep what they have worked out from the words and table, until those change."""
        if name == "words":
            value = as_words(value)
            self.__dict__.pop("index", None)
        elif name == "vectors":
            value = as_table(value)
            self.__dict__.pop("table", None)
        if name in ("vectors", "counts", "weighting"):
            self.__dict__.pop("whitening", None)
            self.__dict__.pop("_context_bias", None)
        self.__dict__.pop("_recommender", None)
        super().__setattr__(name, value)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_recommender"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Copying and unpickling make a table writable."""
        self.__dict__.update(state)
        read_only(self.vectors)

    @classmethod
    def from_module(cls, module: Any, words: Iterable[Any]) -> Vectors:
        """A copy of what a module has learned in a loop of one's own."""
        words, origin = as_words(words), getattr(module, "origin", None)
        if isinstance(origin, Vectors):  # a table of tokens, which needs its own tokenizer
            return result_class("token_vectors").with_module(origin, module, words)
        if not isinstance(origin, Origin):
            origin = Origin(words, None, cls.tokenizer, {})
        if origin.words != words:
            origin = origin._replace(words=words, counts=None, weighting=None)
        _, counts, tokenizer, settings, weighting = origin
        if not hasattr(module, "embed"):
            return cls(words, module, counts, tokenizer, settings=settings, weighting=weighting)
        model = settings.get("model", {}) | name_of(module)
        return cls.of_module(module, origin._replace(settings=settings | {"model": model}))

    @classmethod
    def of_module(cls, module: Any, origin: Origin) -> Vectors:
        words, counts, tokenizer, settings, weighting = origin
        weights = stored_weights(module)
        if has_our_tables(module):
            outputs, subwords = (
                read_only(weights["output.weight"]),
                getattr(module, "subwords", None),
            )
            trained = result_class("trained_vectors")
            vectors: Vectors = trained(
                words, outputs, counts, tokenizer, subwords, weights, settings
            )
            vectors = vectors.using(settings["model"].get("vectors", "input"))
        else:
            table = read_only(embed_words(module, np.arange(len(words))))
            vectors = Vectors(words, table, counts, tokenizer, None, weights, settings)
        vectors.weighting = weighting
        vectors.use_class(type(module))
        return vectors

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
        if not isinstance(words, str) and is_list(words):
            return np.array([self[word] for word in as_words(words)], np.float32).reshape(
                -1, self.dim
            )
        at = self.find(words)
        if at is None:
            return self.from_subwords(str(words))
        return dense(self.vectors[at]).flatten()

    @property
    def dim(self) -> int:
        return int(self.vectors.shape[1])

    @property
    def ngram_vectors(self) -> np.ndarray:
        """The rows of `subwords`."""
        return self.weights["input.weight"][len(self) :]

    @cached_property
    def index(self) -> dict[str, int]:
        return dict(zip(reversed(self.words), reversed(range(len(self.words))), strict=True))

    @cached_property
    def table(self) -> Table:
        return Table(self.vectors)

    @cached_property
    def whitening(self) -> Whitening | None:
        if self.weighting is None or self.counts is None or not self.weighting.whitened_words:
            return None
        return self.weighting.whitening(self.table.vectors, self.counts)

    def find(self, word: object) -> int | None:
        """The row of a word as written, or else as the tokenizer would have spelled it."""
        text = word if isinstance(word, str) else whole_text(word)
        at = self.index.get(text)
        if at is not None:
            return at
        spelled = "_".join(self.tokenizer.normalize(text).split())
        at = self.index.get(spelled)
        if at is None and self.tokenizer.is_guess and not self.subwords:
            return self.index.get(spelled.lower())  # the other tool may have lower-cased its text
        return at

    def from_subwords(self, word: str) -> np.ndarray:
        if self.subwords:
            rows = self.subwords.rows([self.tokenizer.normalize(word)]).values
            if (rows >= 0).any():
                total = self.ngram_vectors[rows[rows >= 0]].sum(axis=0)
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

    def similarity(self, a: Query, b: Query, measure: str = "cosine") -> float:
        """Of two words or vectors. A list of words stands for the sum that a query would make."""
        v, w = (
            self[q] if isinstance(q, str) else query_of(self, q, (), measure)[0] for q in (a, b)
        )
        if measure == "cosine":
            return max(-1.0, min(float(v @ w) / (float(v @ v) * float(w @ w) or 1) ** 0.5, 1.0))
        self.table.check(measure)
        return float(Table(w[None]).scores(v, measure)[0])

    def most_similar(
        self,
        positive: Query = (),
        negative: Query = (),
        *,
        k: int = 10,
        measure: str = "cosine",
        among: Iterable[str] | None = None,
        min_count: int | None = None,
    ) -> Ranking:
        """The words nearest to the positive words or vectors less the negative ones.

        Answers come only from `among`, and from words seen `min_count` times or more in training.
        """
        check_k(k)
        return nearest(self, positive, negative, k, measure, allowed_rows(self, among, min_count))

    def most_similar_batch(
        self,
        positives: Iterable[Query],
        negatives: Iterable[Query] | None = None,
        *,
        k: int = 10,
        measure: str = "cosine",
        among: Iterable[str] | None = None,
        min_count: int | None = None,
    ) -> list[Ranking]:
        """`most_similar` for many queries at once, which is many times faster."""
        check_k(k)
        positives, allowed = as_queries(positives), allowed_rows(self, among, min_count)
        negatives = [()] * len(positives) if negatives is None else as_queries(negatives)
        if len(positives) != len(negatives):
            raise W2VError(f"there are {len(positives):,} queries but {len(negatives):,} negatives")
        return nearest_to_each(self, positives, negatives, k, measure, allowed)

    @cached_property
    def _recommender(self) -> Recommender:
        return Recommender(self)

    def recommend(
        self,
        basket: Any,
        k: int = 10,
        *,
        among: Iterable[str] | None = None,
        min_count: int | None = None,
    ) -> Ranking:
        """The items likeliest to come with a basket's known ones; with none, the most popular."""
        check_k(k)
        recommender = self._recommender
        present = recommender.known_rows(basket)
        [chances] = recommender.scores(present, [recommender.caution])
        rows, scores = best_among(chances, k + len(present), allowed_rows(self, among, min_count))
        return ranking_of(self, rows.tolist(), scores.tolist(), present, k)

    def analogy(self, a: str, b: str, c: str, *, k: int = 10, method: str = "add") -> Ranking:
        """`a` is to `b` as `c` is to what? By 3CosAdd (`add`) or 3CosMul (`mul`)."""
        if method == "add":
            return self.most_similar([b, c], a, k=k)
        if method != "mul":
            raise W2VError(f"method {method!r} is not add or mul")
        check_k(k)
        queries, asked = zip(
            *(query_of(self, word, (), "cosine") for word in (a, b, c)), strict=True
        )
        to_a, to_b, to_c = ((1 + self.table.unit @ query) / 2 for query in queries)
        rows, scores = best(to_b * to_c / (to_a + 1e-6), k + 3)
        return ranking_of(self, rows.tolist(), scores.tolist(), sum(asked, ()), k)

    def embed(self, documents: Any, *, plain: bool = False) -> np.ndarray:
        """Each document's mean word vector, by `weighting` unless `plain`; zeros if it has none."""
        if isinstance(documents, str):
            return np.asarray(document_vectors(self, [documents], plain)[0])
        texts = read_documents(documents, self.data_settings, self.index)
        return document_vectors(self, texts, plain)

    def search(self, documents: Any, queries: Any, *, k: int = 10) -> list[Any]:
        """The closest documents as (position, cosine): a list for one query, or one for each."""
        return search(self, documents, queries, k)

    def context_probabilities(self, word: str) -> np.ndarray:
        """P(context | word), in the order of `words`."""
        raise W2VError("P(context | word) needs a trained model, with its output vectors")

    def topics(self, k: int = 10) -> list[Ranking]:
        """Each topic's likeliest words, with P(word | topic)."""
        raise W2VError("only model=topics has topics")

    def to_embedding(self, freeze: bool = False) -> nn.Embedding:
        return torch.nn.Embedding.from_pretrained(torch.tensor(dense(self.vectors)), freeze=freeze)

    @cached_property
    def module(self) -> nn.Module:
        """A copy of the trained module, or an `nn.Embedding` for vectors that have none."""
        keys = {"dim": self.dim} | self.model_keys
        if "class" in keys or "output.weight" in self.weights:
            kind, seed = module_class(keys, self.own_class), self.settings.get("seed", 0)
            module = build_for_words(kind, self.words, keys, seed, subwords=self.subwords)
            fill_weights(module, self.module_weights, assign=True)
        else:
            module = self.to_embedding()
        module.origin = Origin(
            self.words, self.counts, self.tokenizer, self.settings, self.weighting
        )
        return module

    @property
    def module_weights(self) -> dict[str, np.ndarray]:
        return {
            name.removeprefix("module."): w for name, w in self.weights.items() if name != "path"
        }

    def write_views(self, folder: Path) -> None:
        write_projector_sample(self.words, self.vectors, folder)

    def export(self, path: str | os.PathLike[str], format: str | None = None) -> None:
        """Write another tool's format: by default word2vec, binary if the name ends in `.bin`."""
        export(self, Path(path).expanduser(), format)

    def to_checkpoint(self) -> Checkpoint:
        return store_vectors(self)

    @classmethod
    def from_checkpoint(cls, checkpoint: Checkpoint) -> Vectors:
        vectors: Vectors = restore_vectors(cls, checkpoint)
        return vectors
