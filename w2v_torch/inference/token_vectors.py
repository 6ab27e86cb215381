"""A table of a transformer's tokens. It needs `tokenizers`, and neither torch nor transformers."""

import os
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
lazy import torch

from w2v_torch.errors import UnknownWordError, W2VError
from w2v_torch.hardware import usable_cores
from w2v_torch.inference.exporting import PROJECTED_WORDS, write_projector_sample
from w2v_torch.inference.modules import build, copy_weights, fill_weights, module_class
from w2v_torch.inference.token_ids import TokenIds, as_texts
from w2v_torch.inference.token_loops import write_means
from w2v_torch.inference.vectors import Vectors, read_only
from w2v_torch.reading.cells import whole_text
from w2v_torch.reading.sources import read_documents
from w2v_torch.storage import model2vec
from w2v_torch.storage.checkpoint import Checkpoint
from w2v_torch.threads import blocks_of, map_ahead
lazy from w2v_torch.inference.word_modules import embed_words

_CHARACTERS = 1 << 17  # on one thread at a time


@dataclass(eq=False, repr=False, kw_only=True)
class TokenVectors(Vectors):
    """Its `words` are the teacher's tokens, in the teacher's order."""

    checkpoint_kind = "token_vectors"
    feature_weight = 2.0  # beside a classifier's n-grams, which say less than a teacher does

    token_ids: TokenIds
    normalize: bool = True  # whether a text's vector has length one

    def embed(self, documents: Any, *, plain: bool = False) -> np.ndarray:
        """The mean of each document's tokens, which is always plain; zeros if none is known."""
        if isinstance(documents, str):
            return np.asarray(self._embed([documents])[0])
        return self._embed(as_texts(read_documents(documents, self.data_settings)))

    def _embed(self, texts: list[str]) -> np.ndarray:
        if len(self.vectors) < self.token_ids.size:  # the compiled loop would read past the end
            raise W2VError(f"{len(self.vectors):,} rows do not fit {self.token_ids.size:,} tokens")
        vectors = np.empty((len(texts), self.dim), np.float32)

        def fill(rows: slice) -> None:
            ids = self.token_ids(texts[rows])
            write_means(ids.offsets, ids.values, self.vectors, self.normalize, vectors[rows])

        list(map_ahead(fill, blocks_of(texts, _CHARACTERS), usable_cores()))
        return vectors

    def find(self, word: object) -> int | None:
        """The row of a word that is one token, or else of a token as the vocabulary spells it."""
        text = whole_text(word)
        ids = self.token_ids([text]).values
        return int(ids[0]) if len(ids) == 1 else self.index.get(text)

    def from_subwords(self, word: str) -> np.ndarray:
        ids = self.token_ids([word]).values
        if not len(ids):
            raise UnknownWordError(f"{word!r} has no token that is in the vocabulary")
        return np.asarray(self.vectors[ids].mean(axis=0))

    def _commonest(self) -> np.ndarray:
        counts = np.zeros(len(self)) if self.counts is None else self.counts
        return np.argsort(-counts, kind="stable")

    def content_words(self, k: int) -> list[str]:
        order = [at for at in self._commonest() if self.words[at].lstrip("▁Ġ").isalpha()]
        order = order or list(self._commonest())
        counts = None if self.counts is None else self.counts[order]
        by_count = Vectors([self.words[at] for at in order], np.empty((len(order), 0)), counts)
        return by_count.content_words(k)

    def write_views(self, folder: Path) -> None:
        shown = self._commonest()[:PROJECTED_WORDS]
        write_projector_sample([self.words[at] for at in shown], self.vectors[shown], folder)

    @cached_property
    def module(self) -> Any:
        """A copy of the module, to train further."""
        keys = self.model_keys or {"name": "distilled"}
        module = build(module_class(keys, self.own_class), self.vectors.shape, keys)
        if self.weights:
            fill_weights(module, self.weights)
        else:
            module.start_from(torch.tensor(self.vectors))
        module.origin = self
        return module

    def with_module(self, module: Any, words: list[str]) -> TokenVectors:
        """The same tokenizer and settings, with what the module has learned."""
        if words != self.words:
            raise W2VError("a table of tokens goes with its tokenizer, so give its own `words`")
        table = embed_words(module, np.arange(len(words)))
        weights = copy_weights(module) if "class" in self.model_keys else {}
        other = replace(self, vectors=read_only(table), weights=weights)
        other.use_class(type(module))
        return other

    def export(self, path: str | os.PathLike[str], format: str | None = None) -> None:
        """As any vectors, or with `format="model2vec"` as a folder that keeps the tokenizer."""
        if format != "model2vec":
            super().export(path, format)
            return
        table = self.vectors.copy()
        if self.token_ids.unknown is not None:  # sentence-transformers does not leave it out
            table[self.token_ids.unknown] = 0
        model = model2vec.StaticModel(table, self.token_ids.library.to_str(), self.normalize)
        model2vec.write_folder(Path(path).expanduser(), model)

    @classmethod
    def from_model2vec(cls, folder: Path) -> TokenVectors:
        table, tokenizer, normalize = model2vec.read_folder(folder)
        token_ids = TokenIds(tokenizer)
        words = token_ids.vocabulary()
        return cls(words, read_only(table), token_ids=token_ids, normalize=normalize)

    def to_checkpoint(self) -> Checkpoint:
        checkpoint = super().to_checkpoint()
        checkpoint.values |= {"tokens": self.token_ids.definition, "normalize": self.normalize}
        return checkpoint

    @classmethod
    def from_checkpoint(cls, checkpoint: Checkpoint) -> TokenVectors:
        plain, values = Vectors.from_checkpoint(checkpoint), checkpoint.values
        return cls(
            plain.words,
            plain.vectors,
            plain.counts,
            weights=plain.weights,
            settings=plain.settings,
            token_ids=TokenIds(values["tokens"]),
            normalize=values["normalize"],
        )
