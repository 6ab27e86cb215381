"""`w2v train` and `w2v resume`."""

import os
import re
import tempfile
from argparse import Namespace
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

lazy from hydra.core.override_parser.types import Quote, QuotedString

from w2v_torch.cli import find_code_in
from w2v_torch.cli.overrides import Typed, as_override, literal, read_arguments, unquoted
from w2v_torch.config import Settings
from w2v_torch.config.choices import as_yaml
from w2v_torch.config.settings import Inputs
from w2v_torch.config.targets import import_target
from w2v_torch.errors import W2VError, shell_quote
from w2v_torch.families.settings import resolve
from w2v_torch.storage.names import FILE_NAME
lazy from w2v_torch.cli.launching import launch, values_of
lazy from w2v_torch.cli.sweeps import RECORDS, Trial, is_loss, summarize
lazy from w2v_torch.evaluation.report import describe
lazy from w2v_torch.families.running import resume_run, start_run
lazy from w2v_torch.families.scoring import scores_of
lazy from w2v_torch.storage.runs import check_paths, check_unused, new_folder, run_folder

_DISTRIBUTED = all(name in os.environ for name in ("RANK", "WORLD_SIZE", "MASTER_ADDR"))
_IS_FIRST = not _DISTRIBUTED or os.environ["RANK"] == "0"


def train(arguments: Namespace) -> None:
    folder = arguments.config_dir
    places = _places_of_code(arguments)
    find_code_in(*places)
    typed = read_arguments(arguments.overrides, folder)
    overrides = {k: as_override(k, v, arguments.multirun, folder) for k, v in typed.values.items()}
    given = [f"{key}.name" if "." not in key else key for key in typed.values] + list(typed.values)
    settings_of = partial(_settings, typed=given, places=places)
    start = partial(launch, folder=folder, name=arguments.config_name, sweep=arguments.multirun)
    passed = [override for override, _ in overrides.values()] + typed.for_hydra
    if arguments.multirun and not arguments.cfg:
        fixed = [key for key, (_, is_swept) in overrides.items() if not is_swept]
        _sweep(start, passed, typed, fixed, settings_of)
        return
    composed: list[Any] = []
    with tempfile.TemporaryDirectory() as nowhere:
        if arguments.multirun:
            passed = [one for one in passed if not one.startswith("hydra")] + _sweep_in(nowhere)
        start(lambda config: composed.append(_or_error(values_of, config)), passed)
    for values in composed:
        if isinstance(values, W2VError):
            raise values
        if arguments.cfg:
            print(as_yaml(settings_of(values).to_dict()), end="")
        else:
            _run(settings_of(values))


def _places_of_code(arguments: Namespace) -> list[str]:
    """A run's folder may serve as --config-dir, but no code is taken from it."""
    folder = arguments.config_dir
    is_own = folder and not Path(folder, FILE_NAME).exists()
    return [os.getcwd(), *([os.path.abspath(folder)] if is_own else [])]


def _or_error(function: Any, config: Any) -> Any:
    """Hydra would print its own lines about an error."""
    try:
        return function(config)
    except W2VError as error:
        return error


def _settings(values: dict[str, Any], typed: list[str], places: list[str]) -> Settings:
    find_code_in(*places)  # again, since a launcher may have started this process
    return replace(resolve(values, typed), always_kept=True)


def _sweep_in(folder: object) -> list[str]:
    quoted = QuotedString(literal(os.path.abspath(str(folder))), Quote.single).with_quotes()
    return [f"hydra.sweep.dir={quoted}", "hydra.sweep.subdir=."]


def _sweep(start: Any, passed: list[str], typed: Typed, fixed: list[str], settings_of: Any) -> None:
    out = unquoted(typed.values["out"]) if "out" in fixed else None
    objective = typed.values.get("objective", "loss/")
    is_optuna = "hydra/sweeper=optuna" in passed and not any(".direction=" in one for one in passed)
    if is_optuna and not is_loss(objective):
        passed = [*passed, "hydra.sweeper.direction=maximize"]
    with ExitStack() as stack:
        if not _IS_FIRST:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        elif out and not re.search(r"\$\{|^null$", out):
            check_unused(out)
            folder = Path(out).expanduser()
        else:
            folder = new_folder("sweep")
        try:
            (folder / RECORDS).mkdir(parents=True)
        except FileExistsError:
            raise W2VError(f"out={out} already holds a sweep; name another") from None
        stack.callback(_remove_if_empty, folder / RECORDS)
        start(Trial(folder, fixed, settings_of, _run, out), [*passed, *_sweep_in(folder)])
        if _IS_FIRST:
            summarize(folder)


def _remove_if_empty(records: Path) -> None:
    """A sweep that never began must not block its folder."""
    if not any(records.iterdir()):
        records.rmdir()


def _run(settings: Settings) -> dict[str, float]:
    settings = check_paths(settings if _IS_FIRST else replace(settings, out=None))  # before torch
    return _conclude(start_run(settings, Inputs(), distributed=_DISTRIBUTED))


def resume(arguments: Namespace) -> None:
    folder = run_folder(arguments.run)
    targets = own_targets(arguments)
    _conclude(resume_run(folder, Inputs(), targets, distributed=_DISTRIBUTED))


def own_targets(arguments: Namespace) -> dict[str, Any]:
    """The user's classes, which a run only names."""
    names = (arguments.module, arguments.optimizer, arguments.schedule)
    pairs = zip(("model", "optimizer", "schedule"), names, strict=True)
    return {group: import_target(name, group) for group, name in pairs}


def _conclude(run: Any) -> dict[str, float]:
    if not _IS_FIRST:
        return dict(run.figures)
    print(f"saved: {run.folder}")
    for name, scores in run.scores().items():
        print(f"score: {name}: {describe(scores)}")
    command = scores_of(run.model).next_command(run.model, shell_quote(str(run.folder)))
    print(f"next:  {command}", flush=True)
    return dict(run.figures)
