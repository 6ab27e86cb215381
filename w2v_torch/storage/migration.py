"""From a checkpoint of format version 1 to the present form. It gives the same answers."""

from typing import Any

import numpy as np

lazy from w2v_torch.features.ngram_loops import keys_of
lazy from w2v_torch.text.subwords import word_codes


def from_version_1(kind: str, values: dict[str, Any], arrays: dict[str, np.ndarray]) -> str:
    """Bring one part of a checkpoint up to date, in place, and return its kind."""
    if "tokenizer" in values:
        values["tokenizer"]["rules"] = 1
    if kind == "features":
        arrays["keys"] = keys_of(arrays["grams"], word_codes(values["words"]))
        arrays["named"] = np.packbits(np.ones(len(arrays["keys"]), bool))
        if "standard" in arrays:
            arrays["dense_scaling"] = arrays.pop("standard")
        if values["encoder"]:  # it took the mean of the pieces, whatever the model's own files said
            values["encoder"] = {"name": values["encoder"], "revision": None, "rules": {}}
    if kind == "vectors" and "output.weight" in arrays:
        if values["settings"].get("model", {}).get("name") == "skipgram_softmax":
            arrays["module.bias"] = np.zeros(len(values["words"]), np.float32)
        return "trained_vectors"
    if kind == "vectors" and "topic_words" in arrays:
        return "topics"
    return kind
