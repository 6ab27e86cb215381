"""`w2v train` and `w2v resume`."""

import logging
import os
import re
import shlex
from argparse import Namespace
from pathlib import Path
from typing import Any

from w2v_torch.cli import hydra_config
from w2v_torch.cli.main import report
from w2v_torch.config import Settings, as_yaml
from w2v_torch.errors import W2VError

log = logging.getLogger(__name__)

_LAUNCHED = "RANK" in os.environ and "WORLD_SIZE" in os.environ and "MASTER_ADDR" in os.environ


def train(arguments: Namespace) -> int:
    folder, sweep = arguments.config_dir, arguments.multirun
    trials = hydra_config.expand(arguments.overrides, sweep, hydra_config.own_groups(folder))
    varied = (
        [key for key in trials[0] if len({trial[key] for trial in trials}) > 1] if trials else []
    )
    failures = 0
    for number, trial in enumerate(trials):
        label = " ".join(f"{key}={trial[key]}" for key in varied)
        if sweep:
            log.info(f"trial {number + 1} of {len(trials)}: {label}")
        try:
            settings = hydra_config.settings_for(trial, folder, arguments.config_name)
            name = re.sub(r"[^\w.=-]+", "_", f"{number} {label}")[:100].rstrip("_") if sweep else ""
            if settings.out and sweep and "out" not in varied:
                settings.out = os.path.join(settings.out, name)
            if arguments.cfg:
                print(as_yaml(settings.to_dict()), end="")
            else:
                _run(settings, name)
        except W2VError as error:
            if not sweep:
                raise
            report(error)
            failures += 1
    if failures or not trials:
        raise W2VError(f"{failures} of {len(trials)} trials failed")
    return 0


def _run(settings: Settings, trial: str) -> None:
    from w2v_torch.storage.runs import check_paths

    check_paths(settings)  # before the wait for torch
    from w2v_torch.training.run import start_run

    model, folder = start_run(settings, keep=True, launched=_LAUNCHED, trial=trial)
    if folder:
        _conclude(model, folder)


def resume(arguments: Namespace) -> None:
    from w2v_torch.storage.runs import run_folder

    folder = run_folder(arguments.run)
    from w2v_torch.training.run import resume_run

    model = resume_run(folder, launched=_LAUNCHED)
    if not _LAUNCHED or os.environ["RANK"] == "0":
        _conclude(model, folder)


def _conclude(model: Any, folder: Path) -> None:
    from w2v_torch.evaluation.report import headline

    print(f"saved: {folder}")
    for line in headline(model):
        print(f"score: {line}")
    run, kind = shlex.quote(str(folder)), model.model_settings.kind
    if kind == "vectors":
        word = "freedom" if "freedom" in model else model.words[len(model) // 20]
        print(f"next:  w2v neighbors {run} {'-- ' * word.startswith('-')}{shlex.quote(word)}")
    elif kind == "classifier" and model.featurizer.paired:
        print(f"next:  w2v top {run}")
    else:
        print(f"next:  echo 'we will cut taxes' | w2v predict {run}")
