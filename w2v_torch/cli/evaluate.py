"""`w2v evaluate`."""

import json
import math
from argparse import Namespace
from pathlib import Path
from typing import Any

from w2v_torch.cli.query import printable
from w2v_torch.errors import W2VError
from w2v_torch.evaluation.report import describe, score
from w2v_torch.inference.loading import load
from w2v_torch.inference.vectors import Vectors

MAX_PRINTED_CONFUSION = 12  # labels; a larger matrix is for `--json` or `--confusion`
READING_OPTIONS = ("text_column", "label_column", "pair_column", "label_separator", "encoding")


def evaluate(arguments: Namespace) -> None:
    model, reports = load(arguments.run), {}
    has_words = isinstance(model, Vectors)
    if not has_words and (arguments.vectors or arguments.measure != "cosine"):
        raise W2VError("--vectors and --measure are for word vectors")
    model = model.using(arguments.vectors) if arguments.vectors else model
    reading = {name: getattr(arguments, name) for name in READING_OPTIONS}
    for file in arguments.files or [None]:
        report = score(model, file, measure=arguments.measure, **reading)
        for name, figures in (
            report.items() if has_words else [(file or report.get("data", "test"), report)]
        ):
            reports[file if name in reports else name] = figures
    [first, *others] = reports.values()
    if arguments.confusion:
        if others or "confusion" not in first:
            raise W2VError("--confusion needs a classifier and one file, with one label a row")
        from w2v_torch.evaluation.plots import plot_confusion, save_figure

        save_figure(
            plot_confusion(first["confusion"], list(first["labels"])), Path(arguments.confusion)
        )
    if arguments.json:
        for figures in reports.values():  # JSON has no infinity
            figures.update({name: None for name, value in figures.items() if value == math.inf})
        print(json.dumps(reports if has_words or others else first))
        return
    for name, figures in reports.items():
        print(f"{printable(name)}: {describe(figures)}")
        _print_details(figures)


def _print_details(figures: dict[str, Any]) -> None:
    for name in (
        "rows_without_label",
        "rows_without_known_features",
        "unknown_tokens",
        "impossible_tokens",
    ):
        if figures.get(name):
            print(f"{name.replace('_', ' ')}: {figures[name]:,}")
    if unseen := figures.get("unseen_labels"):
        print("labels not seen in training, counted as wrong:", *map(printable, unseen[:20]))
    for k, precision in figures.get("precision_at", {}).items():
        print(f"at {k}: precision {precision:.3f}, recall {figures['recall_at'][k]:.3f}")
    labels = {printable(name): row for name, row in figures.get("labels", {}).items()}
    if not labels:
        return
    width = max(map(len, [*labels, "label"]))
    print(f"\n{'label':<{width}}  precision  recall     f1    rows")
    for name, row in figures["labels"].items():
        cells = "{precision:9.3f}  {recall:6.3f}  {f1:5.3f}  {rows:6}".format(**row)
        print(f"{printable(name):<{width}}  {cells}")
    if "confusion" in figures and len(labels) <= MAX_PRINTED_CONFUSION:
        print("\nconfusion: a row for each true label, a column for each predicted one")
        print(" " * width + "".join(f" {name[:7]:>7}" for name in labels))
        for name, counts in zip(labels, figures["confusion"], strict=False):
            print(f"{name:<{width}}" + "".join(f" {number:7}" for number in counts))
