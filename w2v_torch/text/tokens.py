"""From text to arrays of token ids, quickly.

Text repeats itself, so a compiled loop finds the distinct pieces between white space, and the
tokenizer's pattern runs once for each of those.
"""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, count, islice
from typing import Any

import numpy as np

from w2v_torch.errors import W2VError
from w2v_torch.reading.cells import Document, whole_text
from w2v_torch.text.blocks import Block, document_blocks
from w2v_torch.text.ids import DROPPED, END
from w2v_torch.text.phrases import Phrases
from w2v_torch.text.pieces import Pieces, find_pieces
from w2v_torch.text.ragged import Ragged
from w2v_torch.text.splitting import MAX_TOKEN, Splitter
from w2v_torch.text.subwords import word_codes
from w2v_torch.threads import map_ahead

_SHORT = 2_000  # characters; so little text has few repeats to find
_MEMORY = 32  # blocks' worth of distinct pieces that are remembered
_MOST_PIECES = (1 << 21) - 1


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

    def of_documents(self, chosen: np.ndarray) -> Tokens:
        return Tokens(self.documents().concatenate(chosen), self.types)

    def text_keys(self) -> np.ndarray:
        """The same for texts with the same tokens, whatever their order and their punctuation."""
        codes = word_codes(self.types)
        codes[[len(t) == 1 and unicodedata.category(t)[0] == "P" for t in self.types] + [True]] = 0
        return np.add.reduceat(codes[self.ids], self.documents().offsets[:-1])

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


def tokenize(documents: Iterable[Document], tokenizer: Splitter, threads: int = 1) -> Tokens:
    """Texts, or lists of tokens to be taken as they are."""
    blocks = document_blocks(documents, tokenizer.separators)
    first = list(islice(blocks, 2))
    if len(first) == 1 and not _has_pieces(first[0], tokenizer):
        tokens = _split_directly(first[0], tokenizer)
        if _all_fit(tokens):
            return join_phrases(tokens, tokenizer)
    reader = BlockReader(tokenizer)
    ids = np.concatenate([np.empty(0, np.int32), *reader.read(chain(first, blocks), threads)])
    return join_phrases(Tokens(ids, list(reader.index), reader.overlong), tokenizer)


class BlockReader:
    """Turns the blocks of one text into ids, which `index` gives out as new tokens appear."""

    def __init__(self, tokenizer: Splitter) -> None:
        self.tokenizer, self.index, self.overlong = tokenizer, numbering(), 0
        self._forget(room=0)

    def _forget(self, room: int) -> None:
        self.seen = Pieces(room)
        self.piece_tokens = Ragged(np.arange(2), np.array([END], np.int32))  # of the line break

    def read(self, blocks: Iterable[Block], threads: int) -> Iterator[np.ndarray]:
        for found in map_ahead(self._scan, blocks, threads):
            ids = self._adopt(found) if isinstance(found, Tokens) else self._expand(*found)
            overlong = np.count_nonzero(ids == DROPPED)
            self.overlong += int(overlong)
            yield ids[ids != DROPPED] if overlong else ids

    def _scan(self, block: Any) -> Tokens | tuple[np.ndarray, np.ndarray]:
        if _has_pieces(block, self.tokenizer):
            return find_pieces(block)
        return _split_directly(block, self.tokenizer)

    def _adopt(self, tokens: Tokens) -> np.ndarray:
        if _all_fit(tokens):
            return tokens.renumbered(map(self.index.__getitem__, tokens.types))
        numbers = [self.index[t] if len(t) <= MAX_TOKEN else DROPPED for t in tokens.types]
        return tokens.renumbered(numbers)

    def _expand(self, pieces: np.ndarray, distinct: np.ndarray) -> np.ndarray:
        """From a block's own numbers for its pieces to the ids of their tokens."""
        count = int(pieces.max(initial=0))
        if self.seen.size + count > self.seen.room:
            self._forget(room=max(count, min(_MEMORY * count, _MOST_PIECES)))
        numbers, new = self.seen.number(distinct)
        text = new.tobytes().decode("utf-8", "surrogatepass")
        ids = self._adopt(_split_directly(text, self.tokenizer))
        self.piece_tokens = self.piece_tokens.extended(Tokens(ids, []).documents().keep(ids != END))
        return self.piece_tokens.concatenate(np.append(np.int32(0), numbers[::2]).take(pieces))


def join_phrases(tokens: Tokens, tokenizer: Splitter) -> Tokens:
    if not tokenizer.phrases:
        return tokens
    index = numbering()
    ids = tokens.renumbered(map(index.__getitem__, tokens.types))
    return Tokens(Phrases(tokenizer.phrases, index).join(ids), list(index), tokens.overlong)


def _all_fit(tokens: Tokens) -> bool:
    return max(map(len, tokens.types), default=0) <= MAX_TOKEN


def _has_pieces(block: Block, tokenizer: Splitter) -> bool:
    """Whether it pays to look for repeats. An item may hold spaces, so it is no piece."""
    return isinstance(block, str) and len(block) > _SHORT and tokenizer.kind != "items"


def _split_directly(block: Block, tokenizer: Splitter) -> Tokens:
    if not isinstance(block, str):
        return _number_lists(block)
    tokens, index = tokenizer.split(block), numbering()
    index["\n"] = END
    ids = np.fromiter(map(index.__getitem__, tokens), np.int32, len(tokens))
    return Tokens(ids, list(index)[1:])


def _number_lists(lists: list[Sequence[str]]) -> Tokens:
    items, index = numbering(), numbering()
    try:
        ids = np.fromiter(map(items.__getitem__, chain.from_iterable(lists)), np.int32)
    except TypeError:
        raise W2VError("a list of tokens holds another list; give one list a document") from None
    ids = np.insert(ids, np.cumsum([len(tokens) for tokens in lists]), END)
    texts = list(map(whole_text, items))
    ids = Tokens(ids, texts).renumbered(index[text] if text else DROPPED for text in texts)
    return Tokens(ids[ids != DROPPED], list(index))
