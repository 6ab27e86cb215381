"""`w2v train -m`: a folder for each trial, the figure that a sweeper sees, and the summary."""

import csv
import json
import logging
import math
import os
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, get_args

from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig
lazy from joblib import effective_n_jobs

from w2v_torch.cli import log_to_stderr, report
from w2v_torch.cli.launching import values_of
from w2v_torch.cli.spreadsheets import for_spreadsheet
from w2v_torch.config import Settings
from w2v_torch.config.settings import Figure
from w2v_torch.errors import W2VError, printable
from w2v_torch.hardware import usable_cores

log = logging.getLogger(__name__)

FIGURES = get_args(Figure)  # in the order in which one is chosen by default
RECORDS, SUMMARY = ".trials", "summary.tsv"
# A held-out window's loss means the same in two trials only if they differ in nothing but these.
_KEEP_THE_LOSS = ("optimizer", "schedule", "trainer.", "seed", "out", "model.dim", "init", "freeze")


def is_loss(figure: str) -> bool:
    return figure.startswith("loss/")


def default_figure(available: set[str], swept: list[str], own_keys: list[str]) -> str | None:
    comparable = all(key.startswith(_KEEP_THE_LOSS) or key in own_keys for key in swept)
    order = (
        FIGURES if comparable else sorted(FIGURES, key=["loss/held_out", "loss/train"].__contains__)
    )
    return next((figure for figure in order if figure in available), None)


@dataclass
class Trial:
    """What Hydra calls, perhaps in another process. A failure is recorded, and ends nothing."""

    folder: Path
    fixed: list[str]  # the keys that were typed with one value
    settings_of: Callable[[dict[str, Any]], Settings]
    run: Callable[[Settings], Any]
    out: str | None  # as it was typed

    def __call__(self, config: DictConfig) -> float:
        hydra = HydraConfig.get()
        pairs = (override.lstrip("+").partition("=") for override in hydra.overrides.task)
        swept = {key: value.strip("'") for key, _, value in pairs if key not in self.fixed}
        record: dict[str, Any] = {"number": hydra.job.num, "keys": swept, "figures": {}}
        with log_to_stderr():
            log.info(f"trial {hydra.job.num}: {label_of(swept)}")
            try:
                record |= self._train(values_of(config), swept, hydra)
            except Exception as error:  # also the user's own, from a module
                is_ours = isinstance(error, W2VError | OSError | MemoryError)
                record["error"] = str(error) if is_ours else f"{type(error).__name__}: {error}"
                report(record["error"])
        if os.environ.get("RANK", "0") == "0":
            (self.folder / RECORDS / f"{hydra.job.num}.json").write_text(json.dumps(record))
        return _for_the_sweeper(record, hydra.sweeper.get("direction"))

    def _train(self, values: dict[str, Any], swept: dict[str, str], hydra: Any) -> dict[str, Any]:
        settings = self.settings_of(values)
        out = self._folder_for(settings, swept, hydra.job.num)
        settings = replace(settings, out=out, swept=tuple(swept))
        if not settings.trainer.threads and "Joblib" in hydra.launcher["_target_"]:
            threads = max(usable_cores() // effective_n_jobs(hydra.launcher.n_jobs), 1)
            settings = settings.where("trainer", threads=threads)
        figures = {name: v for name, v in self.run(settings).items() if name in FIGURES}
        own_keys = [f"model.{name}" for name in settings.model.own]
        chosen = settings.objective or default_figure(set(figures), list(swept), own_keys)
        if settings.objective and chosen not in figures:
            log.warning(f"this run has no {chosen}; it has {', '.join(figures) or 'no figure'}")
        return {"folder": out, "figures": figures, "objective": chosen}

    def _folder_for(self, settings: Settings, swept: dict[str, str], number: int) -> str:
        """An `out` that tells the trials apart is used as it is. Any other holds their folders."""
        named = set(re.findall(r"\$\{(?:hydra:)?([\w./]+)\}", self.out or ""))
        named |= {key.removesuffix(".name") for key in named}
        if settings.out and (
            "out" in swept or "job.num" in named or (named and named >= set(swept))
        ):
            return settings.out
        name = re.sub(r"[^\w.=-]+", "_", f"{number} {label_of(swept)}")[:100].rstrip("_")
        return os.path.join(settings.out or self.folder, name)


def label_of(keys: dict[str, str]) -> str:
    def short(value: str) -> str:
        return f"{float(value):.4g}" if re.fullmatch(r"\d*\.\d{7,}(e-\d+)?", value) else value

    return " ".join(f"{key}={short(value)}" for key, value in keys.items())


def _for_the_sweeper(record: dict[str, Any], direction: Any) -> float:
    """The figure, negated if the sweeper would otherwise seek the worst."""
    seeks_largest = "max" in str(direction)
    value = record["figures"].get(record.get("objective"))
    if value is None:
        return -math.inf if seeks_largest else math.inf
    is_opposed = direction is not None and seeks_largest == is_loss(record["objective"])
    return float(-value if is_opposed else value)


def summarize(folder: Path) -> None:
    """Print the trials, best first, and write the same table to the sweep's folder."""
    records = [json.loads(path.read_text()) for path in (folder / RECORDS).iterdir()]
    records.sort(key=lambda record: record["number"])
    finished = [record for record in records if "error" not in record]
    columns = [name for name in FIGURES if any(name in record["figures"] for record in finished)]
    objective = _shared_objective(finished)
    if objective:
        sign = 1 if is_loss(objective) else -1
        finished.sort(key=lambda record: sign * record["figures"].get(objective, sign * math.inf))
        columns.sort(key=objective.__ne__)
    failed = [record for record in records if "error" in record]
    table = [["trial", "keys", *columns, "folder"]]
    for record in finished + failed:
        figures = [f"{record['figures'][n]:.4f}" if n in record["figures"] else "" for n in columns]
        last = record.get("folder") or f"failed: {record['error']}"
        table.append([str(record["number"]), label_of(record["keys"]), *figures, last])
    with (folder / SUMMARY).open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, "excel-tab").writerows([map(for_spreadsheet, row) for row in table])
    _print_table(table)
    if objective:
        best, way = finished[0], "lowest" if is_loss(objective) else "highest"
        print(f"best:  {printable(label_of(best['keys']))}, in {best['folder']}", end=", ")
        print(f"with the {way} {objective}: {best['figures'][objective]:.4f}")
    elif finished:
        print("these trials share no figure to rank them by; set data.test_path= or objective=")
    if failed:
        raise W2VError(f"{len(failed)} of {len(records)} trials failed")


def _shared_objective(finished: list[dict[str, Any]]) -> str | None:
    chosen = {record["objective"] for record in finished}
    scored = [set(record["figures"]) for record in finished]
    if len(chosen) == 1:
        [figure] = chosen
        return figure if any(figure in figures for figures in scored) else None
    return default_figure(set.intersection(*scored), ["model"], []) if scored else None


def _print_table(table: list[list[str]]) -> None:
    rows = [list(map(printable, row)) for row in table]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    print()
    for row in rows:
        print("  ".join(map(str.ljust, row, widths, strict=True)).rstrip())
