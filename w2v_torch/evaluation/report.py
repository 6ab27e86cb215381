"""Score any of the three result types on the data that suits it."""

from dataclasses import replace
from typing import Any

from w2v_torch.config import DataSettings
from w2v_torch.errors import W2VError
from w2v_torch.evaluation import word_tests, word_vectors
from w2v_torch.inference.vectors import Vectors
from w2v_torch.reading import files
from w2v_torch.resolving import resolve

_HEADLINE_FIGURES = {
    "spearman", "accuracy", "macro_f1", "micro_f1", "log_loss", "calibration_error", "perplexity",
}  # fmt: skip


def reading_settings(model: Any, **changes: str | None) -> DataSettings:
    """How the model's training data was read, except where the caller says otherwise."""
    given: dict[str, Any] = {name: value for name, value in changes.items() if value is not None}
    if given:
        resolve({"model": "softmax_regression", "data": given})  # which checks them
    data = replace(DataSettings(**model.settings.get("data", {})), **given)
    if model.kind == "classifier" and model.featurizer.paired != bool(data.pair_column):
        if data.pair_column:
            raise W2VError("this model takes one text a row, so it has no pair column")
        data.pair_column = "text_b"
    return data


def score(
    model: Any,
    source: Any = None,
    labels: Any = None,
    measure: str = "cosine",
    **reading: str | None,
) -> dict[str, Any]:
    """With no `source`, on the run's `data.test_path` or on the test data that comes with us."""
    data = reading_settings(model, **reading)
    source = data.test_path if source is None else source
    if isinstance(model, Vectors):
        return _score_words(model, source, measure, reading.get("encoding") or "utf-8")
    if model.kind == "language_model":
        if source is None:
            raise W2VError("a language model needs a text to score; name a file")
        return dict(model.score(source, data))
    from w2v_torch.evaluation.classification import evaluate_classifier
    from w2v_torch.reading.labelled import demo_examples, read_examples

    if source is not None:
        examples = read_examples(source, labels, data, model.featurizer.paired)
        return evaluate_classifier(model, examples)
    if data.name == "sotu" and not data.path:
        return evaluate_classifier(model, demo_examples("sotu", test=True))
    if not model.validation:
        raise W2VError("this classifier has no test data of its own; name a labelled file")
    return {"data": "validation rows, scored before they joined the training", **model.validation}


def _score_words(vectors: Vectors, source: Any, measure: str, encoding: str) -> dict[str, Any]:
    """The figures of each file, under its name."""
    paths = files.find_files(source or word_tests.WORDSIM)
    paths += [word_tests.ANALOGIES] if not source and measure == "cosine" else []
    reports: dict[str, Any] = {}
    for path in paths:
        test = word_tests.read_word_test(path, encoding)
        found = word_vectors.evaluate_vectors(vectors, test, measure)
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
        scores = score(model, data.test_path or word_tests.WORDSIM)
        least = 0 if data.test_path else word_vectors.MIN_COVERED
        shown = {name: one for name, one in scores.items() if one["covered"] >= least}
        return [f"{name}: {describe(one)}" for name, one in shown.items()]
    if getattr(model, "validation", None):
        lines.append(f"validation: {describe(model.validation)}")
    is_demo = model.kind == "classifier" and data.name == "sotu" and not data.path
    if data.test_path or is_demo:
        lines.append(f"test: {describe(score(model))}")
    return lines
