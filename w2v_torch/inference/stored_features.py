"""A classifier's features, as a part of its checkpoint."""

from dataclasses import asdict

import numpy as np

from w2v_torch.features.encoder import Encoder
from w2v_torch.features.featurizer import Embedder, Featurizer
from w2v_torch.features.ngram_loops import PAD
from w2v_torch.features.ngrams import NGrams
from w2v_torch.inference.result import from_checkpoint
from w2v_torch.inference.vectors import Vectors
from w2v_torch.storage.checkpoint import Checkpoint
from w2v_torch.text.subwords import Subwords
from w2v_torch.text.tokenizer import Tokenizer


def store_featurizer(featurizer: Featurizer) -> Checkpoint:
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


def restore_featurizer(checkpoint: Checkpoint) -> Featurizer:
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
