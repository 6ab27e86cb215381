"""Score any of the three result types on the data that suits it."""

import re
from dataclasses import replace
from typing import Any

from w2v_torch.config import DataSettings
from w2v_torch.errors import W2VError
from w2v_torch.evaluation import word_vectors
from w2v_torch.inference.vectors import Vectors
from w2v_torch.reading import files
from w2v_torch.reading.sources import is_path
from w2v_torch.reading.word_tests import read_word_test
from w2v_torch.resolving import resolve

_HEADLINE_FIGURES = {
    "spearman", "accuracy", "macro_f1", "micro_f1", "log_loss", "calibration_error", "perplexity",
}  # fmt: skip
_OF_TEXT = ("encoding", "text_column", "header", "delimiter")
_READS = {
    "vectors": ("encoding",),
    "language_model": _OF_TEXT,
    "classifier": (*_OF_TEXT, "label_column", "pair_column", "label_separator", "merge_labels"),
}


def reading_settings(model: Any, **changes: Any) -> DataSettings:
    """How the model's training data was read, except where the caller says otherwise."""
    given = {name: value for name, value in changes.items() if value is not None}
    for name in set(given).difference(_READS[model.kind]):
        raise W2VError(
            f"{name} does not apply here; this model takes {', '.join(_READS[model.kind])}"
        )
    if given:
        resolve(
            {"model": "softmax_regression", "data": {"header": False} | given}
        )  # which checks them
    data = replace(model.data_settings, group_column=None)
    if "pair_column" in given and not data.pair_column:
        raise W2VError("this model takes one text a row, so it has no pair column")
    if re.search("[^\\d+,]", given.get("text_column", "")) or given.get("header"):
        data = replace(data, header=None)
    if data.header is None and model.data_settings.header is False:  # numbers name nothing here
        data = replace(data, text_column=None, label_column=None, delimiter=None)
    return replace(data, **given)


def score(
    model: Any,
    source: Any = None,
    labels: Any = None,
    measure: str = "cosine",
    **reading: str | None,
) -> dict[str, Any]:
    """With no `source`, on the run's `data.test_path` or on the test data that comes with us."""
    if source is None and labels is not None:
        raise W2VError("there are labels but no texts: the data is None")
    if labels is not None and model.kind != "classifier":
        raise W2VError("only a classifier is scored on labels")
    if measure != "cosine" and not isinstance(model, Vectors):
        raise W2VError("a measure is for word vectors")
    data = reading_settings(model, **reading)
    source = data.test_path if source is None else source
    if isinstance(model, Vectors):
        return _score_words(model, source, measure, reading.get("encoding") or "utf-8")
    if model.kind == "language_model":
        if source is None:
            raise W2VError("a language model needs a text to score; name a file")
        return dict(model.score(source, data))
    from w2v_torch.evaluation.classification import evaluate_classifier
    from w2v_torch.reading.examples import demo_examples, read_examples

    if source is not None:
        examples = read_examples(source, labels, data, set(map(str, model.labels)))
        return evaluate_classifier(model, examples)
    if data.name == "sotu" and not data.path:
        return evaluate_classifier(model, demo_examples("sotu", test=True))
    if not model.validation:
        raise W2VError("this classifier has no test data of its own; name a labelled file")
    return {"data": "validation rows, scored before they joined the training", **model.validation}


def _score_words(vectors: Vectors, source: Any, measure: str, encoding: str) -> dict[str, Any]:
    """The figures of each file, under its name."""
    tests: dict[Any, str] = {word_vectors.WORDSIM: "utf-8"}
    if source is None and measure == "cosine":
        tests[word_vectors.ANALOGIES] = "utf-8"
    elif is_path(source):
        tests = dict.fromkeys(files.find_files(source), encoding)
    elif source is not None:
        found = word_vectors.evaluate_vectors(vectors, read_word_test(source), measure)
        return {"data": {found.metric: found.value, "covered": found.covered, "rows": found.rows}}
    reports: dict[str, Any] = {}
    for path, its_encoding in tests.items():
        found = word_vectors.evaluate_vectors(vectors, read_word_test(path, its_encoding), measure)
        figures = {found.metric: found.value, "covered": found.covered, "rows": found.rows}
        reports[str(path) if path.name in reports else path.name] = figures
    return reports


def describe(figures: dict[str, Any]) -> str:
    """One line, for the figures of one test set."""
    parts = [
        f"{name.replace('_', ' ')} {'not defined' if value is None else f'{value:.3f}'}"
        for name, value in figures.items()
        if name in _HEADLINE_FIGURES
    ]
    covered = f"{figures['covered']:,} of " if "covered" in figures else ""
    return f"{', '.join(parts)} on {covered}{figures['rows']:,} rows"


def headline(model: Any) -> list[str]:
    """What a run says at its end."""
    data, lines = reading_settings(model), []
    if isinstance(model, Vectors):
        scores = score(model, data.test_path or word_vectors.WORDSIM)
        least = 0 if data.test_path else word_vectors.MIN_COVERED
        shown = {name: one for name, one in scores.items() if one["covered"] >= least}
        return [f"{name}: {describe(one)}" for name, one in shown.items()]
    if getattr(model, "validation", None):
        lines.append(f"validation: {describe(model.validation)}")
    is_demo = model.kind == "classifier" and data.name == "sotu" and not data.path
    if data.test_path or is_demo:
        lines.append(f"test: {describe(score(model))}")
    return lines
