"""Word vectors from a fastText file."""

import numpy as np

from w2v_torch.inference.trained_vectors import TrainedVectors
from w2v_torch.inference.vectors import Vectors, read_only
from w2v_torch.storage import fasttext
from w2v_torch.text.subwords import Subwords


def from_fasttext(file: fasttext.FastTextFile) -> Vectors:
    assert isinstance(file.inputs, np.ndarray)  # only classifiers are quantised
    assert isinstance(file.outputs, np.ndarray)
    given, size = file.arguments, len(file.words)
    model = {"name": "fasttext", "dim": given.dim, "window": given.window}
    model["negatives"] = given.negatives if given.loss == fasttext.NEGATIVE_SAMPLING else 0
    model["noise_exponent"] = 0.5
    used = np.arange(given.buckets if given.max_n else 0, dtype=np.int32)
    subwords = Subwords(given.min_n, given.max_n if len(used) else 0, given.buckets or 1, used)
    weights, kind = {"input.weight": file.inputs[: size + len(used)]}, Vectors
    if given.loss != fasttext.HIERARCHICAL:  # whose output rows are nodes of a tree, not words
        weights["output.weight"], kind = file.outputs, TrainedVectors
    vectors = read_only(subwords.bags(file.words).means(file.inputs))
    return kind(
        file.words, vectors, file.counts[:size],
        subwords=subwords, weights=weights, settings={"model": model},
    )  # fmt: skip
