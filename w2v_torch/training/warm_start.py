"""`init=RUN`: begin from earlier vectors, whose words keep their ids."""

import logging
from dataclasses import replace

import numpy as np

from w2v_torch.config import DataSettings, Settings, preset
from w2v_torch.errors import W2VError
from w2v_torch.inference.loading import load_beside_text
from w2v_torch.inference.vectors import Vectors
from w2v_torch.models import WordPredictor
from w2v_torch.text.corpus import Corpus
from w2v_torch.text.tokenizer import Tokenizer

log = logging.getLogger(__name__)


def read_start(settings: Settings, path: str) -> Vectors:
    """Load the vectors, and take from them each setting that the user left unsaid."""
    model, data = settings.model, settings.data
    start = load_beside_text(path, data.encoding)
    if not isinstance(start, Vectors) or not isinstance(start.vectors, np.ndarray):
        raise W2VError(f"init={path} does not hold dense word vectors")
    fixed: dict[str, object] = {"dim": start.dim}
    if start.subwords and "buckets" in preset("model", model.name):
        fixed |= {name: getattr(start.subwords, name) for name in ("min_n", "max_n", "buckets")}
    if settings.freeze:
        fixed["vectors"] = start.model_settings.vectors
    for name, value in fixed.items():
        if f"model.{name}" in settings.given and getattr(model, name) != value:
            raise W2VError(f"model.{name}={getattr(model, name)}, but init={path} has {value}")
        setattr(model, name, value)
    if "data" in start.settings and "data.tokenizer" not in settings.given:
        data.tokenizer = start.tokenizer.kind  # type: ignore[assignment]
        data.lowercase = start.tokenizer.lowercase if data.lowercase is None else data.lowercase
    return start


def tokenizer_after(earlier: Vectors | None, data: DataSettings) -> Tokenizer:
    """Words that keep their ids must keep their spelling too."""
    tokenizer = Tokenizer.from_settings(data)
    if earlier is None or "data" not in earlier.settings:
        return tokenizer
    return replace(tokenizer, phrases=earlier.tokenizer.phrases, rules=earlier.tokenizer.rules)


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
    if subwords and start.subwords:
        _, ours, theirs = np.intersect1d(subwords.used, start.subwords.used, True, True)
        inputs[len(outputs) + ours] = start.weights["input.weight"][old + theirs]
        inputs[:old] = start.weights["input.weight"][:old]
    else:
        vectors = (start.using("input") if "output.weight" in start.weights else start).vectors
        inputs[loaded["input.weight"]] = 0
        inputs[:old] = vectors * bags.lengths[:old, None].astype(np.float32)
    return loaded
