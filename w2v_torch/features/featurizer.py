"""A classifier's features: n-grams, then any dense vectors, as one sparse row for each text."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
lazy from scipy import sparse

from w2v_torch.features.ngrams import NGrams
from w2v_torch.features.pairs import OVERLAP_NAMES, halves, overlaps
from w2v_torch.reading.examples import Texts
from w2v_torch.text.tokenizer import Tokenizer
from w2v_torch.text.tokens import Tokens, tokenize

PAIR_NGRAM_WEIGHT = 0.2  # which words differ says less than how many do, and overfits sooner


class Embedder(Protocol):
    def embed(self, documents: Iterable[Any]) -> np.ndarray: ...


@dataclass
class Featurizer:
    tokenizer: Tokenizer
    ngrams: NGrams
    paired: bool = False
    embedders: dict[str, Embedder] = field(default_factory=dict)
    dense_scaling: np.ndarray | None = None  # (2, dense features): less the first, times the second

    @classmethod
    def fit(
        cls,
        texts: Texts,
        tokens: Tokens,
        tokenizer: Tokenizer,
        ngrams: NGrams,
        embedders: dict[str, Embedder],
        *,
        relevance_power: float,
        shares: Any,
        held: np.ndarray,
        threads: int,
    ) -> tuple[Featurizer, Any]:
        """Scale the features by the training texts, and return those texts' rows too.

        `shares` gives each row's labels. Those of the `held` rows must not help to predict them.
        """
        featurizer = cls(tokenizer, ngrams, texts.second is not None, embedders)
        if dense := featurizer._dense(texts, tokens):
            featurizer.dense_scaling = np.hstack([_standardize(block) for block in dense])
            if not featurizer.paired:
                weights = [getattr(one, "feature_weight", 1) for one in embedders.values()]
                featurizer.dense_scaling[1] *= np.repeat(weights, [b.shape[1] for b in dense])
        rows = featurizer.ngrams.rows(tokens, threads)
        if relevance_power and rows.nnz:
            scales = relevance(rows, shares, held) ** relevance_power
            ngrams.rescale(scales.astype(np.float32), rows)
        return featurizer, featurizer._assemble(rows, dense)

    @property
    def size(self) -> int:
        dense = 0 if self.dense_scaling is None else self.dense_scaling.shape[1]
        return len(self.ngrams) * (1 + self.paired) + dense

    def __call__(self, texts: Texts, threads: int = 1) -> Any:
        """A SciPy CSR array of (texts, features)."""
        tokens = tokenize(texts.documents, self.tokenizer, threads)
        return self._assemble(self.ngrams.rows(tokens, threads), self._dense(texts, tokens))

    def as_if_new(self, rows: Any, held: np.ndarray) -> Any:
        """The `held` rows without the features that no other row has, as new text would be.

        Those take up part of a TF-IDF row's length, which would make its scores look too modest.
        """
        chosen, size = rows[np.flatnonzero(held)], len(self.ngrams)
        if self.ngrams.idf is None or self.paired:
            return chosen
        everywhere, here = (np.bincount(r.indices, minlength=size)[:size] for r in (rows, chosen))
        ngrams = chosen[:, :size]
        self.ngrams.reweigh((everywhere > here).astype(np.float32), ngrams)
        return self.with_ngrams(chosen, ngrams)

    def with_ngrams(self, rows: Any, ngrams: Any) -> Any:
        """The rows, with other values for their n-grams."""
        return (
            ngrams
            if self.dense_scaling is None
            else _side_by_side(ngrams, rows[:, len(self.ngrams) :])
        )

    def _dense(self, texts: Texts, tokens: Tokens) -> list[np.ndarray]:
        if texts.second is None:
            return [embedder.embed(texts.first) for embedder in self.embedders.values()]
        columns = [overlaps(tokens)]
        for embedder in self.embedders.values():
            a, b = embedder.embed(texts.first), embedder.embed(texts.second)
            lengths = np.linalg.norm(a, axis=1) * np.linalg.norm(b, axis=1)
            columns.append(((a * b).sum(axis=1) / lengths.clip(min=1e-20))[:, None])
        return [np.hstack(columns)]

    def _assemble(self, rows: Any, dense: list[np.ndarray]) -> Any:
        if self.paired:
            first, second = halves(rows)
            shared = first.minimum(second)
            differing = first + second - (first + second).multiply(shared > 0)
            rows = _side_by_side(shared, differing) * np.float32(PAIR_NGRAM_WEIGHT)
        if self.dense_scaling is not None:
            scaled = (np.hstack(dense) - self.dense_scaling[0]) * self.dense_scaling[1]
            if not self.paired:  # a text with nothing to embed has no features
                scaled *= np.hstack(dense).any(axis=1, keepdims=True)
            rows = _side_by_side(rows, scaled.astype(np.float32))
        return rows

    def name(
        self, column: int, name_ngram: Callable[[int], str | None] | None = None
    ) -> str | None:
        """None for an n-gram that is stored as a hash alone."""
        block, at = divmod(column, len(self.ngrams) or 1)
        if len(self.ngrams) and block < 1 + self.paired:
            name = (name_ngram or self.ngrams.name)(at)
            return name and (("both: ", "one: ")[block] if self.paired else "") + name
        at = column - len(self.ngrams) * (1 + self.paired)
        if self.paired:
            return [*OVERLAP_NAMES, *(f"{name}: cosine" for name in self.embedders)][at]
        return f"{' and '.join(self.embedders)}: dimension {at}"

    def names_in(self, texts: Texts) -> Callable[[int], str | None]:
        """`name`, for the features of these texts, which can spell them all."""
        names = self.ngrams.names_in(tokenize(texts.documents, self.tokenizer))
        return lambda column: self.name(column, names.get)


def _side_by_side(*blocks: Any) -> Any:
    return sparse.hstack([sparse.csr_array(block) for block in blocks], "csr")


def _standardize(block: np.ndarray) -> np.ndarray:
    """Means, and scales that make the block weigh as much as the word n-grams do."""
    spread = block.std(axis=0).clip(min=0.01 * block.std() + 1e-6) * np.sqrt(block.shape[1])
    return np.array([block.mean(axis=0), 1 / spread], np.float32)


def relevance(rows: Any, shares: Any, held: np.ndarray) -> np.ndarray:
    """How much a feature says about the label: KL(P(label | feature) || P(label)), smoothed.

    A feature that only `held` rows have is judged by those. Its weights stay zero while they are
    held out, so it cannot give their labels away.
    """
    ones = np.ones(rows.nnz, np.float32)
    present = sparse.csr_array((ones, rows.indices, rows.indptr), rows.shape)
    seen, unseen = (
        (sparse.diags_array(part, dtype=float) @ shares).T.tocsr().astype(np.float32)
        for part in (~held, held)
    )
    counts = seen @ present
    counts = (counts + (unseen @ present).multiply(counts.sum(axis=0) == 0)).tocoo()
    overall = counts.sum(axis=1, dtype=float).clip(min=1e-9)
    totals, prior = counts.sum(axis=0, dtype=float) + 1, (overall / overall.sum())[counts.row]
    given = (counts.data + prior) / totals[counts.col]
    found = np.bincount(counts.col, given * np.log(given / prior), len(totals))
    absent = (1 - np.bincount(counts.col, prior, len(totals))) / totals
    return np.asarray(np.maximum(found - absent * np.log(totals), 1e-6))
