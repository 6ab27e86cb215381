"""`w2v evaluate`."""

import json
import logging
import math
from argparse import Namespace
from pathlib import Path
from typing import Any

from w2v_torch.cli.parsers import basket_options, reading_options
from w2v_torch.cli.spreadsheets import check_table, id_columns, write_rows
from w2v_torch.errors import W2VError, printable
from w2v_torch.evaluation.report import describe
from w2v_torch.families.scoring import reading_settings, score
from w2v_torch.inference.loading import load_beside_text
lazy from w2v_torch.evaluation.plots import plot_confusion, save_figure

log = logging.getLogger(__name__)

MAX_PRINTED_LABELS = 100
MAX_PRINTED_CONFUSION = 12  # labels; a larger matrix is for `--json` or `--confusion`
_COUNTS = (
    "rows_without_label",
    "rows_without_known_features",
    "unknown_tokens",
    "unknown_hidden_items",
    "impossible_tokens",
)


def evaluate(arguments: Namespace) -> None:
    model = load_beside_text(arguments.run, arguments.encoding or "utf-8", arguments.module)
    model = model.using(arguments.vectors) if arguments.vectors else model
    reports: dict[str, Any] = {}
    options = reading_options(arguments) | _options_for_wrong_rows(model, arguments)
    options |= basket_options(arguments)
    options |= {"measure": arguments.measure, "min_probability": arguments.min_probability}
    for file in arguments.files or [None]:
        report = score(model, file, **options)
        is_by_file = all(isinstance(figures, dict) for figures in report.values())
        by_name = report if is_by_file else {file or report.get("data", "test"): report}
        for name, figures in by_name.items():
            reports[file if name in reports else name] = figures
    [first, *others] = reports.values()
    if arguments.confusion:
        if others or "confusion" not in first:
            raise W2VError("--confusion needs a classifier and one file, with one label a row")
        figure = plot_confusion(first["confusion"], list(first["labels"]))
        save_figure(figure, Path(arguments.confusion))
    if arguments.wrong:
        write_rows(Path(arguments.wrong).expanduser(), first["wrong"])
        log.info(f"wrote {arguments.wrong}: {len(first['wrong']):,} wrong rows, the surest first")
    if arguments.json:
        for figures in reports.values():  # JSON has no infinity
            figures.update({name: None for name, value in figures.items() if value == math.inf})
        print(json.dumps(reports if is_by_file or others else first))
        return
    for name, figures in reports.items():
        print(f"{printable(name)}: {describe(figures)}")
        _print_details(figures)


def _options_for_wrong_rows(model: Any, arguments: Namespace) -> dict[str, Any]:
    if not arguments.wrong:
        if arguments.keep:
            raise W2VError("--keep names a column for the table that --wrong writes")
        return {}
    if len(arguments.files) > 1 or model.kind != "classifier":
        raise W2VError("--wrong needs a classifier and one file")
    data = reading_settings(model, **reading_options(arguments))
    source = arguments.files[0] if arguments.files else data.test_path
    check_table(arguments.wrong, source)
    return {"wrong": True, "keep": arguments.keep or id_columns(source, data)}


def _print_details(figures: dict[str, Any]) -> None:
    for name in filter(figures.get, _COUNTS):
        print(f"{name.replace('_', ' ')}: {figures[name]:,}")
    if unseen := figures.get("unseen_labels"):
        print("labels not seen in training, counted as wrong:", *map(printable, unseen[:20]))
    for k, precision in figures.get("precision_at", {}).items():
        print(f"at {k}: precision {precision:.3f}, recall {figures['recall_at'][k]:.3f}")
    if "coverage" in figures and "labels" in figures:
        _print_coverage(figures["coverage"])
    if "labels" in figures:
        _print_labels(figures["labels"])
    if 0 < len(figures.get("confusion", ())) <= MAX_PRINTED_CONFUSION:
        _print_confusion(figures["confusion"], list(map(printable, figures["labels"])))


def _print_coverage(steps: list[dict[str, Any]]) -> None:
    print("\nmin probability  coverage  accuracy")
    for step in steps:
        accuracy = "-" if step["accuracy"] is None else f"{step['accuracy']:.3f}"
        print(f"{step['min_probability']:15g}  {step['coverage']:8.3f}  {accuracy:>8}")


def _print_labels(labels: dict[str, dict[str, Any]]) -> None:
    shown = sorted(labels, key=lambda name: -labels[name]["rows"])[:MAX_PRINTED_LABELS]
    width = max(len(printable(name)) for name in [*shown, "label"])
    print(f"\n{'label':<{width}}  precision  recall     f1    rows")
    for name in shown:
        cells = "{precision:9.3f}  {recall:6.3f}  {f1:5.3f}  {rows:6}".format(**labels[name])
        print(f"{printable(name):<{width}}  {cells}")
    if len(shown) < len(labels):
        print(f"and {len(labels) - len(shown):,} rarer labels, which --json lists")


def _print_confusion(table: list[list[int]], names: list[str]) -> None:
    width = max(map(len, names))
    print("\nconfusion: a row for each true label, a column for each predicted one")
    print(" " * (3 + width), *(f"{f'({at})':>6}" for at in range(1, 1 + len(names))), sep="")
    for at, (name, counts) in enumerate(zip(names, table, strict=True), 1):
        print(f"{at:2} {name:<{width}}", *(f" {number:5}" for number in counts), sep="")
