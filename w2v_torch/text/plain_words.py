"""A compiled shortcut for the plain parts of a text: runs of letters, and signs that stand alone.

The pattern in `spelling.py` stays the definition of a word. A piece between white space in which
anything depends on its neighbours, as in `don't`, `3.14` or `C++`, is odd, and is left to it.
"""

from functools import cache
from typing import Any

import numpy as np

from w2v_torch.jit import inline, jit
from w2v_torch.text import spelling
from w2v_torch.text.hashing import find_slot
from w2v_torch.text.ids import END
from w2v_torch.text.splitting import MAX_TOKEN, Splitter
from w2v_torch.text.subwords import word_code

GAP, ALONE, ODD, MARK, LETTER, DIGIT = range(6)
_SPACE, _LINE_FEED, _COMMA, _STOP, _OPEN, _CLOSE = b" \n,.<>"
_CHARACTERS = 0xD800  # that the table has; any later one is odd


@cache
def character_kinds(punctuation: bool) -> np.ndarray:
    """The part that each character plays in the pattern, by its code point."""
    classes = [
        (spelling.PUNCTUATION, ALONE if punctuation else GAP),
        (spelling.LETTER, LETTER),
        (r"\d", DIGIT),
        (spelling.UNSPACED_LETTER, ALONE),
        (spelling.DEPENDS_ON_NEIGHBOURS, ODD),
        (r"\p{M}", MARK),
    ]
    every = np.arange(_CHARACTERS, dtype="<u4").tobytes().decode("utf-32-le")
    kinds = np.full(_CHARACTERS, GAP, np.uint8)
    for characters, kind in classes:
        for run in spelling.compiled(f"{characters}+").finditer(every):
            kinds[run.start() : run.end()] = kind
    return kinds


def split_odd(pieces: np.ndarray, splitter: Splitter) -> bytes:
    """For each line of `pieces`, a line of its tokens, each followed by a space."""
    tokens = splitter.find(pieces.tobytes().decode("utf-8", "surrogatepass"))
    if len(pieces) > MAX_TOKEN:
        tokens = [token for token in tokens if len(token) <= MAX_TOKEN]
    return " ".join(tokens).encode()


@inline
def _character(data: bytes, at: int, kinds: np.ndarray) -> tuple[Any, int]:
    """The kind of the UTF-8 character at `data[at]`, and where it ends."""
    first = np.int64(data[at])
    if first < 0x80:
        return kinds[first], at + 1
    if first < 0xE0:
        return kinds[(first & 0x1F) << 6 | data[at + 1] & 0x3F], at + 2
    point = (first & 0x1F) << 12 | (data[at + 1] & 0x3F) << 6 | data[at + 2] & 0x3F
    return kinds[point] if point < len(kinds) else np.uint8(ODD), at + 3


@inline
def _is_letter(kind: Any) -> bool:
    return kind in (LETTER, DIGIT)


@inline
def _is_in_word(kind: Any) -> bool:
    return bool(_is_letter(kind) or kind == MARK)


@inline
def _is_odd(data: bytes, at: int, end: int, kinds: np.ndarray, kind: Any, before: Any) -> bool:
    """Of the character `data[at:end]`, which follows one of the kind `before`."""
    if before == DIGIT and data[at] in (_COMMA, _STOP):
        return bool(_character(data, end, kinds)[0] == DIGIT)
    return bool(kind == ODD or (kind == MARK and not _is_in_word(before)))


@inline
def _space_piece(data: bytes, at: int, kinds: np.ndarray, out: np.ndarray, size: int) -> Any:
    """Copy the piece at `data[at]` to `out[size:]`, with spaces between its tokens.

    Return where it ends in each; or -1 for both, if it is odd.
    """
    start, before = at, np.uint8(GAP)
    while data[at] > _SPACE:
        kind, end = _character(data, at, kinds)
        if not _is_letter(kind) and _is_odd(data, at, end, kinds, kind, before):
            return -1, -1
        if not (_is_in_word(kind) and _is_in_word(before)):
            out[size] = _SPACE
            size += 1
        if kind != GAP:
            for x in range(at, end):
                out[size] = data[x]
                size += 1
        at, before = end, kind
    return (at, size) if at - start <= MAX_TOKEN else (-1, -1)


@jit
def space_tokens(
    data: bytes, odd_tokens: bytes, kinds: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Whole lines with white space between their tokens; and their odd pieces, one on each line.

    `odd_tokens` is what `split_odd` makes of those. While it is empty, they are left out.
    """
    out, odd = np.empty(2 * len(data) + len(odd_tokens), np.uint8), np.empty(len(data), np.uint8)
    at = size = odd_size = taken = np.int64(0)
    while at < len(data):
        if data[at] <= _SPACE:
            out[size] = _LINE_FEED
            size += data[at] == _LINE_FEED
            at += 1
            continue
        end, new_size = _space_piece(data, at, kinds, out, size)
        if end >= 0:
            at, size = end, new_size
            continue
        while data[at] > _SPACE:
            odd[odd_size] = data[at]
            at, odd_size = at + 1, odd_size + 1
        odd[odd_size], out[size] = _LINE_FEED, _SPACE
        odd_size, size = odd_size + 1, size + 1
        while taken < len(odd_tokens) and odd_tokens[taken] != _LINE_FEED:
            out[size] = odd_tokens[taken]
            size, taken = size + 1, taken + 1
        taken += 1
    return out[:size], odd[:odd_size]


@jit
def number_tokens(spaced: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """As `Tokens.ids`; each type's `word_codes`; the types as `<type>`, and where those end."""
    most = 1
    for byte in spaced:
        most += byte <= _SPACE
    ids, slots = np.empty(2 * most, np.int32), np.zeros(2 * most, np.int32)
    codes, ends = np.empty(most, np.uint64), np.empty(most, np.int64)
    marked = np.empty(len(spaced) + 2 * most, np.int8)
    tokens = types = size = start = 0
    for at, byte in enumerate(spaced):
        if byte > _SPACE:
            continue
        if at > start:
            codes[types] = word_code(spaced, start, at)
            slot = find_slot(slots, codes, codes[types])
            if not slots[slot]:
                marked[size] = _OPEN
                for x in range(at - start):
                    marked[size + 1 + x] = spaced[start + x]
                size += at - start + 2
                marked[size - 1], ends[types] = _CLOSE, size
                types += 1
                slots[slot] = types
            ids[tokens] = slots[slot] - 1
            tokens += 1
        ids[tokens] = END
        tokens += byte == _LINE_FEED
        start = at + 1
    codes[types] = 1  # of a document's edge
    return ids[:tokens], codes[: types + 1], marked[:size], ends[:types]
