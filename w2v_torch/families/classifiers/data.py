"""From labelled texts to the arrays that every classifier trains on."""

import logging
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from zlib_ng.zlib_ng import crc32

from w2v_torch.config import DataSettings, Settings
from w2v_torch.config.settings import Inputs
from w2v_torch.errors import W2VError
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
SHOWN_LABELS = 8


@dataclass
class LabelledData:
    names: list[Any]
    featurizer: Featurizer
    rows: Any  # CSR, (rows, features)
    labels: Ragged
    shares: Any  # CSR, (rows, labels)
    class_weight: np.ndarray
    held: np.ndarray  # which rows are in the validation split
    validation: tuple[Any, np.ndarray]  # its rows, and their labels' shares

    @property
    def prior(self) -> np.ndarray:
        weighted = np.bincount(self.shares.indices, self.shares.data) * self.class_weight
        return np.asarray(weighted / weighted.sum())

    @property
    def fingerprint(self) -> int:
        """An encoder's last bits differ between machines, so dense features are left out."""
        arrays = [self.rows.indptr, self.rows.indices, *self.labels]
        arrays += [] if self.featurizer.embedders else [self.rows.data.astype(np.float16)]
        crc = crc32(ascii(self.names).encode())
        for array in arrays:
            crc = crc32(np.ascontiguousarray(array).data, crc)
        return crc

    def weighted_shares(self, is_used: np.ndarray) -> Any:
        weighted = self.shares.copy()
        weighted.data *= self.class_weight[weighted.indices] * is_used.repeat(self.labels.lengths)
        return weighted

    @cached_property
    def has_several(self) -> bool:
        return bool(self.labels.lengths.max() > 1)

    def like(self, settings: Settings) -> Classifier:
        """All that a classifier of this data has, but its weights."""
        is_split = settings.data.label_separator not in (None, "none")
        return Classifier(
            self.names, self.featurizer, None, None, self.prior,
            threshold=0.5 if self.has_several or is_split else None, settings=settings.to_dict(),
        )  # fmt: skip


def read_labelled(
    settings: Settings, inputs: Inputs, device: torch.device
) -> tuple[LabelledData, Settings]:
    """The data, and the settings with the defaults that follow from its form."""
    data, threads = settings.data, settings.threads
    source, labels, earlier = inputs.data, inputs.labels, inputs.earlier
    if source is None and not data.path:
        read = demo_examples(data.name or "sotu")
    else:
        source, paired = with_pairs(data.path if source is None else source, data)
        read = read_examples(source, labels, paired)
    examples, dropped = read.complete("the data")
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
    if tokenizer.rules == 1:  # a run of format version 1 goes on with the split that it began with
        groups = np.unique(examples.groups or range(len(keys)), return_inverse=True)[1]
    held = hold_out(groups, settings.seed) & (data.validation_path is None)
    owners = np.tile(groups.astype(np.int32), len(examples.texts.documents) // len(groups))
    selection = _selection(settings, tokens, len(names), is_sorted=tokenizer.rules > 1)
    featurizer, rows = Featurizer.fit(
        examples.texts, tokens, tokenizer, select_ngrams(tokens, owners, selection),
        _embedders(settings, inputs, device),
        relevance_power=settings.model.relevance or 0, shares=shares, held=held, threads=threads,
    )  # fmt: skip
    if not rows.nnz:
        raise W2VError("no feature is left; check data.min_count and the model's n-gram keys")
    log.info(f"{rows.shape[1]:,} features")

    validation = featurizer.as_if_new(rows, held), shares[np.flatnonzero(held)].toarray()
    if data.validation_path:
        validation = _read_validation(settings, featurizer, names, keys)
    class_weight = _class_weights(settings, names, shares.sum(axis=0))
    typed = [examples.values.get(name, name) for name in names]
    return LabelledData(
        typed, featurizer, rows, ids, shares, class_weight, held, validation
    ), settings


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


def _selection(settings: Settings, tokens: Tokens, labels: int, is_sorted: bool) -> Selection:
    model, max_n = settings.model, settings.model.max_n
    if max_n is None:
        max_n = max(5, model.min_n)
        if len(tokens.ids) > CHARACTERS_UP_TO:
            log.info("there is enough text to do without character n-grams; see model.max_n")
            max_n = 0
    most = min(model.max_features, MAX_WEIGHTS // labels)
    sizes = (model.word_ngrams, (model.min_n, max_n))
    return Selection(*sizes, model.weighting, settings.data.min_count or 1, most, is_sorted)


def _read_validation(
    settings: Settings, featurizer: Featurizer, names: list[str], trained: np.ndarray
) -> tuple[Any, np.ndarray]:
    """The rows of `data.validation_path` whose texts have none of the `trained` keys."""
    data, path = replace(settings.data, group_column=None), str(settings.data.validation_path)
    if featurizer.paired:
        data = replace(data, pair_column=data.pair_column or PAIR_COLUMN)
    read = read_examples(path, None, data, names)
    given, dropped = read.complete(path)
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
    if paired and model.name != "softmax_regression":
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
        needed = {"input.weight": vectors.weights["input.weight"]} if vectors.subwords else {}
        parts = (vectors.counts, vectors.tokenizer, vectors.subwords, needed)
        embedders["embeddings"] = Vectors(vectors.words, vectors.vectors, *parts)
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
