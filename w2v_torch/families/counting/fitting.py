"""A counting model is a function from a corpus to named arrays."""

from w2v_torch.config import Settings
from w2v_torch.config.settings import Inputs
from w2v_torch.config.targets import taken_by
from w2v_torch.families.corpora import read_corpus, with_subsample
from w2v_torch.features.matrices import mean_repeats
from w2v_torch.inference.trained_vectors import Topics
from w2v_torch.inference.vectors import Vectors, read_only
from w2v_torch.inference.weighting import Weighting


def fit(settings: Settings, inputs: Inputs) -> Vectors:
    corpus = read_corpus(settings, inputs)
    settings = with_subsample(settings, corpus)
    count = settings.model.definition
    keys = settings.model.to_dict() | {"seed": settings.seed, "threads": settings.threads}
    arrays = count(corpus, **taken_by(count, keys))
    vectors = read_only(arrays.pop("vectors"))
    kind = Topics if arrays else Vectors
    weighting = None  # the plain mean of topics is a document's P(topic), and retrieves better
    if kind is not Topics:
        weighting = Weighting.for_new_model(vectors, corpus.counts, mean_repeats(corpus))
    return kind(
        corpus.words, vectors, corpus.counts, corpus.tokenizer,
        weights=arrays, settings=settings.to_dict(), weighting=weighting,
    )  # fmt: skip
