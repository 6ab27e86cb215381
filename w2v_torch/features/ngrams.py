"""Documents as sparse rows of word n-gram and character n-gram features."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import repeat
from typing import Any, TypeVar

import numpy as np

from w2v_torch.features import ngram_loops as loops
from w2v_torch.features.ngram_loops import PAD
from w2v_torch.text.phrases import END
from w2v_torch.text.subwords import END_OF_LINE, Subwords, character_ngrams, hash_ngrams
from w2v_torch.text.tokens import Tokens
from w2v_torch.threads import map_ahead

CHARACTER_BUCKETS = 2**31 - 1
_SLAB = 1 << 17  # tokens whose rows fit the cache; character n-grams make rows 16 times longer
Array = np.ndarray
T = TypeVar("T")


@dataclass
class NGrams:
    """The word n-grams are the first columns, and the character n-grams the rest."""

    words: list[str]
    grams: Array  # (word features, longest n): indices into `words`
    subwords: Subwords
    weighting: str = "counts"
    idf: Array | None = None

    @classmethod
    def fit(
        cls,
        tokens: Tokens,
        order: int,
        characters: tuple[int, int] = (1, 0),
        weighting: str = "counts",
        min_count: int = 1,
        most: int = 2**31,
    ) -> "NGrams":
        """Keep at most the `most` features that occur in the most documents."""
        grams, frequency = loops.collect(tokens.ids, order)
        subwords = Subwords.of(tokens.types, *characters, CHARACTER_BUCKETS)
        if len(subwords.used):
            rows = cls(tokens.types, grams[:0, :0], subwords).rows(tokens)
            frequency = np.append(frequency, np.bincount(rows.indices, minlength=rows.shape[1]))
        keep = frequency >= min_count
        if keep.sum() > most:  # all of a frequency or none of it, so that row order cannot matter
            keep = frequency > np.partition(frequency, -most - 1)[-most - 1]
        subwords = replace(subwords, used=subwords.used[keep[len(grams) :]])
        grams, words = grams[keep[: len(grams)]], tokens.types
        if not len(subwords.used):  # whose names would be spelled from all the words
            grams, words = _drop_unused(grams, words)
        documents = np.count_nonzero(tokens.ids == END)
        idf = (np.log((1 + documents) / (1 + frequency[keep])) + 1).astype(np.float32)
        return cls(words, grams, subwords, weighting, idf if weighting == "tfidf" else None)

    def __len__(self) -> int:
        return len(self.grams) + len(self.subwords.used)

    @cached_property
    def _lookup(self) -> tuple[dict[str, int], Array, Array]:
        slots, keys = loops.index(self.grams)
        return dict(zip(self.words, range(len(self.words)), strict=True)), slots, keys

    def _by_slab(self, tokens: Tokens, finish: Callable[..., T], threads: int) -> list[T]:
        """Make a few documents' rows at a time, and `finish` their values, columns and offsets."""
        index, slots, keys = self._lookup
        words = tokens.numbers(map(index.get, tokens.types, repeat(len(index))))
        bags = self.subwords.rows(tokens.types)
        tables = (words, self.grams.shape[1], slots, keys, *bags, len(self))

        def work(ids: Array) -> T:
            values, columns, offsets = loops.count(ids, *tables)
            if self.idf is not None:
                loops.weigh(values, columns, offsets, self.idf, len(self.grams), True)
            elif self.weighting == "presence":
                values[:] = 1
            return finish(values, columns, offsets)

        slabs = tokens.slabs(_SLAB // (16 if self.subwords.max_n else 1))
        return list(map_ahead(work, slabs, threads)) if len(slabs) > 1 else [work(tokens.ids)]

    def rows(self, tokens: Tokens, threads: int = 1) -> Any:
        """A SciPy CSR array with a row for each document."""
        from scipy.sparse import csr_array

        parts = self._by_slab(tokens, lambda v, c, offsets: (v, c, np.diff(offsets)), threads)
        values, columns, lengths = _concatenated(parts)
        offsets = np.append(0, lengths).cumsum(dtype=np.int32 if len(values) < 2**31 else np.int64)
        return csr_array((values, columns, offsets), (len(lengths), len(self)))

    def multiply(self, tokens: Tokens, weight: Array, threads: int) -> tuple[Array, ...]:
        """`rows(tokens) @ weight`, and how many features each row has."""
        return _concatenated(self._by_slab(tokens, partial(loops.multiply, weight), threads))

    def rescale(self, scales: Array, rows: Any) -> None:
        """Multiply each feature's IDF by a scale, from now on and in the `rows` already made."""
        self.idf = self.idf * scales
        self.reweigh(scales, rows)

    def reweigh(self, scales: Array, rows: Any) -> None:
        """Scale the columns of TF-IDF rows in place, and bring the rows back to their length."""
        loops.weigh(rows.data, rows.indices, rows.indptr, scales, len(self.grams), False)

    def name(self, column: int) -> str:
        """`not good`, `<s> what` at a document's start, or `[ing>]` for characters."""
        if column >= len(self.grams):
            return f"[{self._spellings[int(self.subwords.used[column - len(self.grams)])]}]"
        gram = [at for at in self.grams[column] if at != PAD]
        edges = ["<s>", *["</s>"] * len(gram)]
        pairs = zip(gram, edges, strict=False)
        return " ".join(edge if at == END else self.words[at] for at, edge in pairs)

    @cached_property
    def _spellings(self) -> dict[int, str]:
        lengths = (self.subwords.min_n, self.subwords.max_n)
        words = [word for word in self.words if word != END_OF_LINE]
        texts = (gram for word in words for gram in character_ngrams(word, *lengths))
        hashes = hash_ngrams(words, *lengths, CHARACTER_BUCKETS).values
        return dict(zip(hashes.tolist(), texts, strict=True))


def _drop_unused(grams: Array, words: list[str]) -> tuple[Array, list[str]]:
    used = np.flatnonzero(np.bincount(grams[grams >= 0], minlength=len(words)))
    number = np.append(np.zeros(len(words), np.int32), np.array([PAD, END], np.int32))
    number[used] = np.arange(len(used))
    return number[grams], [words[at] for at in used.tolist()]


def _concatenated(parts: Sequence[tuple[Array, ...]]) -> tuple[Array, ...]:
    return parts[0] if len(parts) == 1 else tuple(map(np.concatenate, zip(*parts, strict=True)))
