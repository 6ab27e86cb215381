"""From labelled texts to the arrays that every classifier trains on."""

import logging
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from zlib_ng.zlib_ng import crc32

from w2v_torch.config import ModelSettings, Settings
from w2v_torch.errors import W2VError, did_you_mean
from w2v_torch.features.encoder import Encoder
from w2v_torch.features.featurizer import Embedder, Featurizer
from w2v_torch.inference.classifier import Classifier
from w2v_torch.inference.loading import load
from w2v_torch.inference.vectors import Vectors
from w2v_torch.models import LinearClassifier
from w2v_torch.reading.label_sets import choose_labels, label_ids, shares_of
from w2v_torch.reading.labelled import Examples, demo_examples, read_examples
from w2v_torch.reading.sources import Tally
from w2v_torch.text.phrases import END, find_phrases
from w2v_torch.text.ragged import Ragged
from w2v_torch.text.tokenizer import Tokenizer
from w2v_torch.text.tokens import Tokens, join_phrases, tokenize
from w2v_torch.training.task import copy_weights

log = logging.getLogger(__name__)

DEFAULT_RELEVANCE = 0.35
VALIDATION_SHARE, MIN_VALIDATION, MAX_VALIDATION = 0.1, 5, 5_000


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

    def classifier(self, module: LinearClassifier, settings: Settings) -> Classifier:
        weights, (weight, bias) = copy_weights(module), module.linear_form()
        is_stored = weight is getattr(module, "weight", None)
        has_several = self.labels.lengths.max() > 1 or settings.data.separator
        return Classifier(
            labels=self.names,
            featurizer=self.featurizer,
            weight=weights["weight"] if is_stored else weight.numpy(force=True),
            bias=bias.numpy(force=True).copy(),
            prior=self.prior,
            threshold=0.5 if has_several else None,
            weights=weights,
            settings=settings.to_dict(),
        )


def read_labelled(
    settings: Settings, source: Any, labels: Any, device: torch.device
) -> LabelledData:
    data, threads = settings.data, settings.threads
    if source is None and not data.path:
        read = demo_examples(data.name or "sotu")
    else:
        read = read_examples(data.path if source is None else source, labels, data)
    examples = read.complete()
    names = choose_labels(examples, len(read.labels), data)
    ids, _ = label_ids(examples.labels, names, data.merge_labels)
    _check_features(settings.model, paired=examples.texts.second is not None)
    tokens, tokenizer = _tokenize(examples, len(read.labels), settings)

    shares = shares_of(ids, len(names))
    held = _split(examples, settings.seed) & (data.validation_path is None)
    featurizer, rows = Featurizer.fit(
        examples.texts, tokens, tokenizer, settings.model, _embedders(settings, device),
        min_count=data.min_count or 1, shares=shares, held=held, threads=threads,
    )  # fmt: skip
    if not rows.nnz:
        raise W2VError("no feature is left; check data.min_count and the model's n-gram keys")
    log.info(f"{rows.shape[1]:,} features and {len(names):,} labels")

    validation = featurizer.as_if_new(rows, held), shares[np.flatnonzero(held)].toarray()
    if data.validation_path:
        given = read_examples(data.validation_path, None, data).complete()
        if not given.labels:
            raise W2VError(f"{data.validation_path} has no row with both a text and a label")
        given_ids, all_names = label_ids(given.labels, names, data.merge_labels)
        given_shares = shares_of(given_ids, len(all_names))[:, : len(names)]
        validation = featurizer(given.texts, threads), given_shares.toarray()
    class_weight = _class_weights(settings.model.class_weight, names, shares.sum(axis=0))
    typed = [examples.values.get(name, name) for name in names]
    return LabelledData(typed, featurizer, rows, ids, shares, class_weight, held, validation)


def _check_features(model: ModelSettings, paired: bool) -> None:
    if paired and model.name != "softmax_regression":
        raise W2VError(f"pairs of texts need model=softmax_regression, not model={model.name}")
    if model.weighting == "ppmi":
        raise W2VError("model.weighting for a classifier is presence, counts or tfidf")
    can_rescale = model.weighting == "tfidf" and not paired
    if model.relevance and not can_rescale:
        raise W2VError("model.relevance needs model.weighting=tfidf, and one text a row")
    if model.relevance is None:
        model.relevance = DEFAULT_RELEVANCE if can_rescale else 0.0


def _tokenize(examples: Examples, rows_read: int, settings: Settings) -> tuple[Tokens, Tokenizer]:
    tokenizer = Tokenizer.from_settings(settings.data, punctuation=True)
    tokens = tokenize(examples.texts.documents, tokenizer, settings.threads)
    size = np.count_nonzero(tokens.ids != END) + tokens.overlong
    Tally(rows_read, rows_read - len(examples.labels), int(size), tokens.overlong).report()
    if settings.data.phrases:
        counts = np.bincount(tokens.ids[tokens.ids != END], minlength=len(tokens.types))
        tokenizer = replace(tokenizer, phrases=find_phrases([tokens.ids], tokens.types, counts, 1))
    return join_phrases(tokens, tokenizer), tokenizer


def _embedders(settings: Settings, device: torch.device) -> dict[str, Embedder]:
    embedders: dict[str, Embedder] = {}
    if path := settings.model.embeddings:
        vectors = load(path)
        if not isinstance(vectors, Vectors) or not isinstance(vectors.vectors, np.ndarray):
            raise W2VError(f"model.embeddings={path} does not hold dense word vectors")
        needed = {"input.weight": vectors.weights["input.weight"]} if vectors.subwords else {}
        embedders["embeddings"] = replace(vectors, weights=needed)
    if settings.model.encoder:
        embedders["encoder"] = Encoder(settings.model.encoder, str(device))
    return embedders


def _split(examples: Examples, seed: int) -> np.ndarray:
    rows = len(examples.labels)
    groups = np.arange(rows)
    if examples.groups is not None:
        groups = np.unique(examples.groups, return_inverse=True)[1]
    size = groups.max() + 1
    chosen = round(size * min(VALIDATION_SHARE, MAX_VALIDATION / rows))
    held = np.random.default_rng(seed).permutation(size)[groups] < chosen
    return np.asarray(held & (held.sum() >= MIN_VALIDATION))


def _class_weights(setting: Any, names: list[str], sizes: np.ndarray) -> np.ndarray:
    if setting == "balanced":
        return np.asarray(sizes.sum() / (len(sizes) * sizes), np.float32)
    for name in setting or {}:
        if name not in names:
            raise W2VError(f"model.class_weight names no label {name!r}{did_you_mean(name, names)}")
    return np.array([(setting or {}).get(name, 1) for name in names], np.float32)
