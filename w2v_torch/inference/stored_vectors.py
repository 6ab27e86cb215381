"""Word vectors as a checkpoint. See docs/checkpoint.md."""

from dataclasses import asdict
from typing import Any

import numpy as np
lazy from scipy.sparse import csr_array

from w2v_torch.inference.conversions import read_only
from w2v_torch.inference.weighting import Weighting
from w2v_torch.storage.checkpoint import Checkpoint
from w2v_torch.text.tokenizer import Tokenizer
lazy from w2v_torch.text.subwords import Subwords

_CSR = ("data", "indices", "indptr")


def store_vectors(model: Any) -> Checkpoint:
    values: dict[str, Any] = {
        "words": model.words,
        "tokenizer": asdict(model.tokenizer),
        "settings": model.settings,
    }
    if model.validation:
        values["validation"] = model.validation
    arrays = dict(model.weights) | ({} if model.counts is None else {"counts": model.counts})
    if not isinstance(model.vectors, np.ndarray):
        arrays |= {f"vectors.{name}": getattr(model.vectors, name) for name in _CSR}
        values["dim"] = model.dim
    elif model.vectors is not model.weights.get("input.weight"):
        arrays["vectors"] = model.vectors
    if model.weighting:
        values["whitened_words"] = model.weighting.whitened_words
        arrays["word_weights"] = model.weighting.weights
    if model.subwords:
        values["subwords"] = [model.subwords.min_n, model.subwords.max_n, model.subwords.buckets]
        arrays["subwords"] = model.subwords.used
    return Checkpoint(model.checkpoint_kind, values, arrays)


def restore_vectors(kind: Any, checkpoint: Checkpoint) -> Any:
    values, arrays, subwords = checkpoint.values, dict(checkpoint.arrays), None
    vectors: Any = arrays.pop("vectors", arrays.get("input.weight"))
    if vectors is None:
        parts = tuple(arrays.pop(f"vectors.{name}") for name in _CSR)
        vectors = csr_array(parts, shape=(len(values["words"]), values["dim"]))
    if "subwords" in values:
        min_n, max_n, buckets = values["subwords"]
        subwords = Subwords(min_n, max_n, buckets, arrays.pop("subwords"))
    counts, tokenizer = arrays.pop("counts", None), Tokenizer.from_dict(values["tokenizer"])
    words, settings = values["words"], values["settings"]
    word_weights = arrays.pop("word_weights", None)
    loaded = kind(words, read_only(vectors), counts, tokenizer, subwords, arrays, settings)
    if word_weights is not None:
        loaded.weighting = Weighting(word_weights, values["whitened_words"])
    loaded.validation = values.get("validation", {})
    return loaded
