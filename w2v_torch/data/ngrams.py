"""Documents as sparse rows of word n-gram and character n-gram features."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import repeat
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from w2v_torch.data.phrases import END
from w2v_torch.data.subwords import Subwords, character_ngrams, hash_ngrams
from w2v_torch.data.tokens import Tokens
from w2v_torch.jit import inline, jit

PAD = END - 1  # fills the places after a short n-gram; END stands for a document's edge
CHARACTER_BUCKETS = 2**31 - 1
CHARACTER_LENGTH = 0.7  # of that part of a TF-IDF row; the word part has length 1
Array = np.ndarray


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
        grams, frequency = _collect(tokens.ids, order)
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
            used = np.flatnonzero(np.bincount(grams[grams >= 0], minlength=len(words)))
            number = np.append(np.zeros(len(words), np.int32), np.array([PAD, END], np.int32))
            number[used] = np.arange(len(used))
            grams, words = number[grams], [words[at] for at in used.tolist()]
        documents = np.count_nonzero(tokens.ids == END)
        idf = (np.log((1 + documents) / (1 + frequency[keep])) + 1).astype(np.float32)
        return cls(words, grams, subwords, weighting, idf if weighting == "tfidf" else None)

    def __len__(self) -> int:
        return len(self.grams) + len(self.subwords.used)

    @cached_property
    def _lookup(self) -> tuple[dict[str, int], Array, Array]:
        index = dict(zip(self.words, range(len(self.words)), strict=True))
        slots, keys = _index(self.grams)
        return index, slots, keys

    def arrays(self, tokens: Tokens) -> tuple[Array, Array, Array]:
        """A row for each document, as CSR's values, columns and offsets."""
        index, slots, keys = self._lookup
        words = tokens.renumbered(map(index.get, tokens.types, repeat(len(index))))
        bags = self.subwords.rows(tokens.types)
        order, split = self.grams.shape[1], len(self.grams)
        values, columns, offsets = _count(words, tokens.ids, order, slots, keys, *bags, len(self))
        if self.idf is not None:
            _weigh(values, columns, offsets, self.idf, split, True)
        elif self.weighting == "presence":
            values[:] = 1
        return values, columns, offsets

    def rows(self, tokens: Tokens) -> Any:
        values, columns, offsets = self.arrays(tokens)
        return csr_array((values, columns, offsets.astype(np.int32)), (len(offsets) - 1, len(self)))

    def rescale(self, scales: Array, rows: Any) -> None:
        """Multiply each feature's IDF by a scale, from now on and in the `rows` already made."""
        self.idf = self.idf * scales
        self.reweigh(scales, rows)

    def reweigh(self, scales: Array, rows: Any) -> None:
        """Scale the columns of TF-IDF rows in place, and bring the rows back to their length."""
        _weigh(rows.data, rows.indices, rows.indptr, scales, len(self.grams), False)

    def name(self, column: int) -> str:
        """`not good`, `<s> what` at a document's start, or `[ing>]` for characters."""
        if column >= len(self.grams):
            return f"[{self._spellings[int(self.subwords.used[column - len(self.grams)])]}]"
        gram = [at for at in self.grams[column] if at != PAD]
        edges = ["<s>", *["</s>"] * len(gram)]
        return " ".join(
            edge if at == END else self.words[at] for at, edge in zip(gram, edges, strict=False)
        )

    @cached_property
    def _spellings(self) -> dict[int, str]:
        lengths = (self.subwords.min_n, self.subwords.max_n)
        words = [word for word in self.words if word != "</s>"]
        texts = (gram for word in words for gram in character_ngrams(word, *lengths))
        return dict(
            zip(hash_ngrams(words, *lengths, CHARACTER_BUCKETS).values.tolist(), texts, strict=True)
        )


@jit
def _ends(ids: Array) -> Array:
    return np.flatnonzero(ids == END)


@inline
def _extend(key: Any, word: int) -> Any:
    """The 64-bit hash of an n-gram, from that of all but its last word."""
    return (key ^ key >> np.uint64(29) ^ np.uint64(word + 2)) * np.uint64(0x9E3779B97F4A7C15)


@inline
def _find(slots: Array, keys: Array, key: Any) -> int:
    """The slot of a hash table that holds the key's column plus one, or else zero."""
    slot: Any = np.int64((key >> np.uint64(32)) * np.uint64(len(slots)) >> np.uint64(32))
    while slots[slot] and keys[slots[slot] - 1] != key:
        slot = slot + 1 if slot + 1 < len(slots) else 0
    return int(slot)


@jit
def _index(grams: Array) -> tuple[Array, Array]:
    slots, keys = np.zeros(3 * len(grams) + 1, np.int32), np.zeros(len(grams), np.uint64)
    for column, gram in enumerate(grams):
        for word in gram:
            keys[column] = keys[column] if word == PAD else _extend(keys[column], word)
        slots[_find(slots, keys, keys[column])] = column + 1
    return slots, keys


@jit
def _collect(ids: Array, order: int) -> tuple[Array, Array]:
    """The distinct n-grams, and in how many documents each occurs."""
    most = len(ids) * order + 1
    slots, keys = np.zeros(most + most // 4 + 1, np.int32), np.empty(most, np.uint64)
    grams, seen = np.empty((most, order), np.int32), np.empty((most, 2), np.int32)
    size = start = 0
    for stop in _ends(ids):
        for first in range(start - 1, stop if stop > start else 0):  # ids[-1] is an END too
            key = np.uint64(0)
            for last in range(first, min(first + order, stop + 1)):
                key = _extend(key, ids[last])
                if last < start:
                    continue
                slot = _find(slots, keys, key)
                if not slots[slot]:
                    for n in range(order):
                        grams[size, n] = ids[first + n] if first + n <= last else PAD
                    keys[size], seen[size, 0], seen[size, 1] = key, 0, -1
                    slots[slot] = size = size + 1
                column = slots[slot] - 1
                seen[column, 0] += seen[column, 1] != stop
                seen[column, 1] = stop
        start = stop + 1
    return grams[:size].copy(), seen[:size, 0].copy()


@jit
def _count(
    words: Array, types: Array, order: int, slots: Array, keys: Array,
    bag_offsets: Array, bag_rows: Array, features: int,
) -> tuple[Array, Array, Array]:  # fmt: skip
    ends, most = _ends(words), len(words) * order
    for kind in types:
        most += bag_offsets[kind + 1] - bag_offsets[kind] if kind != END else 0
    values, columns = np.empty(most, np.float32), np.empty(most + 1, np.int32)
    offsets, place = np.zeros(len(ends) + 1, np.int64), np.zeros(features, np.int32)
    size = start = 0
    for row, stop in enumerate(ends):
        found = size  # list every occurrence, then fold the repeats into the first
        for first in range(start - 1, stop if stop > start else 0):
            key = np.uint64(0)
            for last in range(first, min(first + order, stop + 1)):
                key = _extend(key, words[last])
                columns[found] = slots[_find(slots, keys, key)] - 1
                found += columns[found] >= 0
        for kind in types[start:stop]:
            for at in range(bag_offsets[kind], bag_offsets[kind + 1]):
                columns[found] = len(keys) + bag_rows[at]
                found += bag_rows[at] >= 0
        for at in range(size, found):
            column = columns[at]
            if place[column] > offsets[row]:
                values[place[column] - 1] += 1
            else:
                values[size], columns[size] = 1, column
                place[column] = size = size + 1
        offsets[row + 1], start = size, stop + 1
    return values[:size], columns[:size], offsets


@jit
def _weigh(
    values: Array, columns: Array, offsets: Array, idf: Array, split: int, are_counts: bool
) -> None:
    """(1 + log count) * idf, with a row's word part and character part each of a fixed length."""
    for row in range(len(offsets) - 1):
        words = characters = 1e-30
        for at in range(offsets[row], offsets[row + 1]):
            if are_counts and values[at] > 1:
                values[at] = 1 + np.log(values[at])
            values[at] *= idf[columns[at]]
            words += values[at] ** 2 * (columns[at] < split)
            characters += values[at] ** 2 * (columns[at] >= split)
        words, characters = words**-0.5, CHARACTER_LENGTH * characters**-0.5
        for at in range(offsets[row], offsets[row + 1]):
            values[at] *= words if columns[at] < split else characters
