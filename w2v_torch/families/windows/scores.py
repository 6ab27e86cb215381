"""Word vectors, counted ones too, are scored on similarity ratings and analogies, or baskets."""

from collections.abc import Iterator, Mapping
from typing import Any

from w2v_torch.config import DataSettings
from w2v_torch.errors import W2VError, printable, shell_quote
from w2v_torch.evaluation.report import HELD_OUT_BASKETS
from w2v_torch.evaluation.sentences import evaluate_pairs
from w2v_torch.evaluation.word_vectors import ANALOGIES, MIN_COVERED, WORDSIM, evaluate_vectors
from w2v_torch.families.windows.basket_scores import holds_baskets, score_baskets
from w2v_torch.inference.vectors import Vectors
from w2v_torch.reading import files
from w2v_torch.reading.rated_pairs import COLUMN_OPTIONS, RatedPairs, read_test
from w2v_torch.reading.sources import is_path

OPTIONS = ("measure", "encoding", "baskets", "group_column", *COLUMN_OPTIONS)


def score(
    model: Vectors,
    source: Any,
    data: DataSettings,
    measure: str = "cosine",
    baskets: bool | None = None,
    options: Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    """The figures of each file, under its name. `baskets` says whether it holds those."""
    given = options or {}

    def figures(one: Any) -> dict[str, Any]:
        if holds_baskets(model, one, data) if baskets is None else baskets:
            _refuse(given, ("pair_column", "label_column"), "rated pairs")
            return score_baskets(model, one, data, measure)
        _refuse(given, ("group_column",), "baskets")
        reading = {name: given[name] for name in ("encoding", *COLUMN_OPTIONS) if name in given}
        return _figures(model, one, measure, DataSettings(**reading))

    if source is None:
        _refuse(given, ("group_column", *COLUMN_OPTIONS), "baskets or rated pairs")
        if baskets or (baskets is None and model.data_settings.has_baskets):
            return _held_out(model, measure)
        paths = [WORDSIM, ANALOGIES] if measure == "cosine" else [WORDSIM]
        return {path.name: _figures(model, path, measure, DataSettings()) for path in paths}
    if not is_path(source):
        source = list(source) if isinstance(source, Iterator) else source  # it is read twice
        return {"data": figures(source)}
    reports: dict[str, Any] = {}
    for path in files.find_files(source):
        name = str(path) if path.name in reports else path.name
        reports[name] = figures(path)
    return reports


def _refuse(given: Mapping[str, Any], names: tuple[str, ...], rows: str) -> None:
    for name in names:
        if name in given:
            raise W2VError(f"{name} applies only to a table of {rows}")


def _held_out(model: Vectors, measure: str) -> dict[str, Any]:
    if not model.validation or measure != "cosine":
        raise W2VError("this run has no such score on held-out baskets; name a file to score on")
    return {HELD_OUT_BASKETS: dict(model.validation)}


def _figures(model: Vectors, source: Any, measure: str, data: DataSettings) -> dict[str, Any]:
    test = read_test(source, data, model)
    evaluate = evaluate_pairs if isinstance(test, RatedPairs) else evaluate_vectors
    found = evaluate(model, test, measure)
    return {found.metric: found.value, "covered": found.covered, "rows": found.rows}


def final_scores(model: Vectors, data: DataSettings) -> dict[str, Any]:
    held_out = _held_out(model, "cosine") if model.validation else {}
    if data.test_path:
        return held_out | score(model, data.test_path, data)
    if data.has_baskets:
        return held_out
    return {
        name: one
        for name, one in score(model, WORDSIM, data).items()
        if one["covered"] >= MIN_COVERED
    }


def next_command(model: Vectors, run: str) -> str:
    word = printable("freedom" if "freedom" in model else model.content_words(1)[0])
    end_of_options = "-- " if word.startswith("-") else ""
    verb = "recommend" if model.validation else "neighbors"
    return f"w2v {verb} {run} {end_of_options}{shell_quote(word)}"
