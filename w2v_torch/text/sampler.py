"""Draw training windows: which words survive subsampling, how far each reaches, and its noise.

Every backend reads the same `Windows`. The corpus is cut into short spans, which are shuffled.
A span brings a halo of its neighbours' words as context, so no window is cut at its edge.
"""

from typing import Any, NamedTuple

import numpy as np

from w2v_torch.jit import inline, jit
from w2v_torch.text.corpus import Corpus
from w2v_torch.text.ids import END

HELD_OUT = 2_000  # windows at most, and at most one in a thousand
# This many windows use each draw of noise while its rows are in the cache. They are far enough
# apart to have no context in common: sharing between neighbours costs two points on analogies.
NOISE_USES = 8


class Sampling(NamedTuple):
    window: int
    shrink_window: bool = False
    subsample: float = 0.0
    negatives: int = 0
    noise_exponent: float = 0.75
    noise_uses: int = NOISE_USES


class Windows(NamedTuple):
    """Position i's context is the `left[i]` positions before it and the `right[i]` after it."""

    targets: Any  # (positions, 1 + negatives): the word, then noise words
    left: Any
    right: Any


def default_subsample(corpus: Corpus, least: float = 1e-4) -> float:
    """Thin only words far commoner than the average one, and none in a toy corpus."""
    return 0.0 if corpus.size < 10_000 else max(least, 1 / int(np.count_nonzero(corpus.counts)))


def keep_chances(corpus: Corpus, subsample: float | None) -> np.ndarray:
    """word2vec's rule: sqrt(t / f) + t / f for a word whose share of the text is f."""
    ratio = (subsample or 1) * corpus.size / corpus.counts.clip(min=1)
    return np.asarray(np.minimum(np.sqrt(ratio) + ratio, 1), np.float32)


class Sampler:
    def __init__(self, corpus: Corpus, sampling: Sampling, hold_out: bool = True) -> None:
        self.ids, self.sampling = corpus.ids, sampling
        self.span = int(np.clip(len(corpus.ids) // 1024, 16, 512))
        self.halo = sampling.window * (2 if sampling.subsample else 1)
        self.spans = -(-len(corpus.ids) // self.span)
        every = max(-(-1000 // self.span), self.spans // HELD_OUT)
        self.held_every = every if hold_out else self.spans + 1

        self.keep = keep_chances(corpus, sampling.subsample)
        self.kept_share = corpus.counts * self.keep / (corpus.counts @ self.keep)
        self.noise_share = corpus.counts.clip(min=1) ** sampling.noise_exponent * (
            corpus.counts > 0
        )
        self.noise_share /= self.noise_share.sum()
        self.chance, self.alias = _alias_table(self.noise_share)

    def bounds(self, spans: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Where the spans' centres start and stop. Some leave their first word to `held_out`."""
        held = (spans + 1) % self.held_every == 0
        return spans * self.span + held, np.minimum((spans + 1) * self.span, len(self.ids))

    def draw(self, spans: np.ndarray, seed: int) -> Windows:
        return self._draw(*self.bounds(spans), seed)

    def held_out(self, part: int = 0, parts: int = 1) -> Windows:
        """Windows that training never sees. Their words still train, as context of others."""
        spans = np.arange(self.held_every - 1, self.spans, self.held_every)
        starts = spans[part::parts] * self.span
        return self._draw(starts, starts + 1, part)

    def _draw(self, starts: np.ndarray, stops: np.ndarray, seed: int) -> Windows:
        sampling, tables = self.sampling, (self.keep, self.chance, self.alias)
        shape = (
            self.halo,
            sampling.window,
            sampling.shrink_window,
            sampling.negatives,
            sampling.noise_uses,
        )
        return Windows(*_draw(self.ids, starts, stops, *tables, *shape, np.uint64(seed)))


@jit
def _alias_table(shares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Walker's method: pick any i, keep it with `chance[i]`, and otherwise take `alias[i]`."""
    chance, alias = shares * len(shares), np.arange(len(shares)).astype(np.int32)
    small = [i for i in range(len(shares)) if chance[i] < 1]
    large = [i for i in range(len(shares)) if chance[i] >= 1]
    while small and large:
        light, heavy = small.pop(), large[-1]
        alias[light] = heavy
        chance[heavy] -= 1 - chance[light]
        if chance[heavy] < 1:
            small.append(large.pop())
    return chance.astype(np.float32), alias


@inline
def _random(seed: int, counter: int) -> tuple[Any, Any]:
    """SplitMix64: 32 random bits, and an independent number in [0, 1)."""
    x = np.uint64(seed) + np.uint64(counter) * np.uint64(0x9E3779B97F4A7C15)
    x = (x ^ x >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ x >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    uniform = np.float32(np.int32(x & np.uint64(0xFFFFFF))) * np.float32(2**-24)
    return np.int64(x >> np.uint64(32)), uniform


@jit
def _draw(
    ids: np.ndarray, starts: np.ndarray, stops: np.ndarray,
    keep: np.ndarray, chance: np.ndarray, alias: np.ndarray,
    halo: int, window: int, shrink: bool, negatives: int, uses: int, seed: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:  # fmt: skip
    most = sum(stops - starts) + 2 * halo * len(starts) + 1
    words = np.empty(most, np.int32)
    left = np.empty(most, np.int32)
    right = np.empty(most, np.int32)
    size = 0
    for span in range(len(starts)):
        start, stop, line_start = starts[span], stops[span], size
        last = min(stop + halo, len(ids))
        for at in range(max(start - halo, 0), last + 1):
            word = ids[np.uint64(at)] if at < last else END
            if word != END:
                bits, uniform = _random(seed, at)
                reach = 1 + (bits * window >> 32) if shrink else window
                words[np.uint64(size)] = word
                right[np.uint64(size)] = reach if start <= at < stop else 0
                size += uniform < keep[np.uint64(word)]
                continue
            for i in range(np.uint64(line_start), np.uint64(size)):
                left[i] = min(right[i], np.int64(i) - line_start)
                right[i] = min(right[i], size - 1 - np.int64(i))
            line_start = size

    targets = np.empty((size, 1 + negatives), np.int32)
    gap, turn = 2 * window + 2, -1
    for i in range(size):
        targets[i, 0], turn = words[i], turn + 1 if turn + 1 < gap * uses else 0
        if turn >= gap:
            for k in range(1, 1 + negatives):
                targets[np.uint64(i), np.uint64(k)] = targets[np.uint64(i - gap), np.uint64(k)]
            continue
        for k in range(1, 1 + negatives):
            bits, uniform = _random(seed, -(i * negatives + k))
            pick = np.uint64(bits * len(alias) >> 32)
            other = alias[pick]
            targets[i, k] = other + (uniform < chance[pick]) * (np.int64(pick) - other)
    return targets, left[:size], right[:size]
