"""From a text's bytes to the input rows that fastText averages for it."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
lazy from scipy.sparse import csr_array

from w2v_torch.jit import inline, jit, kernel
from w2v_torch.reading.cells import Document
from w2v_torch.reading.examples import Texts
from w2v_torch.reading.text_files import LABEL_PREFIX
from w2v_torch.storage.fasttext import FastTextFile
from w2v_torch.text.hashing import MIX, find_slot, mix
from w2v_torch.text.subwords import (
    END_OF_LINE,
    add_ngrams,
    as_utf8,
    character_ngrams,
    fasttext_hash,
    word_code,
    word_codes,
)

_SPACES = tuple(b" \t\n\v\f\r\0")  # only these part fastText's tokens
_TOKEN = re.compile(b"[^%s]+" % bytes(_SPACES))
_LINE_END = f" {END_OF_LINE}\n".encode()
_END = np.frombuffer(END_OF_LINE.encode(), np.uint8)
_LABEL = np.frombuffer(LABEL_PREFIX.encode(), np.uint8)
_LINE_FEED, _OPEN, _CLOSE = b"\n<>"
_WORD_NGRAM_FACTOR = np.uint64(116049371)


class Lexicon(NamedTuple):
    """One hash table, in which a word's or a kept bucket's place in `keys` is its row."""

    slots: np.ndarray
    keys: np.ndarray
    words: int
    buckets: int
    is_pruned: bool
    min_n: int
    max_n: int
    word_ngrams: int


@dataclass
class Bags:
    """The features of a fastText classifier: each text as the rows that it averages."""

    file: FastTextFile
    paired = False

    @property
    def size(self) -> int:
        return int(self.file.inputs.shape[0])

    @cached_property
    def lexicon(self) -> Lexicon:
        file, given = self.file, self.file.arguments
        keys = word_codes(file.as_hashed(file.words))[:-1]
        kept = np.empty(0, np.int32) if file.kept_buckets is None else file.kept_buckets
        lengths = (given.min_n, given.max_n, given.word_ngrams) if given.buckets else (0, 0, 0)
        is_pruned = file.kept_buckets is not None
        slots, keys = _hash_table(keys, kept)
        return Lexicon(slots, keys, len(file.words), given.buckets, is_pruned, *lengths)

    def line(self, text: Document) -> bytes:
        """The text as the compiled loops read it: one line, whose last token is `</s>`."""
        if not isinstance(text, str):
            text = " ".join(text)
        encoding = self.file.encoding
        data = as_utf8(text) if encoding == "utf-8" else text.encode(encoding, "replace")
        return data.replace(b"\n", b" ") + _LINE_END

    def __call__(self, texts: Texts, threads: int = 1) -> Any:
        bags = [_rows_of(self.line(text), self.lexicon).copy() for text in texts.first]
        sizes = np.array([len(bag) for bag in bags], int)
        lines, rows = np.arange(len(bags)).repeat(sizes), np.concatenate([sizes[:0], *bags])
        shares = (1 / sizes[lines]).astype(np.float32)
        return csr_array((shares, (lines, rows)), (len(bags), self.size))

    def names_in(self, texts: Texts) -> Callable[[int], str]:
        """For one text. A bucket is named for an n-gram of the text that falls in it."""
        line, lexicon = self.line(texts.first[0]), self.lexicon
        if self.file.encoding != "utf-8" or not _is_utf8(line):  # its n-grams are not of letters
            return self.name
        # As if nothing were pruned, so that the rows past the words' match the n-grams one to one.
        rows = _rows_of(line, lexicon._replace(is_pruned=False))
        buckets = rows[rows >= lexicon.words] - lexicon.words
        ngrams = dict(zip(buckets.tolist(), self._ngrams(line), strict=True))
        return lambda row: self.name(row) if row < lexicon.words else ngrams[self._bucket(row)]

    def _ngrams(self, line: bytes) -> list[str]:
        """In the order in which `read_line` hashes them."""
        lexicon, ngrams = self.lexicon, []
        tokens = [token.decode() for token in _TOKEN.findall(line)]
        words = [token for token in tokens if not token.startswith(LABEL_PREFIX)]
        for word in words:
            if word != END_OF_LINE:
                spellings = character_ngrams(word, max(lexicon.min_n, 1), lexicon.max_n)
                ngrams += [f"[{spelling}]" for spelling in spellings]
        for first in range(len(words)):
            for last in range(first + 1, min(first + lexicon.word_ngrams, len(words))):
                ngrams.append(" ".join(words[first : last + 1]))
        return ngrams

    def name(self, row: int) -> str:
        words = self.file.words
        return words[row] if row < len(words) else f"bucket {self._bucket(row)}"

    def _bucket(self, row: int) -> int:
        place, kept = row - len(self.file.words), self.file.kept_buckets
        return place if kept is None else int(kept[place])


def _is_utf8(data: bytes) -> bool:
    return data.decode(errors="ignore").encode() == data


@jit
def _hash_table(word_keys: np.ndarray, buckets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    words = len(word_keys)
    keys = np.empty(words + len(buckets), np.uint64)
    slots = np.zeros(4 * len(keys), np.int32)  # sparse, since most n-grams of a pruned model miss
    for row in range(len(keys)):
        keys[row] = word_keys[row] if row < words else mix(MIX, buckets[row - words])
        slots[find_slot(slots, keys, keys[row])] = row + 1
    return slots, keys


@inline
def _find(lexicon: Lexicon, key: Any) -> int:
    """The key's row, or -1."""
    return int(lexicon.slots[find_slot(lexicon.slots, lexicon.keys, key)] - 1)


@inline
def _is_space(byte: int) -> bool:
    return byte <= 32 and byte in _SPACES


@inline
def _starts_with(data: bytes, start: int, prefix: np.ndarray) -> bool:
    """It cannot run past the data, whose last byte is in no prefix."""
    matched = 0
    while matched < len(prefix) and data[start + matched] == prefix[matched]:
        matched += 1
    return matched == len(prefix)


@inline
def _buckets_to_rows(lexicon: Lexicon, rows: np.ndarray, first: int, end: int) -> int:
    """Replace the buckets in `rows[first:end]`, less any that were pruned. Return the new end."""
    if not lexicon.is_pruned:
        for at in range(first, end):
            rows[at] += lexicon.words
        return end
    size = first
    for at in range(first, end):
        rows[size] = _find(lexicon, mix(MIX, rows[at]))
        size += rows[size] >= 0
    return size


@jit
def make_room(longest: int, lexicon: Lexicon) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For the rows, the tokens' hashes and one marked word of a line of `longest` bytes."""
    tokens = longest // 2 + 1
    ngrams = (longest + 2 * tokens) * max(lexicon.max_n - lexicon.min_n + 1, 0)
    rows = np.empty(tokens * max(lexicon.word_ngrams, 1) + ngrams, np.int32)
    return rows, np.empty(tokens, np.int32), np.empty(longest + 2, np.int8)


@kernel
def read_line(data: bytes, at: int, lexicon: Lexicon, room: Any) -> tuple[int, int]:
    """Put the rows of the line at `data[at]` in `room[0]`. Return how many, and where it ends."""
    rows, hashes, marked = room
    size = tokens = 0
    while data[at] != _LINE_FEED:
        if _is_space(data[at]):
            at += 1
            continue
        start = at
        while not _is_space(data[at]):
            at += 1
        length = at - start
        if _starts_with(data, start, _LABEL):
            continue

        row = _find(lexicon, word_code(data, start, at))
        if row >= 0:
            rows[size] = row
            size += 1
        if lexicon.max_n and not (length == len(_END) and _starts_with(data, start, _END)):
            marked[0], marked[length + 1] = _OPEN, _CLOSE
            for x in range(length):
                marked[x + 1] = data[start + x]
            word = marked[: length + 2]
            end = add_ngrams(word, lexicon.min_n, lexicon.max_n, lexicon.buckets, rows, size)
            size = _buckets_to_rows(lexicon, rows, size, end)
        if lexicon.word_ngrams > 1:
            hashes[tokens] = fasttext_hash(data, start, at)
            tokens += 1

    end = size
    for first in range(tokens):
        key = np.uint64(np.int64(hashes[first]))  # sign-extended, as fastText has it
        for last in range(first + 1, min(first + lexicon.word_ngrams, tokens)):
            key = key * _WORD_NGRAM_FACTOR + np.uint64(np.int64(hashes[last]))
            rows[end] = key % np.uint64(lexicon.buckets)
            end += 1
    return _buckets_to_rows(lexicon, rows, size, end), at + 1


@jit
def _rows_of(line: bytes, lexicon: Lexicon) -> np.ndarray:
    room = make_room(len(line), lexicon)
    size, _ = read_line(line, np.int64(0), lexicon, room)
    return room[0][:size]
