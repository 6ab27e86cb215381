"""A corpus, encoded once to word ids in a temporary file, so that memory does not grow with it."""

import os
import re
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import IO

import numpy as np
from zlib_ng.zlib_ng import crc32

from w2v_torch.config import DataSettings
from w2v_torch.errors import W2VError
from w2v_torch.reading.sources import Source, is_path
from w2v_torch.text.blocks import corpus_blocks
from w2v_torch.text.ids import DROPPED, END
from w2v_torch.text.phrases import Phrases, find_phrases
from w2v_torch.text.tally import Tally
from w2v_torch.text.tokenizer import Tokenizer
from w2v_torch.text.tokens import BlockReader

_SLAB = 1 << 21  # ids handled at a time


@dataclass
class Corpus:
    words: list[str]  # the commonest first, after any that came from an earlier model
    counts: np.ndarray
    ids: np.ndarray  # int32, with END after each line
    tokenizer: Tokenizer
    tally: Tally
    fingerprint: int

    @property
    def size(self) -> int:
        return int(self.counts.sum())

    def require_pairs(self) -> None:
        if len(self.ids) == 2 * self.size:  # an END after every word
            raise W2VError(
                f"no line has two words that were kept (one is {self.words[0][:40]!r}), so no word "
                "has a context; put each sentence or basket on one line, or set data.group_column="
            )


def default_min_count(tokens: int) -> int:
    return 1 if tokens < 10_000 else 3 if tokens < 500_000 else 5


def encode_corpus(
    source: Source,
    data: DataSettings,
    threads: int = 1,
    *,
    tokenizer: Tokenizer | None = None,
    known: Sequence[str] = (),
    unknown: str | None = None,
) -> Corpus:
    """`known` words keep their ids however rare. Other rare ones become `unknown`, or vanish."""
    tokenizer = tokenizer or Tokenizer.from_settings(data)
    tally, reader = Tally(), BlockReader(tokenizer)
    index = reader.index
    for word in known:
        index[word]
    with tempfile.TemporaryFile(buffering=0) as file:
        blocks = corpus_blocks(source, data, tokenizer.separators)
        counts, tally.rows = _write(file, reader.read(blocks, threads), index)
        tally.tokens, tally.tokens_dropped = int(counts.sum()) + reader.overlong, reader.overlong
        if not counts.any():
            raise W2VError(f"{source if is_path(source) else 'the corpus'} holds no words")
        _check_separators(next(_slabs(file))[:20_000], index, tokenizer)
        min_count = data.min_count or default_min_count(tally.tokens)

        if data.phrases and not tokenizer.phrases:
            phrases = find_phrases(_slabs(file), list(index), counts, min_count)
            tokenizer = replace(tokenizer, phrases=phrases)
        if tokenizer.phrases:
            counts, _ = _write(file, _joined(file, Phrases(tokenizer.phrases, index)), index)

        types = list(index)
        new = np.flatnonzero(counts[len(known) :] >= min_count) + len(known)
        kept = np.append(np.arange(len(known)), commonest_first(new, counts, types))
        if not counts[kept].any():
            raise W2VError(
                f"every word occurs under {min_count} times; set data.min_count={counts.max()} "
                "or lower, or give more text"
            )
        words, rare = [types[at] for at in kept], int(counts.sum() - counts[kept].sum())
        if unknown is not None and unknown not in words:
            words.append(unknown)
        tally.tokens_dropped += rare if unknown is None else 0
        final = np.full(len(types) + 1, words.index(unknown) if unknown else DROPPED, np.int32)
        final[kept], final[END] = np.arange(len(kept)), END
        counts, lines = _write(file, _without_gaps(final.take(s) for s in _slabs(file)), words)
        tally.rows_dropped = tally.rows - lines
        ids = np.asarray(np.memmap(file, np.int32, "r"))
    spelling = crc32("\n".join(words).encode("utf-8", "surrogatepass"))
    return Corpus(words, counts, ids, tokenizer, tally, crc32(ids.data, spelling))


def commonest_first(chosen: np.ndarray, counts: np.ndarray, types: list[str]) -> np.ndarray:
    """Ties are in the order of their spelling, so that the vocabulary does not retell the text."""
    spelled = np.array(sorted(chosen.tolist(), key=types.__getitem__), int)
    return spelled[np.argsort(-counts[spelled], kind="stable")]


def _check_separators(ids: np.ndarray, types: Iterable[str], tokenizer: Tokenizer) -> None:
    """Refuse lists of items that the tokenizer has not taken apart, or not cleanly."""
    words, is_word = list(islice(types, int(ids.max()) + 1)), ids != END
    followed = ids[:-1][is_word[:-1] & is_word[1:]]  # by another token in the same line
    if not len(followed):
        mark, fix = (" ", "whitespace") if tokenizer.kind == "items" else ("[,;|]", "items")
        suspects, enough = ids[is_word], 1 / 3
    elif tokenizer.kind == "whitespace":
        mark, fix, suspects, enough = ".[,;]$", "items", followed, 0.9
    else:
        return
    marked = list(filter(re.compile(mark).search, map(words.__getitem__, suspects.tolist())))
    if len(marked) > enough * len(suspects):
        example = marked[0][:40]
        raise W2VError(
            f"many tokens look like {example!r}; for lists of items, set data.tokenizer={fix}, "
            "and for one item of an order in each row, data.group_column="
        )


def _write(
    file: IO[bytes], slabs: Iterable[np.ndarray], types: Sequence[str] | dict[str, int]
) -> tuple[np.ndarray, int]:
    """Replace the file's ids, never ahead of a reader of it. Return word counts and lines."""
    counts, size = np.zeros(1, np.int64), 0
    for ids in slabs:
        found = np.bincount(ids + 1, minlength=len(types) + 1)
        found[: len(counts)] += counts
        file.seek(size)
        _write_all(file, ids.view(np.uint8).data)
        counts, size = found, size + ids.nbytes
    file.truncate(size)
    return counts[1:], int(counts[0])


def _write_all(file: IO[bytes], data: memoryview) -> None:
    try:
        while data:
            data = data[file.write(data) :]
    except OSError as error:
        raise W2VError(
            f"cannot write the encoded corpus in {tempfile.gettempdir()}: {error.strerror}; "
            "set TMPDIR to a folder with room for 4 bytes a token"
        ) from None


def _slabs(file: IO[bytes]) -> Iterator[np.ndarray]:
    for at in range(0, file.seek(0, os.SEEK_END), 4 * _SLAB):
        file.seek(at)
        yield np.frombuffer(file.read(4 * _SLAB), np.int32)


def _joined(file: IO[bytes], phrases: Phrases) -> Iterator[np.ndarray]:
    held = np.empty(0, np.int32)  # a slab's last word may pair with the next one's first
    for slab in _slabs(file):
        ids = phrases.join(np.append(held, slab))
        yield ids[:-1]
        held = ids[-1:]
    yield held


def _without_gaps(slabs: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    """Leave out the dropped words, and the lines that are then empty."""
    previous = END
    for ids in slabs:
        ids = ids[ids != DROPPED]
        ends = np.flatnonzero(ids == END)
        empty = ends[np.where(ends > 0, ids[ends - 1], previous) == END]
        previous = ids[-1] if len(ids) else previous
        yield np.delete(ids, empty) if len(empty) else ids
