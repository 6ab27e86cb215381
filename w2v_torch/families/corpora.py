"""Read the corpus of a run, and say what was understood."""

import logging
from dataclasses import replace
from typing import Any

from w2v_torch.config import Settings
from w2v_torch.config.settings import Inputs
from w2v_torch.errors import W2VError
from w2v_torch.families.baskets import encode_baskets
from w2v_torch.reading import datasets, files
from w2v_torch.reading.sources import TABLE_SUFFIXES, is_path
from w2v_torch.text.corpus import Corpus, encode_corpus
from w2v_torch.text.sampler import default_subsample
from w2v_torch.text.tokenizer import Tokenizer

log = logging.getLogger(__name__)


def read_corpus(
    settings: Settings, inputs: Inputs, known: Any = None, unknown: str | None = None
) -> Corpus:
    """The words of the `known` vectors keep their ids, and so their spelling too."""
    if any(part is not None for part in (inputs.labels, inputs.weights, inputs.validation)):
        raise W2VError(
            f"model={settings.model.name} takes no labels, weights or validation rows; "
            "try 'softmax_regression'"
        )
    data, source = settings.data, inputs.data
    if source is None:
        source = data.path or datasets.corpus_source(str(data.name))
    tokenizer = Tokenizer.from_settings(data)
    if known is not None and "data" in known.settings:
        tokenizer = replace(tokenizer, phrases=known.tokenizer.phrases, rules=known.tokenizer.rules)
    words = [] if known is None else known.words
    corpus: Corpus
    if _holds_out_baskets(settings, inputs) and not tokenizer.phrases:
        corpus = encode_baskets(source, settings, tokenizer, words)
    else:
        corpus = encode_corpus(
            source, data, settings.threads, tokenizer=tokenizer, known=words, unknown=unknown
        )
    is_prose = is_path(source) and files.suffix(files.find_files(source)[0]) not in TABLE_SUFFIXES
    corpus.tally.report("blank, or with only rare words", aloud=not is_prose)  # or blank lines warn
    log.info(f"the vocabulary has {len(corpus.words):,} words")
    if "window" in settings.model.takes:
        corpus.require_pairs()
    return corpus


def _holds_out_baskets(settings: Settings, inputs: Inputs) -> bool:
    """A resumed run does as it began, and one of format version 1 held none out."""
    data = settings.data
    if not data.has_baskets or data.phrases or not settings.model.recommends:
        return False
    return inputs.earlier is None or bool(inputs.earlier.validation)


def with_subsample(settings: Settings, corpus: Corpus) -> Settings:
    if settings.model.subsample is None:
        return settings.where("model", subsample=default_subsample(corpus))
    return settings
