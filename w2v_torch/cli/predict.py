"""`w2v predict`: one output row for each input row, in order, as the rows arrive."""

import json
import logging
import os
from argparse import Namespace
from typing import Any

from w2v_torch.cli.parsers import reading_options
from w2v_torch.cli.spreadsheets import for_spreadsheet
from w2v_torch.errors import W2VError
from w2v_torch.families.scoring import reading_settings
from w2v_torch.inference.loading import load_beside_text
from w2v_torch.reading import files
from w2v_torch.reading.examples import Texts
from w2v_torch.reading.sources import Wanted, read_batches

log = logging.getLogger(__name__)

Answer = dict[str, Any]


def predict(arguments: Namespace) -> None:
    model = load_beside_text(arguments.run, arguments.encoding or "utf-8", arguments.module)
    options = (arguments.k, arguments.explain, arguments.min_probability)
    list(model.answers(Texts([]), *options))  # a refusal must not wait for input
    data = reading_settings(model, **reading_options(arguments))
    write = _as_json if arguments.json else _as_tsv
    unknown = 0
    for batch in read_batches(_source(arguments.file), data, Wanted(others=arguments.keep)):
        answers = list(model.answers(Texts.of([batch], data), *options))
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


def _as_json(answer: Answer) -> str:
    label, probability = (next(iter(answer[name]), None) for name in ("labels", "probabilities"))
    return json.dumps({"label": label, "probability": probability} | answer, default=str)


def _as_tsv(answer: Answer) -> str:
    cells = list(map(for_spreadsheet, answer.get("kept", {}).values()))
    for label, probability in zip(answer["labels"], answer["probabilities"], strict=True):
        cells += [for_spreadsheet(label), f"{probability:.4f}"]
    cells += [] if answer["labels"] else ["", ""]  # so that the columns stay in line
    return "\t".join(cells + list(map(for_spreadsheet, answer.get("features", []))))
