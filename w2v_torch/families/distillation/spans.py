"""The spans of text that the teacher reads: an even sample of a corpus of any size."""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from w2v_torch.config import DataSettings
from w2v_torch.inference.token_ids import TokenIds, as_texts, take
from w2v_torch.reading.files import BLOCK
from w2v_torch.reading.sources import Wanted, documents_in, read_batches
from w2v_torch.text.ragged import Ragged
from w2v_torch.threads import blocks_of

SHORTEST, LONGEST = 4, 28  # tokens in a span that is cut from a longer row
WHOLE = 32  # a row of up to this many tokens is one span


class Texts(NamedTuple):
    rows: list[str]
    is_unfinished: bool = False  # whether the last row goes on in the next batch


class Sample(NamedTuple):
    spans: Ragged  # of token ids, in random order
    counts: np.ndarray  # of each token, in the whole corpus
    rows: int
    empty_rows: int  # with no token that the teacher knows


def cut(rows: Ragged, rng: np.random.Generator) -> Ragged:
    """The same tokens, with the long rows in spans of random lengths, and no empty row."""
    tokens = len(rows.values)
    cuts = rng.integers(SHORTEST, LONGEST + 1, tokens // SHORTEST).cumsum()
    cuts = cuts[cuts < tokens]
    row = rows.offsets.searchsorted(cuts, "right") - 1
    to_edge = np.minimum(cuts - rows.offsets[row], rows.offsets[row + 1] - cuts)
    cuts = cuts[(rows.lengths[row] > WHOLE) & (to_edge >= SHORTEST)]
    return Ragged(np.union1d(rows.offsets, cuts), rows.values)


def distinct(spans: Ragged) -> Ragged:
    """Without repeats, which would cost the teacher time and flatter the held-out loss."""
    firsts: dict[bytes, int] = {}
    for at, (start, stop) in enumerate(pairwise(spans.offsets.tolist())):
        firsts.setdefault(spans.values[start:stop].tobytes(), at)
    return take(spans, np.fromiter(firsts.values(), np.int64))


class Reservoir:
    """Each span draws a number, and those with the lowest stay, up to `room` tokens."""

    def __init__(self, room: int) -> None:
        self.room, self.limit = room, 1.0
        self.spans = Ragged.from_lengths(np.empty(0, int), np.empty(0))
        self.draws = np.empty(0)

    def add(self, spans: Ragged, rng: np.random.Generator) -> None:
        draws = rng.random(len(spans.lengths))
        hopeful = np.flatnonzero(draws < self.limit)
        self.spans = self.spans.extended(take(spans, hopeful))
        self.draws = np.append(self.draws, draws[hopeful])
        if len(self.spans.values) > 2 * self.room:
            self.shrink()

    def shrink(self) -> None:
        order = self.draws.argsort()
        kept = self.spans.lengths[order].cumsum().searchsorted(self.room, "right")
        if kept < len(order):
            self.limit = self.draws[order[kept]]
        self.spans, self.draws = take(self.spans, order[:kept]), self.draws[order[:kept]]


def sample_spans(
    batches: Iterable[Texts], token_ids: TokenIds, most_tokens: int, seed: int
) -> Sample:
    rng, reservoir = np.random.default_rng(seed), Reservoir(most_tokens)
    counts, read, empty = np.zeros(token_ids.size, np.int64), 0, 0
    for texts, is_unfinished in batches:
        rows = token_ids(texts)
        counts += np.bincount(rows.values, minlength=len(counts))
        reservoir.add(cut(rows, rng), rng)
        finished = rows.lengths[: len(texts) - is_unfinished]
        read, empty = read + len(finished), empty + int(np.count_nonzero(finished == 0))
    reservoir.shrink()
    return Sample(reservoir.spans, counts, read, empty)


def read_texts(source: Any, data: DataSettings) -> Iterator[Texts]:
    """A very long line comes in parts, so that a corpus of one line needs no more memory."""
    rest = ""
    for batch in read_batches(source, data, Wanted(corpus=True)):
        if not batch.prose:
            texts = as_texts(documents_in(batch, data.text, data, of_words=True))
            yield from (Texts(texts[rows]) for rows in blocks_of(texts, BLOCK))
            continue
        *lines, rest = (rest + batch.prose).split("\n")
        yield Texts(lines)
        if len(rest) > BLOCK:
            last_space = rest.rstrip().rfind(" ")
            end = last_space if last_space > 0 else len(rest) - 1
            yield Texts([rest[:end]], is_unfinished=True)
            rest = rest[end:]
