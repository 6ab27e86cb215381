"""A counting model is a function from a corpus to named arrays."""

from w2v_torch.config import Settings
from w2v_torch.config.settings import Inputs
from w2v_torch.config.targets import taken_by
from w2v_torch.families.corpora import read_corpus, with_subsample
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
    # The plain mean of topics is a document's P(topic), and it also retrieves better.
    weighting = None if kind is Topics else Weighting.for_new_model(vectors, corpus.counts)
    return kind(
        corpus.words, vectors, corpus.counts, corpus.tokenizer,
        weights=arrays, settings=settings.to_dict(), weighting=weighting,
    )  # fmt: skip
