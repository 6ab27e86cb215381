"""From text to arrays of token ids, quickly.

Text repeats itself, so a compiled loop finds the distinct pieces between white space, and the
tokenizer's pattern runs once for each of those.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, count
from typing import Any

import numpy as np

from w2v_torch.data.columns import whole_text
from w2v_torch.data.phrases import END, Phrases
from w2v_torch.data.ragged import Ragged
from w2v_torch.data.sources import Block, document_blocks
from w2v_torch.data.threads import map_ahead
from w2v_torch.data.tokenizer import MAX_TOKEN, Tokenizer
from w2v_torch.errors import W2VError
from w2v_torch.jit import jit

_SHORT = 2_000  # characters; so little text has few repeats to find
_MIX = np.uint64(0x9E3779B97F4A7C15)


@dataclass
class Tokens:
    """Documents as indices into `types`, each followed by `END`."""

    ids: np.ndarray
    types: list[str]
    overlong: int = 0

    def numbers(self, numbers: Iterable[int]) -> np.ndarray:
        """A number of the caller's for each type, as a table in which `END` finds itself."""
        return np.fromiter(chain(numbers, [END]), np.int32, len(self.types) + 1)

    def renumbered(self, numbers: Iterable[int]) -> np.ndarray:
        return self.numbers(numbers).take(self.ids)

    def documents(self) -> Ragged:
        ends = np.flatnonzero(self.ids == END)
        return Ragged(np.append(0, ends + 1), self.ids)

    def sample(self, share: float) -> "Tokens":
        """That share of the documents, always the same ones."""
        if share >= 1:
            return self
        documents = self.documents()
        size = len(documents.lengths)
        chosen = np.random.default_rng(0).choice(size, math.ceil(share * size), replace=False)
        return Tokens(documents.concatenate(np.sort(chosen)), self.types)

    def slabs(self, size: int) -> list[np.ndarray]:
        """The ids, in runs of whole documents with about `size` tokens."""
        if len(self.ids) <= size:
            return [self.ids]
        offsets = self.documents().offsets
        cuts = np.unique(offsets[offsets.searchsorted(np.arange(size, len(self.ids), size))])
        return np.split(self.ids, cuts[cuts < len(self.ids)])


def numbering() -> defaultdict[Any, int]:
    """A dict that gives each new key the next number."""
    return defaultdict(count().__next__)


def tokenize(documents: Iterable[Any], tokenizer: Tokenizer, threads: int = 1) -> Tokens:
    """Texts, or lists of tokens to be taken as they are."""
    split = partial(tokenize_block, tokenizer=tokenizer)
    parts = list(map_ahead(split, document_blocks(documents), threads))
    if len(parts) == 1:
        tokens = parts[0]
    else:
        index = numbering()
        ids = [part.renumbered(map(index.__getitem__, part.types)) for part in parts]
        overlong = sum(part.overlong for part in parts)
        tokens = Tokens(np.concatenate([np.empty(0, np.int32), *ids]), list(index), overlong)
    return join_phrases(tokens, tokenizer)


def join_phrases(tokens: Tokens, tokenizer: Tokenizer) -> Tokens:
    if not tokenizer.phrases:
        return tokens
    index = numbering()
    ids = tokens.renumbered(map(index.__getitem__, tokens.types))
    return Tokens(Phrases(tokenizer.phrases, index).join(ids), list(index), tokens.overlong)


def tokenize_block(block: Block, tokenizer: Tokenizer) -> Tokens:
    tokens = _split_text(block, tokenizer) if isinstance(block, str) else _number_lists(block)
    if max(map(len, tokens.types), default=0) <= MAX_TOKEN:
        return tokens
    fits = np.array([len(token) <= MAX_TOKEN for token in tokens.types] + [True])
    ids = tokens.renumbered(fits[:-1].cumsum() - 1)[fits[tokens.ids]]
    types = [token for token in tokens.types if len(token) <= MAX_TOKEN]
    return Tokens(ids, types, len(tokens.ids) - len(ids))


def _number_lists(lists: list[Sequence[str]]) -> Tokens:
    items, index = numbering(), numbering()
    try:
        ids = np.fromiter(map(items.__getitem__, chain.from_iterable(lists)), np.int32)
    except TypeError:
        raise W2VError("a list of tokens holds another list; give one list a document") from None
    ids = np.insert(ids, np.cumsum([len(tokens) for tokens in lists]), END)
    texts = list(map(whole_text, items))
    ids = Tokens(ids, texts).renumbered(index[text] if text else END - 1 for text in texts)
    return Tokens(ids[ids >= END], list(index))


def _split_text(text: str, tokenizer: Tokenizer) -> Tokens:
    if len(text) < _SHORT or tokenizer.kind == "items":  # an item may hold spaces
        return _number_tokens(tokenizer.split(text))
    data = np.frombuffer(text.encode("utf-8", "surrogatepass") + b" ", np.uint8)
    pieces, distinct = _distinct_pieces(data)
    found = _number_tokens(tokenizer.split(distinct.tobytes().decode("utf-8", "surrogatepass")))
    numbers = np.append(np.int32(END), found.ids)  # piece 0 is the line break
    is_kept = numbers != END
    is_kept[0] = True
    by_piece = Tokens(numbers, found.types).documents().keep(is_kept)
    return Tokens(by_piece.concatenate(pieces), found.types)


def _number_tokens(tokens: list[str]) -> Tokens:
    index = numbering()
    index["\n"] = END
    ids = np.fromiter(map(index.__getitem__, tokens), np.int32, len(tokens))
    return Tokens(ids, list(index)[1:])


@jit
def _distinct_pieces(data: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Number the runs between white space from 1, with 0 for a line break. List each one once."""
    most = 0
    for byte in data:
        most += byte <= 32
    bits = 1
    while 1 << bits < 2 * most:
        bits += 1
    table, hashes = np.zeros(1 << bits, np.int32), np.empty(most + 1, np.uint64)
    pieces, distinct = np.empty(2 * most, np.int32), np.empty(len(data), np.uint8)
    total = kinds = size = start = 0
    code = np.uint64(0)
    for at, byte in enumerate(data):
        if byte > 32:
            code = (code ^ (code >> np.uint64(32)) ^ np.uint64(byte)) * _MIX
            continue
        if at > start:
            slot = np.int64(code >> np.uint64(64 - bits))
            while table[slot] and hashes[table[slot]] != code:
                slot = (slot + 1) & (len(table) - 1)
            if not table[slot]:
                kinds += 1
                table[slot], hashes[kinds] = kinds, code
                for i in range(start, at):
                    distinct[size + i - start] = data[i]
                size += at - start + 1
                distinct[size - 1] = 10
            pieces[total] = table[slot]
            total += 1
        if byte == 10:
            pieces[total] = 0
            total += 1
        start, code = at + 1, np.uint64(0)
    return pieces[:total], distinct[:size]
