"""Character n-grams, hashed as fastText hashes them, so that its files and ours agree."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Any

import numpy as np

from w2v_torch.jit import inline, jit
from w2v_torch.text.hashing import MIX, mix
from w2v_torch.text.ragged import Ragged

END_OF_LINE = "</s>"  # fastText's own token, which has no n-grams
_FNV_START = 2166136261
# Half of an emoji, as JSON can hold. The other surrogates stand for bytes of another tool's file.
_HALF_PAIR = re.compile("[\ud800-\udc7f\udd00-\udfff]")


def character_ngrams(word: str, min_n: int, max_n: int) -> list[str]:
    """The n-grams of `<word>`, in the order of `hash_ngrams`."""
    marked = f"<{word}>"
    spans = [(at, at + n) for at in range(len(marked)) for n in range(min_n, max_n + 1)]
    lone_marks = [(0, 1), (len(marked) - 1, len(marked))]
    return [marked[a:b] for a, b in spans if b <= len(marked) and (a, b) not in lone_marks]


def hash_ngrams(words: Sequence[str], min_n: int, max_n: int, buckets: int) -> Ragged:
    """Each word's n-grams as bucket numbers."""
    if not max_n:
        return Ragged(np.zeros(len(words) + 1, np.int64), np.empty(0, np.int32))
    marked = ["" if word == END_OF_LINE else f"<{word}>" for word in words]
    return Ragged(*hash_marked(*_as_bytes(marked), min_n, max_n, buckets))


def word_codes(words: Sequence[str]) -> np.ndarray:
    """A 64-bit hash of each word, and last, where `END` finds it, one for a document's edge."""
    return np.asarray(_codes(*_as_bytes(words)))


def as_utf8(text: str) -> bytes:
    try:
        return text.encode()
    except UnicodeEncodeError:
        return _HALF_PAIR.sub("?", text).encode("utf-8", "surrogateescape")


def _as_bytes(texts: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """The texts' bytes, signed as fastText reads them, and where each text ends."""
    try:
        encoded = list(map(str.encode, texts))
    except UnicodeEncodeError:
        encoded = list(map(as_utf8, texts))
    ends = np.fromiter(accumulate(map(len, encoded)), np.int64, len(encoded))
    return np.frombuffer(b"".join(encoded), np.int8), ends


@inline
def _fnv(code: int, byte: int) -> int:
    """One step of 32-bit FNV-1a, which starts at `_FNV_START`."""
    return (code ^ byte) * 16777619 & 0xFFFFFFFF


@inline
def fasttext_hash(data: Any, start: int, end: int) -> Any:
    """Of the word `data[start:end]`, as a signed 32-bit number."""
    code = _FNV_START
    for at in range(start, end):
        code = _fnv(code, np.int8(data[at]))
    return np.int32(code)


@inline
def word_code(data: Any, start: int, end: int) -> Any:
    """What `word_codes` gives the word `data[start:end]`."""
    code = MIX
    for at in range(start, end):
        code = mix(code, np.uint8(data[at]))
    return mix(code, 0)


@inline
def add_ngrams(
    word: np.ndarray, min_n: int, max_n: int, buckets: int, hashes: np.ndarray, size: int
) -> int:
    """Write the buckets of `<word>`, in signed bytes, from `hashes[size]`. Return the new size."""
    end = len(word)
    for first in range(end):
        if word[first] & 0xC0 == 0x80:  # inside a character
            continue
        code, n = _FNV_START, 0
        for at in range(first, end):
            code = _fnv(code, word[at])
            if at + 1 < end and word[at + 1] & 0xC0 == 0x80:
                continue
            n += 1
            if n > max_n:
                break
            if n >= min_n and not (n == 1 and (first == 0 or at + 1 == end)):
                hashes[size] = np.uint32(code) % np.uint32(buckets)
                size += 1
    return size


@jit
def _codes(data: np.ndarray, ends: np.ndarray) -> np.ndarray:
    codes, start = np.ones(len(ends) + 1, np.uint64), 0
    for word, end in enumerate(ends):
        codes[word], start = word_code(data, start, end), end
    return codes


@jit
def hash_marked(
    data: np.ndarray, ends: np.ndarray, min_n: int, max_n: int, buckets: int
) -> tuple[np.ndarray, np.ndarray]:
    offsets = np.zeros(len(ends) + 1, np.int64)
    hashes = np.empty(len(data) * max(max_n - min_n + 1, 0), np.int32)
    start = size = 0
    if not max_n:
        return offsets, hashes
    for word, end in enumerate(ends):
        size = add_ngrams(data[start:end], min_n, max_n, buckets, hashes, size)
        offsets[word + 1], start = size, end
    return offsets, hashes[:size]


@jit
def find_places(hashes: np.ndarray, used: np.ndarray, starts: np.ndarray, shift: int) -> np.ndarray:
    """Replace each hash with its place in `used`, or -1. `starts` says where to begin looking."""
    for i, bucket in enumerate(hashes):
        at = starts[np.uint64(bucket >> shift)]
        while used[np.uint64(at)] < bucket:
            at += 1
        hashes[i] = at if used[np.uint64(at)] == bucket else -1
    return hashes


@dataclass(frozen=True)
class Subwords:
    """Only the buckets that some word uses have a row. Any other stands for a zero vector."""

    min_n: int
    max_n: int
    buckets: int
    used: np.ndarray  # sorted; row i belongs to bucket used[i]

    @classmethod
    def of(cls, words: Sequence[str], min_n: int, max_n: int, buckets: int) -> Subwords:
        hashes = np.sort(hash_ngrams(words, min_n, max_n, buckets).values)
        return cls(min_n, max_n, buckets, hashes[np.diff(hashes, prepend=-1) > 0])

    @cached_property
    def directory(self) -> tuple[np.ndarray, np.ndarray, int]:
        """Hashes are spread evenly, so their high bits lead almost straight to their place."""
        shift = max((self.buckets // (2 * len(self.used) + 1)).bit_length() - 1, 0)
        sizes = np.bincount((self.used >> shift) + 1, minlength=(self.buckets >> shift) + 2)
        return np.append(self.used, np.int32(self.buckets)), sizes.cumsum(dtype=np.int32), shift

    def rows(self, words: Sequence[str]) -> Ragged:
        """The row of each word's n-grams, or -1."""
        hashes = hash_ngrams(words, self.min_n, self.max_n, self.buckets)
        if not self.max_n or len(self.used) == self.buckets:
            return hashes
        return Ragged(hashes.offsets, find_places(hashes.values, *self.directory))

    def bags(self, vocabulary: Sequence[str]) -> Ragged:
        """Each word's own row, then its n-grams' rows, in a table that has the words first."""
        rows, own = self.rows(vocabulary), np.arange(len(vocabulary))
        values = np.insert(rows.values + len(vocabulary), rows.offsets[:-1], own)
        return Ragged.from_lengths(rows.lengths + 1, values)
