"""`init=RUN`: begin from earlier vectors, whose words keep their ids."""

import logging
from typing import Any

import numpy as np

from w2v_torch.config import Settings
from w2v_torch.errors import W2VError
from w2v_torch.inference.trained_vectors import PLACES, TrainedVectors
from w2v_torch.inference.vectors import Vectors
from w2v_torch.models import Positional, WordPredictor
from w2v_torch.text.corpus import Corpus

log = logging.getLogger(__name__)


def inherit(settings: Settings, start: Vectors) -> Settings:
    """Take from the vectors each setting that the user left unsaid."""
    model = settings.model
    fixed: dict[str, Any] = {"dim": start.dim}
    if start.subwords and "buckets" in model.takes:
        fixed |= {name: getattr(start.subwords, name) for name in ("min_n", "max_n", "buckets")}
    if PLACES in start.weights and model.name == "positional":
        fixed["window"] = len(start.weights[PLACES]) // 2
    if settings.freeze:
        fixed["vectors"] = start.model_keys.get("vectors", "input")
        has_ngrams = start.subwords and start.subwords.max_n
        if fixed["vectors"] == "balanced" and has_ngrams and "buckets" not in model.takes:
            raise W2VError(
                f"freeze=true cannot keep the vectors of init={settings.init} without their "
                "character n-grams; use model=positional or model=fasttext"
            )
    for name, value in fixed.items():
        if f"model.{name}" in settings.given and getattr(model, name) != value:
            raise W2VError(
                f"model.{name}={getattr(model, name)}, but init={settings.init} has {value}"
            )
    settings = settings.where("model", **fixed)
    if "data" not in start.settings or "data.tokenizer" in settings.given:
        return settings
    lowercase = settings.data.lowercase
    if lowercase is None and start.tokenizer.lowercase != (start.tokenizer.kind == "words"):
        lowercase = start.tokenizer.lowercase
    return settings.where("data", tokenizer=start.tokenizer.kind, lowercase=lowercase)


def report_overlap(start: Vectors, corpus: Corpus) -> None:
    shared, new = np.count_nonzero(corpus.counts[: len(start)]), len(corpus.words) - len(start)
    message = f"init: {shared:,} of its {len(start):,} words are in this text; {new:,} are new"
    log.log(logging.INFO if shared else logging.WARNING, message)


def load_rows(module: WordPredictor, start: Vectors) -> dict[str, np.ndarray]:
    """Copy in what `start` has, and return the rows of each table that its words now rest on."""
    inputs, outputs = module.input.weight.detach().numpy(), module.output.weight.detach().numpy()
    old, bags, subwords = len(start), module.bags, getattr(module, "subwords", None)
    loaded = {"input.weight": np.unique(bags.values[: bags.offsets[old]])}
    if "output.weight" in start.weights:
        outputs[:old], loaded["output.weight"] = start.weights["output.weight"], np.arange(old)
    if isinstance(module, Positional) and "output.weight" in loaded:
        module.places.detach().numpy()[:] = start.weights.get(PLACES, 1)
        loaded[PLACES] = np.arange(len(module.places))
    elif isinstance(start, TrainedVectors):  # with no places of its own, it takes their mean
        outputs[:old] = start.outputs
    if subwords and start.subwords:
        _, ours, theirs = np.intersect1d(subwords.used, start.subwords.used, True, True)
        inputs[len(outputs) + ours] = start.weights["input.weight"][old + theirs]
        inputs[:old] = start.weights["input.weight"][:old]
    else:
        vectors = (start.using("input") if "output.weight" in start.weights else start).vectors
        inputs[loaded["input.weight"]] = 0
        inputs[:old] = vectors * bags.lengths[:old, None].astype(np.float32)
    return loaded
