"""Baskets as data: those that a run holds out, and those that a model is scored on."""

import logging
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from w2v_torch.config import DataSettings, Settings
from w2v_torch.evaluation.baskets import validate_baskets
from w2v_torch.inference.vectors import Vectors
from w2v_torch.text.corpus import Corpus, encode_corpus
from w2v_torch.text.ids import END
from w2v_torch.text.tokenizer import Tokenizer

log = logging.getLogger(__name__)

HELD_SHARE, FEWEST_HELD, MOST_HELD = 0.1, 30, 1_000


@dataclass
class BasketCorpus(Corpus):
    held_out: list[list[str]]  # with their rare items too, which a model must miss


def read_baskets(
    source: Any, data: DataSettings, tokenizer: Tokenizer, threads: int = 1
) -> tuple[list[list[str]], Corpus]:
    """Each basket's items, however rare, and the corpus that they came from."""
    whole = encode_corpus(source, replace(data, min_count=1), threads, tokenizer=tokenizer)
    items = np.array(whole.words, object)[whole.ids].tolist()
    ends = np.flatnonzero(whole.ids == END).tolist()
    return [items[last + 1 : end] for last, end in zip([-1, *ends], ends, strict=False)], whole


def encode_baskets(
    source: Any, settings: Settings, tokenizer: Tokenizer, known: list[str]
) -> BasketCorpus:
    """Neither the vocabulary nor its counts know the baskets that are held out."""
    baskets, whole = read_baskets(source, settings.data, tokenizer, settings.threads)
    usable = [at for at, basket in enumerate(baskets) if len(set(basket)) > 1]
    size = min(int(HELD_SHARE * len(usable)), MOST_HELD)
    rng = np.random.default_rng(settings.seed)
    held = rng.choice(usable, size, replace=False).tolist() if size >= FEWEST_HELD else []
    if held:
        log.info(f"{size:,} baskets are held out for the hit rate; data.baskets=false keeps all")
    else:
        log.info(f"under {FEWEST_HELD / HELD_SHARE:.0f} baskets, none are held out for a hit rate")
    held_set = set(held)
    others = [basket for at, basket in enumerate(baskets) if at not in held_set]
    data = DataSettings(min_count=settings.data.min_count, tokenizer="items")
    corpus = encode_corpus(others, data, settings.threads, tokenizer=tokenizer, known=known)
    corpus.tally.rows, corpus.tally.tokens = whole.tally.rows, whole.tally.tokens
    corpus.tally.rows_dropped += whole.tally.rows_dropped
    corpus.tally.tokens_dropped += whole.tally.tokens_dropped
    return BasketCorpus(**vars(corpus), held_out=[baskets[at] for at in held])


def held_out_scores(vectors: Vectors, corpus: Corpus, is_finished: bool) -> dict[str, Any]:
    """None for other data. A checkpoint on the way is scored on few baskets, to save time."""
    if not isinstance(corpus, BasketCorpus) or not corpus.held_out:
        return {}
    baskets = corpus.held_out if is_finished else corpus.held_out[: 2 * FEWEST_HELD]
    return validate_baskets(vectors, baskets)
