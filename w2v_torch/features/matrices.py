"""The lectures' count matrices, as SciPy sparse arrays."""

from typing import Any

import numpy as np
import scipy  # which imports `sparse` on first use, so that other models do not wait for it

from w2v_torch.jit import jit
from w2v_torch.text.corpus import Corpus
from w2v_torch.text.ids import END
from w2v_torch.text.sampler import Sampler, Sampling
from w2v_torch.threads import map_ahead

_SLAB = 1 << 23  # tokens counted at a time


def ppmi(counts: Any, smoothing: float = 1.0, shift: float = 1.0) -> Any:
    """max(0, log P(w, c) / (P(w) P(c)) - log shift), where P(c) ∝ count(c) ** smoothing."""
    counts = scipy.sparse.csr_array(counts, dtype=np.float32)
    words, contexts = counts.sum(axis=1, dtype=float), counts.sum(axis=0, dtype=float)
    smoothed = np.where(contexts > 0, contexts.clip(min=1e-30) ** smoothing, 0)
    with np.errstate(divide="ignore"):
        values = np.log(counts.data)
        values -= np.log(words * shift).astype(np.float32).repeat(np.diff(counts.indptr))
        values -= np.log(smoothed / smoothed.sum()).astype(np.float32)[counts.indices]
    values.clip(min=0, out=values)
    parts = (values, counts.indices.copy(), counts.indptr.copy())
    positive = scipy.sparse.csr_array(parts, counts.shape)
    positive.eliminate_zeros()
    return positive


def count_documents(ids: np.ndarray, words: int) -> Any:
    """(lines, words), from ids with `END` after each line."""
    is_word = ids != END
    ends = np.flatnonzero(~is_word)
    index_type = np.int32 if len(ids) < 2**31 else np.int64
    offsets = np.append(0, ends - np.arange(len(ends))).astype(index_type)
    ones = np.ones(offsets[-1], np.float32)
    counts = scipy.sparse.csr_array((ones, ids[is_word], offsets), (len(ends), words))
    by_word = counts.tocsc()  # which sorts in linear time
    by_word.sum_duplicates()
    return by_word.tocsr()


def mean_repeats(corpus: Corpus) -> np.ndarray:
    """How often each word occurs in a line that has it at all; 1 for a word that never does."""
    lines = _count_lines(corpus.ids, len(corpus.words))
    return np.asarray(corpus.counts.clip(min=1) / lines.clip(min=1))


@jit
def _count_lines(ids: np.ndarray, words: int) -> np.ndarray:
    lines, last_seen, line = np.zeros(words, np.int64), np.zeros(words, np.int64), 1
    for word in ids:
        if word == END:
            line += 1
        elif last_seen[word] != line:
            last_seen[word] = line
            lines[word] += 1
    return lines


def count_contexts(corpus: Corpus, sampling: Sampling, seed: int, threads: int) -> Any:
    """(words, contexts), from the windows that the neural models would train on."""
    return count_windows(Sampler(corpus, sampling, hold_out=False), seed, threads)


def count_windows(sampler: Sampler, seed: int, threads: int) -> Any:
    """(words, contexts), from one epoch of a sampler, without the windows that it holds out."""
    size = len(sampler.keep)

    def count(spans: np.ndarray) -> Any:
        targets, left, right = sampler.draw(spans, seed)
        parts = _count_contexts(targets[:, 0].copy(), left, right, size)
        return scipy.sparse.csr_array(parts, (size, size))

    slabs = max(-(-len(sampler.ids) * sampler.sampling.window // (5 * _SLAB)), 1)
    return sum(map_ahead(count, np.array_split(np.arange(sampler.spans), slabs), threads))


@jit
def _count_contexts(
    words: np.ndarray, left: np.ndarray, right: np.ndarray, size: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Deal each word's contexts into its row, then fold the repeats within a row."""
    sizes = np.zeros(size + 1, np.int32)
    for i, word in enumerate(words):
        sizes[word + 1] += left[i] + right[i]
    ends = sizes.cumsum()
    columns = np.empty(ends[-1], np.int32)
    for i, word in enumerate(words):
        for j in range(i - left[i], i + right[i] + 1):
            if j != i:
                columns[ends[word]] = words[j]
                ends[word] += 1
    values, offsets = np.empty(len(columns), np.float32), np.zeros(size + 1, np.int32)
    place, kept, start = np.zeros(size, np.int32), 0, 0
    for word in range(size):
        for column in columns[start : ends[word]]:
            if place[column] > offsets[word]:
                values[place[column] - 1] += 1
            else:
                values[kept], columns[kept] = 1, column
                place[column] = kept = kept + 1
        offsets[word + 1], start = kept, ends[word]
    return values[:kept].copy(), columns[:kept].copy(), offsets
