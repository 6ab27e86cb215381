"""From labelled texts to the arrays that every classifier trains on."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from w2v_torch.config import DataSettings, Settings
from w2v_torch.config.settings import IN_MEMORY, Inputs
from w2v_torch.errors import W2VError
from w2v_torch.families.classifiers.data import LabelledData
from w2v_torch.families.classifiers.layout import may_be_sparse
from w2v_torch.families.given_vectors import given_vectors
from w2v_torch.features.encoder import Encoder
from w2v_torch.features.featurizer import Embedder, Featurizer
from w2v_torch.features.selection import Selection, select_ngrams, shared_phrases
from w2v_torch.features.splits import hold_out, number_groups, row_keys
from w2v_torch.features.targets import label_ids, require_known_labels, shares_of
from w2v_torch.inference.classifier import Classifier
from w2v_torch.inference.token_vectors import TokenVectors
from w2v_torch.inference.vectors import Vectors
from w2v_torch.reading.examples import (
    PAIR_COLUMN,
    Examples,
    demo_examples,
    read_examples,
    with_pairs,
)
from w2v_torch.reading.label_sets import choose_labels, find_label
from w2v_torch.text.ids import END
from w2v_torch.text.phrases import find_phrases
from w2v_torch.text.ragged import Ragged
from w2v_torch.text.tally import Tally
from w2v_torch.text.tokenizer import Tokenizer
from w2v_torch.text.tokens import Tokens, join_phrases, tokenize

log = logging.getLogger(__name__)

DEFAULT_RELEVANCE = 0.35
MAX_WEIGHTS = 1 << 26  # features times labels
CHARACTERS_UP_TO = 2_000_000  # tokens; on more, character n-grams cost much and add little
MAX_HELD_SCORES = 1 << 23  # validation rows times labels
SHOWN_LABELS = 8


def read_labelled(
    settings: Settings, inputs: Inputs, device: torch.device
) -> tuple[LabelledData, Settings]:
    """The data, and the settings with the defaults that follow from its form."""
    data, earlier = settings.data, inputs.earlier
    is_version_1 = earlier is not None and earlier.featurizer.tokenizer.rules == 1
    read = training_examples(settings, inputs)
    examples, dropped = read.complete("the data", read.are_tags and not is_version_1)
    names = list(map(str, earlier.labels)) if earlier else _label_names(examples, data)
    ids, names = label_ids(examples.labels, names, data.merge_labels)
    _show_labels(names, ids)
    settings = _with_relevance(settings, paired=examples.texts.second is not None)
    tokens, tokenizer = _tokenize(examples, settings, earlier)
    size = int(np.count_nonzero(tokens.ids != END)) + tokens.overlong
    rows_read = len(read.labels)
    Tally(rows_read, rows_read - len(examples.labels), size, tokens.overlong).report(dropped)

    shares, keys = shares_of(ids, len(names)), row_keys(tokens, len(examples.labels))
    groups = number_groups(keys, examples.groups)
    if is_version_1:  # it goes on with the split that it began with
        groups = np.unique(examples.groups or range(len(keys)), return_inverse=True)[1]
    is_given = data.validation_path is not None
    most_held = len(groups) if is_version_1 else MAX_HELD_SCORES // len(names)
    held = hold_out(groups, settings.seed, most_held) & (not is_given)
    owners = np.tile(groups.astype(np.int32), len(examples.texts.documents) // len(groups))
    selection = _selection(settings, tokens, len(names), read.are_tags, is_version_1)
    power = settings.model.relevance or 0
    featurizer, rows = Featurizer.fit(
        examples.texts, tokens, tokenizer, select_ngrams(tokens, owners, selection),
        _embedders(settings, inputs, device),
        relevance_power=power, shares=shares, held=held, threads=settings.threads,
    )  # fmt: skip
    if not rows.nnz:
        raise W2VError("no feature is left; check data.min_count and the model's n-gram keys")
    log.info(f"{rows.shape[1]:,} features")

    if is_given:
        validation = _read_validation(settings, inputs, featurizer, names, keys, read.are_tags)
    else:
        validation = featurizer.as_if_new(rows, held), shares[np.flatnonzero(held)].toarray()
    row_weights = np.array(examples.weights or np.ones(len(groups)), np.float32)
    return LabelledData(
        [examples.values.get(name, name) for name in names], featurizer, rows, ids, shares,
        read.are_tags, _class_weights(settings, names, row_weights @ shares), row_weights,
        groups, held, validation, is_given, power, settings.seed,
    ), settings  # fmt: skip


def training_examples(settings: Settings, inputs: Inputs, keep: Sequence[str] = ()) -> Examples:
    data = settings.data
    if inputs.data is None and not data.path:
        return demo_examples(data.name or "sotu")
    source, data = with_pairs(data.path if inputs.data is None else inputs.data, data)
    return read_examples(source, inputs.labels, data, weights=inputs.weights, keep=keep)


def _label_names(examples: Examples, data: DataSettings) -> list[str]:
    names = choose_labels(examples.labels, data)
    if all(name in examples.values for name in names):
        names.sort(key=examples.values.__getitem__)
    return names


def _show_labels(names: list[str], ids: Ragged) -> None:
    counts = np.bincount(ids.values, minlength=len(names))
    commonest = np.argsort(-counts, kind="stable")[:SHOWN_LABELS]
    shown = ", ".join(f"{names[at][:40]!r} ({counts[at]:,})" for at in commonest)
    rest = ", ..." if len(names) > SHOWN_LABELS else ""
    several = f"; {ids.lengths.mean():.1f} a row" if ids.lengths.max() > 1 else ""
    log.info(f"{len(names):,} labels: {shown}{rest}{several}")
    if untagged := np.count_nonzero(ids.lengths == 0):
        log.info(f"{untagged:,} rows have no label, and teach that none applies")


def _selection(
    settings: Settings, tokens: Tokens, labels: int, are_tags: bool, is_version_1: bool
) -> Selection:
    model, max_n = settings.model, settings.model.max_n
    if max_n is None:
        max_n = max(5, model.min_n)
        if len(tokens.ids) > CHARACTERS_UP_TO:
            log.info("there is enough text to do without character n-grams; see model.max_n")
            max_n = 0
    is_sparse = may_be_sparse(settings, labels, are_tags) and not is_version_1
    most = model.max_features if is_sparse else min(model.max_features, MAX_WEIGHTS // labels)
    return Selection(
        model.word_ngrams, (model.min_n, max_n), model.weighting, settings.data.min_count or 1,
        most, splits_ties=is_sparse, is_sorted=not is_version_1,
    )  # fmt: skip


def _read_validation(
    settings: Settings,
    inputs: Inputs,
    featurizer: Featurizer,
    names: list[str],
    trained: np.ndarray,
    are_tags: bool,
) -> tuple[Any, np.ndarray]:
    """The given validation rows, except those whose texts have one of the `trained` keys."""
    data = replace(settings.data, group_column=None, weight_column=None)
    if featurizer.paired:
        data = replace(data, pair_column=data.pair_column or PAIR_COLUMN)
    path, source, labels = data.validation_path, data.validation_path, None
    if path == IN_MEMORY:
        if inputs.validation is None:
            raise W2VError(
                "this run had its validation rows from memory; give them again, as validation="
            )
        is_pair = isinstance(inputs.validation, tuple) and len(inputs.validation) == 2
        source, labels = inputs.validation if is_pair else (inputs.validation, None)
        path = "the validation rows"
    given, dropped = read_examples(source, labels, data, names).complete(str(path), are_tags)
    if dropped:
        log.warning(f"{path}: dropped {dropped}")
    ids, all_names = label_ids(given.labels, names, data.merge_labels)
    require_known_labels(ids, all_names, len(names))
    keys = row_keys(tokenize(given.texts.documents, featurizer.tokenizer), len(given.labels))
    new = np.flatnonzero(~np.isin(keys, trained))
    if len(new) < len(keys):
        log.warning(f"{path}: left out {len(keys) - len(new):,} rows whose texts also train")
    shares = shares_of(ids, len(all_names))[new][:, : len(names)]
    return featurizer(given.texts, settings.threads)[new], shares.toarray()


def _with_relevance(settings: Settings, paired: bool) -> Settings:
    model = settings.model
    if paired and "loss" not in model.takes:
        raise W2VError(f"pairs of texts need model=softmax_regression, not model={model.name}")
    can_rescale = model.weighting == "tfidf" and not paired
    if model.relevance and not can_rescale:
        raise W2VError("model.relevance needs model.weighting=tfidf, and one text a row")
    if model.relevance is not None:
        return settings
    return settings.where("model", relevance=DEFAULT_RELEVANCE if can_rescale else 0.0)


def _tokenize(
    examples: Examples, settings: Settings, earlier: Classifier | None
) -> tuple[Tokens, Tokenizer]:
    tokenizer = Tokenizer.from_settings(settings.data, punctuation=True)
    tokenizer = earlier.featurizer.tokenizer if earlier else tokenizer
    tokens = tokenize(examples.texts.documents, tokenizer, settings.threads)
    if settings.data.phrases and not earlier:
        counts = np.bincount(tokens.ids[tokens.ids != END], minlength=len(tokens.types))
        found = find_phrases([tokens.ids], tokens.types, counts, 1)
        tokenizer = replace(tokenizer, phrases=shared_phrases(found, tokens))
        tokens = join_phrases(tokens, tokenizer)
    return tokens, tokenizer


def _embedders(settings: Settings, inputs: Inputs, device: torch.device) -> dict[str, Embedder]:
    if inputs.earlier:
        return dict(inputs.earlier.featurizer.embedders)
    embedders: dict[str, Embedder] = {}
    if (
        vectors := given_vectors("embeddings", settings.model.embeddings, settings, inputs)
    ) is not None:
        needed = {}
        if vectors.subwords:
            needed["input.weight"] = np.vstack([vectors.vectors, vectors.ngram_vectors])
        parts = (vectors.counts, vectors.tokenizer, vectors.subwords, needed)
        embedders["embeddings"] = Vectors(
            vectors.words, vectors.vectors, *parts, weighting=vectors.weighting
        )
        if isinstance(vectors, TokenVectors):  # which has a tokenizer of its own
            embedders["embeddings"] = replace(vectors, weights={}, settings={})
    if settings.model.encoder:
        embedders["encoder"] = Encoder(settings.model.encoder, str(device))
    return embedders


def _class_weights(settings: Settings, names: list[str], sizes: np.ndarray) -> np.ndarray:
    setting: Any = settings.model.class_weight
    if setting == "balanced":
        return np.asarray(sizes.sum() / (len(sizes) * sizes), np.float32)
    weights, merge = np.ones(len(names), np.float32), settings.data.merge_labels
    for label, weight in (setting or {}).items():
        weights[find_label(label, names, merge, "model.class_weight names no label")] = weight
    return weights
