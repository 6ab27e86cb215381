"""`w2v shrink`: a smaller classifier, and what that costs on rows that neither trained on."""

import importlib.util
import json
import logging
from argparse import Namespace
from pathlib import Path
from typing import Any

from w2v_torch.cli.outputs import check_output
from w2v_torch.cli.parsers import reading_options
from w2v_torch.config.settings import IN_MEMORY
from w2v_torch.errors import W2VError
from w2v_torch.evaluation.classification import evaluate_classifier
from w2v_torch.evaluation.report import describe
from w2v_torch.families.scoring import reading_settings
from w2v_torch.families.settings import resolve
from w2v_torch.inference.classifier import Classifier
from w2v_torch.inference.loading import load, model_file
from w2v_torch.reading import files
from w2v_torch.reading.examples import Examples, read_examples
from w2v_torch.storage.names import CONFIG_NAME
from w2v_torch.storage.runs import read_values, run_folder

log = logging.getLogger(__name__)

_FIGURES = ("rows", "accuracy", "macro_f1", "micro_f1", "log_loss", "calibration_error")


def shrink(arguments: Namespace) -> None:
    out, model = Path(arguments.out).expanduser(), load(arguments.run)
    if not isinstance(model, Classifier):
        raise W2VError(f"only a classifier can be shrunk, and {arguments.run} is none")
    if out.is_dir():
        raise W2VError(f"{out} is a folder; name a file, such as small.safetensors")
    data = reading_settings(model, **reading_options(arguments))
    test = arguments.file or _still_there(data.test_path) or _still_there(data.validation_path)
    inputs = [
        path for one in (test, _still_there(data.path)) if one for path in files.find_files(one)
    ]
    check_output(out, [model_file(arguments.run), *inputs], arguments.force)

    small = model.shrink(arguments.megabytes)
    report: dict[str, Any] = {}
    if test:
        rows = read_examples(test, None, data, set(map(str, model.labels)))
        report = _compare(model, small, rows) | {"data": test}
    elif (_still_there(data.path) or data.name) and _can_train_again(run_folder(arguments.run)):
        report = _compare_twin(run_folder(arguments.run), arguments.megabytes)
    else:
        log.warning("the cost was not measured: name a FILE of labelled rows after OUT")
    small.save(out)
    _print(report | {"megabytes": out.stat().st_size / 1e6}, out, arguments.json)


def _still_there(path: str | None) -> str | None:
    """A run's own file, unless it was a pipe, was in memory or has gone."""
    try:
        return path if path and path not in ("-", IN_MEMORY) and files.find_files(path) else None
    except W2VError:
        return None


def _compare(model: Classifier, small: Classifier, rows: Examples) -> dict[str, Any]:
    reports = {
        "before": evaluate_classifier(model, rows),
        "after": evaluate_classifier(small, rows),
    }
    return {
        when: {name: report[name] for name in _FIGURES if name in report}
        for when, report in reports.items()
    }


def _can_train_again(run: Path) -> bool:
    return (run / CONFIG_NAME).is_file() and importlib.util.find_spec("torch") is not None


def _compare_twin(run: Path, megabytes: float) -> dict[str, Any]:
    """The model has trained on every row, so one that has not must stand in for it."""
    from w2v_torch.families.classifiers.auditing import train_twin

    log.info("to measure the cost, the run is trained again without a fifth of its rows")
    twin, held = train_twin(resolve(read_values(run, {}), is_stored=True))
    about = "a fifth of the training rows, held out of a second run"
    return _compare(twin, twin.shrink(megabytes), held) | {"data": about}


def _print(report: dict[str, Any], out: Path, as_json: bool) -> None:
    if as_json:
        print(json.dumps(report))
        return
    print(f"wrote {out}: {report['megabytes']:.3f} MB")
    if "data" in report:
        cost = 100 * (report["before"]["accuracy"] - report["after"]["accuracy"])
        print(
            f"that {'costs' if cost >= 0 else 'gains'} {abs(cost):.2f} points on {report['data']}"
        )
        print(f"before: {describe(report['before'])}\nafter:  {describe(report['after'])}")
