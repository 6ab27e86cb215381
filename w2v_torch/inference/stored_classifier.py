"""A classifier and its features as a checkpoint. See docs/checkpoint.md."""

from dataclasses import asdict
from typing import Any

import numpy as np
lazy from scipy.sparse import csr_array

from w2v_torch.features.encoder import Encoder
from w2v_torch.features.featurizer import Embedder, Featurizer
from w2v_torch.features.ngram_loops import PAD
from w2v_torch.features.ngrams import NGrams
from w2v_torch.inference.chances import Link
from w2v_torch.inference.result import from_checkpoint
from w2v_torch.inference.vectors import Vectors
from w2v_torch.storage.checkpoint import Checkpoint
from w2v_torch.text.subwords import Subwords
from w2v_torch.text.tokenizer import Tokenizer


def sparse_weight(state: dict[str, np.ndarray], labels: int) -> Any:
    """A SciPy array, from the state of a `SparseRegression`."""
    parts = (state["weight"][:, 0], state["labels"].astype(np.int32), state["starts"])
    return csr_array(parts, (len(state["starts"]) - 1, labels))


def sparse_state(table: Any) -> dict[str, np.ndarray]:
    """The inverse of `sparse_weight`."""
    labels, starts = table.indices.astype(np.int16), table.indptr.astype(np.int32)
    return {"weight": table.data[:, None], "labels": labels, "starts": starts}


def store_classifier(model: Any) -> Checkpoint:
    names = ("labels", "temperature", "threshold", "link", "settings", "validation")
    values = {name: getattr(model, name) for name in names}
    state, arrays = dict(model.weights), {"prior": model.prior}
    if model.weight is not None:  # as it is for a user's module, which need not be linear
        arrays["bias"] = model.bias
        if not isinstance(model.weight, np.ndarray):
            state |= sparse_state(model.weight)
            state["labels"] = state["labels"].astype(np.min_scalar_type(len(model.labels) - 1))
        elif model.weight is not state.get("weight"):
            arrays["weight"] = model.weight
    arrays |= {f"module.{name}": array for name, array in state.items()}
    parts = {"features": _store_featurizer(model.featurizer)}
    return Checkpoint(model.checkpoint_kind, values, arrays, parts)


def classifier_fields(checkpoint: Checkpoint) -> dict[str, Any]:
    arrays, fields = checkpoint.arrays, dict(checkpoint.values)
    stored = (name for name in arrays if name.startswith("module."))
    state = {name.removeprefix("module."): arrays[name] for name in stored}
    weight = None
    if "bias" in arrays:
        weight = state.get("weight")
        if "starts" in state:
            state["labels"] = state["labels"].astype(np.int16)
            weight = sparse_weight(state, len(fields["labels"]))
    if fields.get("link"):
        fields["link"] = Link(*fields["link"])
    fields |= {"weight": arrays.get("weight", weight), "bias": arrays.get("bias"), "weights": state}
    featurizer = _restore_featurizer(checkpoint.parts["features"])
    return fields | {"prior": arrays["prior"], "featurizer": featurizer}


def _store_featurizer(featurizer: Featurizer) -> Checkpoint:
    ngrams, subwords = featurizer.ngrams, featurizer.ngrams.subwords
    encoder, vectors = map(featurizer.embedders.get, ("encoder", "embeddings"))
    values = {
        "tokenizer": asdict(featurizer.tokenizer),
        "words": ngrams.words,
        "subwords": [subwords.min_n, subwords.max_n, subwords.buckets],
        "weighting": ngrams.weighting,
        "paired": featurizer.paired,
        "encoder": encoder.to_dict() if isinstance(encoder, Encoder) else None,
    }
    is_named = (ngrams.grams != PAD).any(axis=1)
    arrays = {
        "keys": ngrams.keys,
        "named": np.packbits(is_named),
        "grams": ngrams.grams[is_named],
        "subwords": subwords.used,
        "idf": ngrams.idf,
        "dense_scaling": featurizer.dense_scaling,
    }
    parts = {"embeddings": vectors.to_checkpoint()} if isinstance(vectors, Vectors) else {}
    return Checkpoint("features", values, {n: a for n, a in arrays.items() if a is not None}, parts)


def _restore_featurizer(checkpoint: Checkpoint) -> Featurizer:
    values, arrays = checkpoint.values, checkpoint.arrays
    embedders: dict[str, Embedder] = {
        name: from_checkpoint(part) for name, part in checkpoint.parts.items()
    }
    if values["encoder"]:
        embedders["encoder"] = Encoder.from_dict(values["encoder"])
    min_n, max_n, buckets = values["subwords"]
    subwords = Subwords(min_n, max_n, buckets, arrays["subwords"])
    weighting, idf = values["weighting"], arrays.get("idf")
    keys, named = arrays["keys"], arrays["grams"]
    grams = np.full((len(keys), named.shape[1]), PAD, np.int32)
    grams[np.unpackbits(arrays["named"], count=len(keys)).view(bool)] = named
    ngrams = NGrams(keys, values["words"], grams, subwords, weighting, idf)
    tokenizer = Tokenizer.from_dict(values["tokenizer"])
    return Featurizer(tokenizer, ngrams, values["paired"], embedders, arrays.get("dense_scaling"))
