"""`w2v shrink`: a smaller classifier, and what that costs on rows that neither trained on."""

import importlib.util
import json
import logging
from argparse import Namespace
from pathlib import Path
from typing import Any

from w2v_torch.cli.outputs import check_output
from w2v_torch.cli.parsers import reading_options
from w2v_torch.config.settings import IN_MEMORY, DataSettings, Inputs
from w2v_torch.errors import W2VError
from w2v_torch.evaluation.classification import evaluate_classifier
from w2v_torch.evaluation.report import describe
from w2v_torch.families.scoring import reading_settings
from w2v_torch.families.settings import resolve
from w2v_torch.inference.classifier import Classifier
from w2v_torch.inference.loading import load, model_file
from w2v_torch.reading import files
from w2v_torch.reading.examples import Examples, read_examples
from w2v_torch.reading.sources import TABLE_SUFFIXES
from w2v_torch.storage.checkpoint import is_checkpoint
from w2v_torch.storage.names import CONFIG_NAME
from w2v_torch.storage.runs import read_values, run_folder
lazy from w2v_torch.families.classifiers.folds import fold_models

log = logging.getLogger(__name__)

_FIGURES = ("rows", "accuracy", "macro_f1", "micro_f1", "log_loss", "calibration_error")


def shrink(arguments: Namespace) -> None:
    out, model = Path(arguments.out).expanduser(), load(arguments.run)
    if not isinstance(model, Classifier):
        raise W2VError(f"only a classifier can be shrunk, and {arguments.run} is none")
    if out.is_dir():
        raise W2VError(f"{out} is a folder; name a file, such as small.safetensors")
    data = reading_settings(model, **reading_options(arguments))
    own_files = filter(_is_there, (data.test_path, data.validation_path))
    test = arguments.file or next(own_files, None)
    inputs = [model_file(arguments.run)]
    for source in filter(_is_there, (test, data.path)):
        inputs += files.find_files(str(source))
    check_output(out, inputs, arguments.force or _is_data(out))
    if _is_data(out):
        raise W2VError(f"{out} is no checkpoint; the order is RUN OUT [FILE], and OUT is the model")

    small, report = model.shrink(arguments.megabytes), {}
    try:
        report = (
            _on_file(model, small, test, data) if test else _on_twin(model, small, arguments.run)
        )
    except W2VError as error:
        if arguments.file:
            raise
        log.warning(f"the cost was not measured, since {error}; name labelled rows after OUT")
    small.save(out)
    _print(report | {"megabytes": out.stat().st_size / 1e6}, out, arguments.json)


def _is_data(out: Path) -> bool:
    """Whether OUT and FILE may have changed places. Then not even --force may replace it."""
    if not out.is_file():
        return out.suffix.lower() in TABLE_SUFFIXES
    with out.open("rb") as file:
        return not is_checkpoint(file.read(16))


def _is_there(path: str | None) -> bool:
    """A run's own file may have been a pipe, been in memory or gone."""
    try:
        return bool(path and path not in ("-", IN_MEMORY) and files.find_files(path))
    except W2VError:
        return False


def _on_file(model: Classifier, small: Classifier, path: str, data: DataSettings) -> dict[str, Any]:
    rows = read_examples(path, None, data, set(map(str, model.labels)))
    return _compare(model, small, rows) | {"data": path}


def _on_twin(model: Classifier, small: Classifier, run: str) -> dict[str, Any]:
    """The model has trained on every row, so one that has not must stand in for it."""
    folder, data = run_folder(run), model.data_settings
    share = small.to_checkpoint().size() / model.to_checkpoint().size()
    if share == 1:  # it fitted as it was
        return {}
    if not (folder / CONFIG_NAME).is_file() or not (_is_there(data.path) or data.name):
        raise W2VError("the model has neither test data nor a run to train again")
    if not importlib.util.find_spec("torch"):
        raise W2VError("the run has no test data, and training it again needs torch")
    log.info("to measure the cost, the run is trained again without a fifth of its rows")
    twin, held = next(fold_models(resolve(read_values(folder, {}), is_stored=True), Inputs()))
    small_twin = twin.shrink(share * twin.to_checkpoint().size() / 1e6)
    about = "a fifth of the training rows, held out of a second run"
    return _compare(twin, small_twin, held) | {"data": about}


def _compare(model: Classifier, small: Classifier, rows: Examples) -> dict[str, Any]:
    reports = {
        "before": evaluate_classifier(model, rows),
        "after": evaluate_classifier(small, rows),
    }
    return {
        when: {name: report[name] for name in _FIGURES if name in report}
        for when, report in reports.items()
    }


def _print(report: dict[str, Any], out: Path, as_json: bool) -> None:
    if as_json:
        print(json.dumps(report))
        return
    print(f"wrote {out}: {report['megabytes']:.3f} MB")
    if "data" in report:
        cost = 100 * (report["before"]["accuracy"] - report["after"]["accuracy"])
        verb = "costs" if cost >= 0 else "gains"
        print(f"that {verb} {abs(cost):.2f} points of accuracy on {report['data']}")
        print(f"before: {describe(report['before'])}\nafter:  {describe(report['after'])}")
