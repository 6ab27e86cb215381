"""Word vectors, counted ones too, are scored on similarity ratings and analogies."""

from collections.abc import Mapping
from typing import Any

from w2v_torch.config import DataSettings
from w2v_torch.errors import printable, shell_quote
from w2v_torch.evaluation.sentences import evaluate_pairs
from w2v_torch.evaluation.word_vectors import ANALOGIES, MIN_COVERED, WORDSIM, evaluate_vectors
from w2v_torch.inference.vectors import Vectors
from w2v_torch.reading import files
from w2v_torch.reading.rated_pairs import COLUMN_OPTIONS, RatedPairs, read_test
from w2v_torch.reading.sources import is_path

OPTIONS = ("measure", "encoding", *COLUMN_OPTIONS)


def score(
    model: Vectors,
    source: Any,
    data: DataSettings,
    measure: str = "cosine",
    encoding: str = "utf-8",
    options: Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    """The figures of each file, under its name."""
    columns = {name: value for name, value in (options or {}).items() if name in COLUMN_OPTIONS}
    if source is None:
        paths = [WORDSIM, ANALOGIES] if measure == "cosine" else [WORDSIM]
        return {path.name: _figures(model, path, measure, "utf-8", columns) for path in paths}
    if not is_path(source):
        return {"data": _figures(model, source, measure, encoding, columns)}
    reports: dict[str, Any] = {}
    for path in files.find_files(source):
        name = str(path) if path.name in reports else path.name
        reports[name] = _figures(model, path, measure, encoding, columns)
    return reports


def _figures(
    model: Vectors, source: Any, measure: str, encoding: str, columns: dict[str, Any]
) -> dict[str, Any]:
    test = read_test(source, DataSettings(encoding=encoding, **columns), model)
    evaluate = evaluate_pairs if isinstance(test, RatedPairs) else evaluate_vectors
    found = evaluate(model, test, measure)
    return {found.metric: found.value, "covered": found.covered, "rows": found.rows}


def final_scores(model: Vectors, data: DataSettings) -> dict[str, Any]:
    if data.test_path:
        return score(model, data.test_path, data)
    return {
        name: one
        for name, one in score(model, WORDSIM, data).items()
        if one["covered"] >= MIN_COVERED
    }


def next_command(model: Vectors, run: str) -> str:
    word = printable("freedom" if "freedom" in model else model.content_words(1)[0])
    end_of_options = "-- " if word.startswith("-") else ""
    return f"w2v neighbors {run} {end_of_options}{shell_quote(word)}"
