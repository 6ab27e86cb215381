"""`w2v train` and `w2v resume`."""

import logging
import os
import re
from argparse import Namespace
from pathlib import Path
from typing import Any

from w2v_torch.cli import hydra_config, report
from w2v_torch.cli.hydra_config import Overrides
from w2v_torch.config import Settings, as_yaml
from w2v_torch.errors import W2VError, printable, shell_quote

log = logging.getLogger(__name__)

_LAUNCHED = "RANK" in os.environ and "WORLD_SIZE" in os.environ and "MASTER_ADDR" in os.environ


def train(arguments: Namespace) -> None:
    groups = hydra_config.own_groups(arguments.config_dir)
    trials = hydra_config.expand(arguments.overrides, arguments.multirun, groups)
    if arguments.multirun:
        _sweep(trials, arguments)
    else:
        _run(_settings(trials[0], arguments), arguments)


def _settings(trial: Overrides, arguments: Namespace) -> Settings:
    return hydra_config.settings_for(trial, arguments.config_dir, arguments.config_name)


def _sweep(trials: list[Overrides], arguments: Namespace) -> None:
    if not trials:
        raise W2VError("the sweep has no trials")
    varied = [key for key in trials[0] if len({trial[key] for trial in trials}) > 1]
    summary, failures = [], 0
    for number, trial in enumerate(trials):
        label = " ".join(f"{key}={trial[key]}" for key in varied)
        name = re.sub(r"[^\w.=-]+", "_", f"{number} {label}")[:100].rstrip("_")
        log.info(f"trial {number + 1} of {len(trials)}: {label}")
        try:
            settings = _settings(trial, arguments)
            if settings.out and "out" not in varied:
                settings.out = os.path.join(settings.out, name)
            summary += [f"  {label}  {line}" for line in _run(settings, arguments, name)]
        except W2VError as error:
            report(error)
            failures += 1
    if summary:
        print("\nthe trials' scores:", *summary, sep="\n")
    if failures:
        raise W2VError(f"{failures} of {len(trials)} trials failed")


def _run(settings: Settings, arguments: Namespace, trial: str = "") -> list[str]:
    """Return the lines that give its scores."""
    if arguments.cfg:
        print(as_yaml(settings.to_dict()), end="")
        return []
    from w2v_torch.storage.runs import check_paths

    check_paths(settings)  # before the wait for torch
    from w2v_torch.training.run import start_run

    model, folder = start_run(settings, keep=True, launched=_LAUNCHED, trial=trial)
    return _conclude(model, folder) if folder else []


def resume(arguments: Namespace) -> None:
    from w2v_torch.storage.runs import run_folder

    folder = run_folder(arguments.run)
    from w2v_torch.training.run import resume_run

    model = resume_run(folder, launched=_LAUNCHED)
    if not _LAUNCHED or os.environ["RANK"] == "0":
        _conclude(model, folder)


def _conclude(model: Any, folder: Path) -> list[str]:
    from w2v_torch.evaluation.report import headline

    print(f"saved: {folder}")
    scores = headline(model)
    for line in scores:
        print(f"score: {line}")
    print(f"next:  {_next_command(model, shell_quote(str(folder)))}")
    return scores


def _next_command(model: Any, run: str) -> str:
    if model.kind == "classifier":
        return f"w2v top {run}\nor:    w2v predict {run} FILE"
    if model.kind == "language_model":
        return f"echo {shell_quote(printable(model.words[0]))} | w2v predict {run} -k 5"
    word = printable("freedom" if "freedom" in model else model.content_words(1)[0])
    return f"w2v neighbors {run} {'-- ' * word.startswith('-')}{shell_quote(word)}"
