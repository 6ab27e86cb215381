"""`w2v predict`: one output row for each input row, in order, as the rows arrive."""

import json
import logging
import os
import re
from argparse import Namespace
from collections.abc import Iterator
from typing import Any

from w2v_torch.cli.parsers import reading_options
from w2v_torch.errors import W2VError, printable
from w2v_torch.evaluation.report import reading_settings
from w2v_torch.inference.loading import load_beside_text
from w2v_torch.inference.vectors import Vectors
from w2v_torch.reading import files
from w2v_torch.reading.examples import Texts
from w2v_torch.reading.sources import Wanted, read_batches

log = logging.getLogger(__name__)

Answer = dict[str, Any]


def predict(arguments: Namespace) -> None:
    model = load_beside_text(arguments.run, arguments.encoding or "utf-8")
    if isinstance(model, Vectors):
        raise W2VError(f"{arguments.run} holds word vectors; try `w2v neighbors`")
    is_classifier = model.kind == "classifier"
    if arguments.explain and not is_classifier:
        raise W2VError("--explain is for classifiers")
    data = reading_settings(model, **reading_options(arguments))
    answer = _labels if is_classifier else _next_words
    write = _as_json if arguments.json else _as_tsv
    unknown = 0
    for batch in read_batches(_source(arguments.file), data, Wanted(others=arguments.keep)):
        answers = list(answer(model, Texts.of([batch], data), arguments))
        for column in arguments.keep:
            for one, cell in zip(answers, batch.texts(column, True), strict=True):
                one.setdefault("kept", {})[column] = cell
        unknown += sum(one.get("known_features") == 0 for one in answers)
        print("\n".join(map(write, answers)), flush=True)
    if unknown:
        log.warning(f"rows with no known feature were given the labels' prior ({unknown:,} here)")


def _source(file: str) -> str:
    if " " in file and not os.path.splitext(file)[1][1:] and not files.locate(file).exists():
        raise W2VError(f"no such file: {file}; for one text, use: echo TEXT | w2v predict RUN")
    return file


def _labels(classifier: Any, inputs: Texts, arguments: Namespace) -> Iterator[Answer]:
    texts = iter(zip(inputs.first, inputs.second, strict=True) if inputs.second else inputs.first)
    for batch, known in classifier.batches(inputs):
        chosen = classifier.choose(batch, arguments.k)
        for row, columns, count, text in zip(batch, chosen, known.tolist(), texts, strict=False):
            labels = [classifier.labels[at] for at in columns]
            probabilities = [float(row[at]) for at in columns]
            answer = {"labels": labels, "probabilities": probabilities, "known_features": count}
            if arguments.explain:
                answer["features"] = [name for name, _ in classifier.explain(text, labels[0], k=5)]
            yield answer


def _next_words(model: Any, contexts: Texts, arguments: Namespace) -> Iterator[Answer]:
    for context in contexts.first:
        ranking = model.next_words(context, 1 if arguments.k is None else arguments.k)
        yield {"labels": [word for word, _ in ranking], "probabilities": [p for _, p in ranking]}


def _as_json(answer: Answer) -> str:
    if answer["labels"]:
        answer = {"label": answer["labels"][0], "probability": answer["probabilities"][0]} | answer
    return json.dumps(answer, default=str)


def _as_tsv(answer: Answer) -> str:
    cells = list(map(_for_spreadsheet, answer.get("kept", {}).values()))
    for label, probability in zip(answer["labels"], answer["probabilities"], strict=True):
        cells += [_for_spreadsheet(label), f"{probability:.4f}"]
    return "\t".join(cells + list(map(_for_spreadsheet, answer.get("features", []))))


def _for_spreadsheet(value: Any) -> str:
    """Text that a spreadsheet will neither run as a formula nor read as an open quote."""
    text = printable(value)
    is_signed = text.startswith(("+", "-")) and not re.fullmatch(r".(\d*\.?\d*)", text)
    return f"'{text}" if is_signed or text.startswith(("=", "@", '"')) else text
