"""Documents as sparse rows of word n-gram and character n-gram features."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
lazy from scipy.sparse import csr_array

from w2v_torch.features import ngram_loops as loops
from w2v_torch.features.ngram_loops import PAD
from w2v_torch.text.ids import END
from w2v_torch.text.subwords import END_OF_LINE, Subwords, character_ngrams, hash_ngrams, word_codes
from w2v_torch.text.tokens import Tokens
from w2v_torch.threads import map_ahead

CHARACTER_BUCKETS = 2**31 - 1
_SLAB = 1 << 17  # tokens whose rows fit the cache; character n-grams make rows 16 times longer
_LONGEST = 1 << 21  # features that a document gathers before its repeats are merged
Array = np.ndarray


@dataclass
class NGrams:
    """The word n-grams are the first columns, and the character n-grams the rest.

    A feature is found by its hash. `words` and `grams` only give it a name.
    """

    keys: Array  # of the word n-grams
    words: list[str]
    grams: Array  # (word features, longest n): indices into `words`; all `PAD` if it has no name
    subwords: Subwords
    weighting: str = "counts"
    idf: Array | None = None

    @classmethod
    def of(cls, tokens: Tokens, order: int, characters: tuple[int, int]) -> NGrams:
        """Every n-gram of the tokens, with its name."""
        owners = np.zeros(np.count_nonzero(tokens.ids == END), np.int32)
        grams, keys, _, _ = loops.collect(tokens.ids, word_codes(tokens.types), owners, order)
        subwords = Subwords.of(tokens.types, *characters, CHARACTER_BUCKETS)
        return cls(keys, tokens.types, grams, subwords)

    def __len__(self) -> int:
        return len(self.grams) + len(self.subwords.used)

    @cached_property
    def _slots(self) -> Array:
        return np.asarray(loops.index(self.keys))

    def lookup(self) -> loops.Lookup:
        subwords = self.subwords
        return loops.Lookup(
            self.grams.shape[1], self._slots, self.keys,
            subwords.min_n, subwords.max_n, subwords.buckets, *subwords.directory,
            np.empty(0, np.float32) if self.idf is None else self.idf,
            self.weighting == "presence", _LONGEST,
        )  # fmt: skip

    def rows(self, tokens: Tokens, threads: int = 1) -> Any:
        """A SciPy CSR array with a row for each document."""
        codes, lookup = word_codes(tokens.types), self.lookup()
        bags = self.subwords.rows(tokens.types)

        def rows_of(ids: Array) -> tuple[Array, Array, Array]:
            values, columns, offsets = loops.make_rows(ids, codes, *bags, lookup)
            return values, columns, np.diff(offsets)

        slabs = tokens.slabs(_SLAB // (16 if self.subwords.max_n else 1))
        parts = zip(*map_ahead(rows_of, slabs, threads), strict=True)
        values, columns, lengths = map(np.concatenate, parts)
        offsets = np.append(0, lengths).cumsum(dtype=np.int32 if len(values) < 2**31 else np.int64)
        return csr_array((values, columns, offsets), (len(lengths), len(self)))

    def rescale(self, scales: Array, rows: Any) -> None:
        """Multiply each feature's IDF by a scale, from now on and in the `rows` already made."""
        self.idf = self.idf * scales
        self.reweigh(scales, rows)

    def reweigh(self, scales: Array, rows: Any) -> None:
        """Scale the columns of TF-IDF rows in place, and bring the rows back to their length."""
        loops.weigh(rows.data, rows.indices, rows.indptr, scales, len(self.grams), False)

    def name(self, column: int) -> str | None:
        """`not good`, `<s> what` at a document's start, or `[ing>]` for characters."""
        if column >= len(self.grams):
            letters = self._spellings.get(int(self.subwords.used[column - len(self.grams)]))
            return letters and f"[{letters}]"
        gram = [at for at in self.grams[column] if at != PAD]
        edges = ["<s>", *["</s>"] * len(gram)]
        pairs = zip(gram, edges, strict=False)
        return " ".join(edge if at == END else self.words[at] for at, edge in pairs) or None

    def names_in(self, tokens: Tokens) -> dict[int, str | None]:
        """The names of the columns that the tokens have, also of those stored with none."""
        own = NGrams.of(tokens, self.grams.shape[1], (self.subwords.min_n, self.subwords.max_n))
        keys = [*own.keys.tolist(), *own.subwords.used.tolist()]
        names = {key: own.name(at) for at, key in enumerate(keys)}
        columns = self.rows(tokens).indices.tolist()
        return {column: names[self._key(column)] for column in columns}

    def _key(self, column: int) -> int:
        words = len(self.keys)
        return int(self.keys[column] if column < words else self.subwords.used[column - words])

    @cached_property
    def _spellings(self) -> dict[int, str]:
        lengths = (self.subwords.min_n, self.subwords.max_n)
        words = [word for word in self.words if word != END_OF_LINE]
        texts = (gram for word in words for gram in character_ngrams(word, *lengths))
        hashes = hash_ngrams(words, *lengths, CHARACTER_BUCKETS).values
        return dict(zip(hashes.tolist(), texts, strict=True))
