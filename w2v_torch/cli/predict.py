"""`w2v predict`: one output row for each input row, in order, as the rows arrive."""

import json
import logging
import os
import sys
from argparse import Namespace
from functools import lru_cache
from typing import Any, NamedTuple

from w2v_torch.cli import row_progress
from w2v_torch.cli.parsers import reading_options
from w2v_torch.cli.spreadsheets import for_spreadsheet
from w2v_torch.errors import W2VError
from w2v_torch.families.scoring import reading_settings
from w2v_torch.inference.loading import load_beside_text
from w2v_torch.reading import files
from w2v_torch.reading.cells import flat_text
from w2v_torch.reading.columns import Batch
from w2v_torch.reading.examples import Texts
from w2v_torch.reading.sources import Wanted, read_batches
from w2v_torch.threads import map_ahead

log = logging.getLogger(__name__)

Answer = dict[str, Any]
_label_cell = lru_cache(1 << 16, typed=True)(for_spreadsheet)


class _Answered(NamedTuple):
    lines: str
    rows: int
    unknown: int  # rows with no known feature


def predict(arguments: Namespace) -> None:
    model = load_beside_text(arguments.run, arguments.encoding or "utf-8", arguments.module)
    options = (arguments.k, arguments.explain, arguments.min_probability)
    list(model.answers(Texts([]), *options))  # a refusal must not wait for input
    data = reading_settings(model, **reading_options(arguments))
    write = _as_json if arguments.json else _as_tsv

    def answer(batch: Batch) -> _Answered:
        answers = list(model.answers(Texts.of([batch], data), *options))
        for column in arguments.keep:
            for one, cell in zip(answers, batch.copies(column), strict=True):
                one.setdefault("kept", {})[column] = cell
        unknown = [one.get("known_features") for one in answers].count(0)
        return _Answered("\n".join(map(write, answers)), len(answers), unknown)

    source, unknown = _source(arguments.file), 0
    batches = read_batches(source, data, Wanted(others=arguments.keep))
    # The cores score one batch while Python reads or spells out another. A pipe cannot wait so.
    at_once = 2 if all(path.is_file() for path in files.find_files(source)) else 1
    with row_progress(is_shown=not sys.stdout.isatty()) as advance:
        for answered in map_ahead(answer, batches, at_once):
            print(answered.lines, flush=True)
            advance(answered.rows)
            unknown += answered.unknown
    if unknown:
        log.warning(f"rows with no known feature were given the labels' prior ({unknown:,} here)")


def _source(file: str) -> str:
    if " " in file and not os.path.splitext(file)[1][1:] and not files.locate(file).exists():
        raise W2VError(f"no such file: {file}; for one text, use: echo TEXT | w2v predict RUN")
    return file


def _as_json(answer: Answer) -> str:
    first = {"label": None, "probability": None}
    if answer["labels"]:
        first = {"label": answer["labels"][0], "probability": answer["probabilities"][0]}
    return _encode(first | answer)


_encode = json.JSONEncoder(default=str).encode


def _as_tsv(answer: Answer) -> str:
    cells = []
    if "kept" in answer:
        cells += [for_spreadsheet(flat_text(cell)) for cell in answer["kept"].values()]
    for label, probability in zip(answer["labels"], answer["probabilities"], strict=True):
        cells += [_label_cell(label), f"{probability:.4f}"]
    if not answer["labels"]:
        cells += ["", ""]  # so that the columns stay in line
    if "features" in answer:
        cells += map(for_spreadsheet, answer["features"])
    return "\t".join(cells)
