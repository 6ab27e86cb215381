"""Which n-grams of the training texts become features, and which of those keep their names."""

import logging
import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from w2v_torch.features import ngram_loops as loops
from w2v_torch.features.ngram_loops import PAD
from w2v_torch.features.ngrams import CHARACTER_BUCKETS, NGrams
from w2v_torch.text.ids import END
from w2v_torch.text.subwords import Subwords, word_codes
from w2v_torch.text.tokens import Tokens

log = logging.getLogger(__name__)

VOCABULARY_SAMPLE = 16_000_000  # n-grams from which the features are chosen
Array = np.ndarray


@dataclass(frozen=True)
class Selection:
    order: int  # of the longest word n-gram
    characters: tuple[int, int]  # the shortest and the longest character n-gram
    weighting: str
    min_count: int  # documents
    most: int
    splits_ties: bool = False  # where a rare feature is cheap, the limit is filled
    is_sorted: bool = True  # a run of format version 1 has its columns in order of appearance


def select_ngrams(tokens: Tokens, owners: Array, selection: Selection) -> NGrams:
    """Keep those in the most documents. `owners` is the same for copies of a row.

    What a single row says may be private, so an n-gram of one owner is kept only as its hash.
    """
    tokens, owners = _sample(tokens, owners, selection)
    codes = word_codes(tokens.types)
    grams, keys, frequency, is_shared = loops.collect(tokens.ids, codes, owners, selection.order)
    subwords = Subwords.of(tokens.types, *selection.characters, CHARACTER_BUCKETS)
    if len(subwords.used):
        rows = NGrams(keys[:0], [], grams[:0, :0], subwords).rows(tokens)
        frequency = np.append(frequency, np.bincount(rows.indices, minlength=rows.shape[1]))
    hashes = np.append((keys >> np.uint64(33)).astype(np.int64), subwords.used)
    keep = _commonest(frequency, hashes, selection)
    chosen, chosen_characters = np.flatnonzero(keep[: len(keys)]), keep[len(keys) :]
    if selection.is_sorted:  # the common ones first, where they share the cache
        rarity = (255 - frequency[chosen].clip(max=255)).astype(np.uint64)
        chosen = chosen[np.argsort(rarity << np.uint64(56) | keys[chosen] >> np.uint64(8))]
    frequency = np.append(frequency[chosen], frequency[len(keys) :][chosen_characters])

    grams = np.where(is_shared[chosen, None], grams[chosen], np.int32(PAD))
    named = grams
    if not selection.order:  # character n-grams take their names from words
        words, _, counts, is_shared = loops.collect(tokens.ids, codes, owners, 1)
        named = words[is_shared & (counts >= selection.min_count) & chosen_characters.any()]
    words, numbers = used_words(named, tokens.types)
    subwords = replace(subwords, used=subwords.used[chosen_characters])
    ngrams = NGrams(keys[chosen], words, numbers[grams], subwords, selection.weighting)
    if selection.weighting == "tfidf":
        ngrams.idf = loops.inverse_frequency(frequency, len(owners))
    return ngrams


def shared_phrases(phrases: tuple[tuple[str, str], ...], tokens: Tokens) -> tuple[Any, ...]:
    """Those that two different texts have. The tokenizer stores its phrases readably."""
    owners = np.unique(tokens.text_keys(), return_inverse=True)[1].astype(np.int32)
    grams, _, _, is_shared = loops.collect(tokens.ids, word_codes(tokens.types), owners, 2)
    pairs = grams[is_shared & (grams >= 0).all(axis=1)].tolist()
    return tuple(sorted({(tokens.types[a], tokens.types[b]) for a, b in pairs} & set(phrases)))


def _sample(tokens: Tokens, owners: Array, selection: Selection) -> tuple[Tokens, Array]:
    per_token = selection.order + (4 if selection.characters[1] else 0)
    share = VOCABULARY_SAMPLE / max(len(tokens.ids) * per_token, 1)
    if share >= 1:
        return tokens, owners
    size = math.ceil(share * len(owners))
    log.info(f"the features are chosen from a sample of {size:,} texts; all the rows train")
    chosen = np.sort(np.random.default_rng(0).choice(len(owners), size, replace=False))
    return tokens.of_documents(chosen), owners[chosen]


def _commonest(frequency: Array, hashes: Array, selection: Selection) -> Array:
    keep, most = frequency >= selection.min_count, selection.most
    if (wanted := int(keep.sum())) <= most:
        return keep
    # Ties go by their hashes or not at all, so that the order of the rows cannot matter.
    ranks = frequency.astype(np.int64) << 32 | (hashes if selection.splits_ties else 0)
    keep = ranks > np.partition(ranks, -most - 1)[-most - 1]
    log.warning(
        f"kept the commonest {keep.sum():,} of {wanted:,} features: model.max_features and the "
        f"number of labels allow {most:,}"
    )
    return np.asarray(keep)


def used_words(grams: Array, types: list[str]) -> tuple[list[str], Array]:
    """The words of the n-grams in the order of their spelling, and each type's new number."""
    used = np.flatnonzero(np.bincount(grams[grams >= 0], minlength=len(types)))
    spelled = sorted(used.tolist(), key=types.__getitem__)
    numbers = np.append(np.zeros(len(types), np.int32), np.array([PAD, END], np.int32))
    numbers[spelled] = np.arange(len(spelled))
    return [types[at] for at in spelled], numbers
