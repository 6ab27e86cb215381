"""`w2v predict`: one output row for each input row, in order, as the rows arrive."""

import json
import logging
from argparse import Namespace
from collections.abc import Iterator
from typing import Any

from w2v_torch.cli.evaluate import READING_OPTIONS
from w2v_torch.cli.query import printable
from w2v_torch.data.labelled import Texts
from w2v_torch.data.sources import read_rows
from w2v_torch.data.tables import Row
from w2v_torch.errors import W2VError
from w2v_torch.evaluation.report import reading_settings
from w2v_torch.inference.loading import load
from w2v_torch.inference.vectors import Vectors

log = logging.getLogger(__name__)


def predict(arguments: Namespace) -> None:
    model = load(arguments.run)
    if isinstance(model, Vectors):
        raise W2VError(f"{arguments.run} holds word vectors; try `w2v neighbors`")
    is_classifier = hasattr(model, "labels")
    if arguments.explain and not is_classifier:
        raise W2VError("--explain is for classifiers")
    data = reading_settings(model, **{name: getattr(arguments, name) for name in READING_OPTIONS})
    answer = _labels if is_classifier else _next_words
    write = _as_json if arguments.json else _as_cells
    unknown = 0
    for rows in read_rows(arguments.file, data, labelled=False):
        answers = list(answer(model, rows, arguments))
        unknown += sum(one.get("known_features") == 0 for one in answers)
        print("\n".join(map(write, answers)), flush=True)
    if unknown:
        log.warning(f"{unknown:,} rows had no known feature, and were given the labels' prior")


def _labels(classifier: Any, rows: list[Row], arguments: Namespace) -> Iterator[dict[str, Any]]:
    paired = classifier.featurizer.paired
    inputs = [tuple(row) if paired else row[0] for row in rows]
    remaining = iter(inputs)
    for probabilities, known in classifier.batches(Texts.of(inputs, paired)):
        chosen = classifier.choose(probabilities, arguments.k)
        for row, columns, count, text in zip(
            probabilities, chosen, known.tolist(), remaining, strict=False
        ):
            labels = [classifier.labels[at] for at in columns]
            answer = {
                "labels": labels,
                "probabilities": [float(row[at]) for at in columns],
                "known_features": count,
            }
            if arguments.explain:
                answer["features"] = [name for name, _ in classifier.explain(text, labels[0], k=5)]
            yield answer


def _next_words(model: Any, rows: list[Row], arguments: Namespace) -> Iterator[dict[str, Any]]:
    for [context] in rows:
        ranking = model.next_words(context, 1 if arguments.k is None else arguments.k)
        yield {"labels": [word for word, _ in ranking], "probabilities": [p for _, p in ranking]}


def _as_json(answer: dict[str, Any]) -> str:
    best = (
        {"label": answer["labels"][0], "probability": answer["probabilities"][0]}
        if answer["labels"]
        else {}
    )
    return json.dumps(best | answer)


def _as_cells(answer: dict[str, Any]) -> str:
    pairs = zip(answer["labels"], answer["probabilities"], strict=True)
    cells = [f"{_cell(label)}\t{probability:.4f}" for label, probability in pairs]
    return "\t".join(cells + list(map(_cell, answer.get("features", []))))


def _cell(value: Any) -> str:
    """Text that a spreadsheet will neither run as a formula nor read as an open quote."""
    text = printable(value)
    is_number = text[1:].replace(".", "", 1).isdecimal()
    is_risky = text.startswith(("=", "@", '"')) or (
        text.startswith(("+", "-")) and text[1:] and not is_number
    )
    return f"'{text}" if is_risky else text
