"""The compiled loops behind `NGrams`. A word n-gram is found by its 64-bit hash."""

from typing import NamedTuple

import numpy as np

from w2v_torch.jit import inline, jit
from w2v_torch.text.hashing import find_slot, mix
from w2v_torch.text.ids import END
from w2v_torch.text.subwords import find_places, hash_marked

PAD = END - 1  # fills the places after a short n-gram; END stands for a document's edge
CHARACTER_LENGTH = 0.7  # of that part of a TF-IDF row; the word part has length 1
_DAMPED = (1 + np.log(np.arange(64).clip(min=1))).astype(np.float32)  # of the usual counts
Array = np.ndarray


class Lookup(NamedTuple):
    """`NGrams`, as the loops take it."""

    order: int  # of the longest word n-gram
    slots: Array
    keys: Array
    min_n: int
    max_n: int
    buckets: int
    used: Array  # these three are the `directory` of the character n-grams
    used_starts: Array
    shift: int
    idf: Array  # empty unless the weighting is TF-IDF
    is_presence: bool
    longest: int


@jit
def _ends(ids: Array) -> Array:
    return np.array([at for at, word in enumerate(ids) if word == END])


@jit
def keys_of(grams: Array, codes: Array) -> Array:
    keys = np.zeros(len(grams), np.uint64)
    for column, gram in enumerate(grams):
        for word in gram:
            if word != PAD:
                keys[column] = mix(keys[column], codes[word])
    return keys


@jit
def index(keys: Array) -> Array:
    """The slots of a hash table from each key to its column."""
    slots = np.zeros(3 * len(keys) + 1, np.int32)
    for column, key in enumerate(keys):
        slots[find_slot(slots, keys, key)] = column + 1
    return slots


@jit
def collect(ids: Array, codes: Array, owners: Array, order: int) -> tuple[Array, ...]:
    """The distinct n-grams and their keys; how many documents have each; and if two owners do."""
    most = len(ids) * order + 1
    slots, keys = np.zeros(most + most // 4 + 1, np.int32), np.empty(most, np.uint64)
    grams = np.empty((most, order), np.int32)
    seen = np.empty((most, 3), np.int32)  # documents, the latest of them, and the only owner or -1
    size = start = 0
    for document, stop in enumerate(_ends(ids)):
        for first in range(start - 1, stop if stop > start else 0):  # ids[-1] is an END too
            key = np.uint64(0)
            for last in range(first, min(first + order, stop + 1)):
                key = mix(key, codes[ids[last]])
                if last < start:
                    continue
                slot = find_slot(slots, keys, key)
                if not slots[slot]:
                    for n in range(order):
                        grams[size, n] = ids[first + n] if first + n <= last else PAD
                    keys[size] = key
                    seen[size, 0], seen[size, 1], seen[size, 2] = 0, -1, owners[document]
                    slots[slot] = size = size + 1
                column = slots[slot] - 1
                seen[column, 0] += seen[column, 1] != document
                seen[column, 1] = document
                if seen[column, 2] != owners[document]:
                    seen[column, 2] = -1
        start = stop + 1
    return grams[:size].copy(), keys[:size].copy(), seen[:size, 0].copy(), seen[:size, 2] < 0


@jit
def character_columns(marked: Array, ends: Array, lookup: Lookup) -> tuple[Array, Array]:
    """For each `<word>`, its n-grams' places among the character features, or -1, as `Ragged`."""
    offsets, hashes = hash_marked(marked, ends, lookup.min_n, lookup.max_n, lookup.buckets)
    return offsets, find_places(hashes, lookup.used, lookup.used_starts, lookup.shift)


@jit
def make_rows(
    types: Array, codes: Array, bag_offsets: Array, bag_rows: Array, lookup: Lookup
) -> tuple[Array, Array, Array]:
    """The documents' rows, as CSR's values, columns and offsets."""
    values, columns, offsets = _count(types, codes, bag_offsets, bag_rows, lookup)
    if len(lookup.idf):
        weigh(values, columns, offsets, lookup.idf, len(lookup.keys), True)
    elif lookup.is_presence:
        values[:] = 1
    return values, columns, offsets


@jit
def _count(
    types: Array, codes: Array, bag_offsets: Array, bag_rows: Array, lookup: Lookup
) -> tuple[Array, Array, Array]:
    """How often each document has each feature.

    A token of type t has the code `codes[t]`, and the character n-grams of bag t. A document's
    repeats are merged whenever it has gathered `longest` features, which bounds the memory.
    """
    order, slots, keys, longest = lookup.order, lookup.slots, lookup.keys, lookup.longest
    features = len(keys) + len(lookup.used)
    ends, most, widest = _ends(types), len(types) * order, order
    for kind in types:
        size = bag_offsets[kind + 1] - bag_offsets[kind] if kind != END else 0
        most, widest = most + size, max(widest, size)
    most = min(most, len(ends) * features + longest + widest)
    values, columns = np.empty(most + 1, np.float32), np.empty(most + 1, np.int32)
    offsets, place = np.zeros(len(ends) + 1, np.int64), np.empty(features, np.uint32)
    start = 0
    for row, stop in enumerate(ends):
        begin = merged = found = offsets[row]
        for first in range(start - 1, stop if stop > start else 0):
            key = np.uint64(0)
            for last in range(first, min(first + order, stop + 1)):
                key = mix(key, codes[types[last]])
                columns[found] = slots[find_slot(slots, keys, key)] - 1
                found += columns[found] >= 0
            if found - merged >= longest:
                merged = found = _merge_repeats(columns, values, place, begin, merged, found)
        for kind in types[start:stop]:
            for at in range(np.uint64(bag_offsets[kind]), np.uint64(bag_offsets[kind + 1])):
                columns[np.uint64(found)] = len(keys) + bag_rows[at]
                found += bag_rows[at] >= 0
            if found - merged >= longest:
                merged = found = _merge_repeats(columns, values, place, begin, merged, found)
        offsets[row + 1] = _merge_repeats(columns, values, place, begin, merged, found)
        start = stop + 1
    return values[: offsets[-1]], columns[: offsets[-1]], offsets


@inline
def _merge_repeats(
    all_columns: Array, all_counts: Array, place: Array, begin: int, merged: int, end: int
) -> int:
    """Move a row's distinct columns to its front, count them, and return where they end.

    Those before `merged` are counted already. `place` needs no clearing. No step branches, since
    a repeat cannot be predicted.
    """
    columns, counts = all_columns[begin:end], all_counts[begin:end]
    all_counts[merged:end] = 0
    for at in range(len(columns) - 1, -1, -1):  # so that each column's first place is what stays
        place[np.uint32(columns[at])] = at
    for column in all_columns[merged:end]:
        counts[place[np.uint32(column)]] += 1
    size = 0
    for at in range(len(columns)):
        is_first = counts[at] > 0
        columns[np.uint64(size)], counts[np.uint64(size)] = columns[at], counts[at]
        size += is_first
    return begin + size


def inverse_frequency(frequency: Array, documents: int, is_smoothed: bool = True) -> Array:
    """Smoothed as in scikit-learn, or else near zero for a word that is in every document."""
    if is_smoothed:
        return np.asarray(np.log((1 + documents) / (1 + frequency)) + 1, np.float32)
    return np.asarray(np.log((1 + documents) / frequency), np.float32)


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
