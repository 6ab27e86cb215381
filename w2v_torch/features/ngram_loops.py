"""The compiled loops behind `NGrams`. A word n-gram is found by its 64-bit hash."""

from typing import Any

import numpy as np

from w2v_torch.jit import inline, jit
from w2v_torch.text.phrases import END

PAD = END - 1  # fills the places after a short n-gram; END stands for a document's edge
CHARACTER_LENGTH = 0.7  # of that part of a TF-IDF row; the word part has length 1
_DAMPED = (1 + np.log(np.arange(64).clip(min=1))).astype(np.float32)  # of the usual counts
Array = np.ndarray


@jit
def _ends(ids: Array) -> Array:
    return np.array([at for at, word in enumerate(ids) if word == END])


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
def index(grams: Array) -> tuple[Array, Array]:
    """A hash table from each n-gram to its column: the slots, and each column's key."""
    slots, keys = np.zeros(3 * len(grams) + 1, np.int32), np.zeros(len(grams), np.uint64)
    for column, gram in enumerate(grams):
        for word in gram:
            keys[column] = keys[column] if word == PAD else _extend(keys[column], word)
        slots[_find(slots, keys, keys[column])] = column + 1
    return slots, keys


@jit
def collect(ids: Array, order: int) -> tuple[Array, Array]:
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
def count(
    types: Array, words: Array, order: int, slots: Array, keys: Array,
    bag_offsets: Array, bag_rows: Array, features: int,
) -> tuple[Array, Array, Array]:  # fmt: skip
    """How often each document has each feature, as CSR's values, columns and offsets.

    A token of type t is `words[t]` in the n-grams, and has the character n-grams of bag t.
    """
    ends, most = _ends(types), len(types) * order
    for kind in types:
        most += bag_offsets[kind + 1] - bag_offsets[kind] if kind != END else 0
    values, columns = np.empty(most + 1, np.float32), np.empty(most + 1, np.int32)
    offsets, place = np.zeros(len(ends) + 1, np.int64), np.empty(features, np.uint32)
    start = 0
    for row, stop in enumerate(ends):
        found = offsets[row]
        for first in range(start - 1, stop if stop > start else 0):
            key = np.uint64(0)
            for last in range(first, min(first + order, stop + 1)):
                key = _extend(key, words[types[last]])
                columns[found] = slots[_find(slots, keys, key)] - 1
                found += columns[found] >= 0
        for kind in types[start:stop]:
            for at in range(np.uint64(bag_offsets[kind]), np.uint64(bag_offsets[kind + 1])):
                columns[np.uint64(found)] = len(keys) + bag_rows[at]
                found += bag_rows[at] >= 0
        here = slice(offsets[row], found)
        offsets[row + 1] = offsets[row] + _merge_repeats(columns[here], values[here], place)
        start = stop + 1
    return values[: offsets[-1]], columns[: offsets[-1]], offsets


@inline
def _merge_repeats(columns: Array, counts: Array, place: Array) -> int:
    """Move the distinct columns to the front, count them, and return how many there are.

    `place` needs no clearing. No step branches, since a repeat cannot be predicted.
    """
    for at in range(len(columns) - 1, -1, -1):  # so that each column's first place is what stays
        place[np.uint32(columns[at])], counts[at] = at, 0
    for column in columns:
        counts[place[np.uint32(column)]] += 1
    size = 0
    for at in range(len(columns)):
        is_first = counts[at] > 0
        columns[np.uint64(size)], counts[np.uint64(size)] = columns[at], counts[at]
        size += is_first
    return size


@jit
def weigh(
    values: Array, columns: Array, offsets: Array, idf: Array, split: int, are_counts: bool
) -> None:
    """(1 + log count) * idf, with a row's word part and character part each of a fixed length."""
    for row in range(len(offsets) - 1):
        entries = range(np.uint64(offsets[row]), np.uint64(offsets[row + 1]))
        for at in entries:
            value = values[at]
            if are_counts:
                is_usual = value < len(_DAMPED)
                value = _DAMPED[np.uint32(value)] if is_usual else np.float32(1) + np.log(value)
            values[at] = value * idf[np.uint32(columns[at])]
        words = characters = 1e-30
        for at in entries:
            words += values[at] ** 2 * (columns[at] < split)
            characters += values[at] ** 2 * (columns[at] >= split)
        words, characters = 1 / np.sqrt(words), CHARACTER_LENGTH / np.sqrt(characters)
        for at in entries:
            values[at] *= words if columns[at] < split else characters


@jit
def multiply(weight: Array, values: Array, columns: Array, offsets: Array) -> tuple[Array, Array]:
    """The CSR rows times `weight`, and their lengths. SciPy takes 50 microseconds to begin."""
    products = np.zeros((len(offsets) - 1, weight.shape[1]), weight.dtype)
    for row, total in enumerate(products):
        for at in range(np.uint64(offsets[row]), np.uint64(offsets[row + 1])):
            value, column = values[at], np.uint32(columns[at])
            for x in range(len(total)):
                total[x] += value * weight[column, x]
    return products, offsets[1:] - offsets[:-1]
