"""From dotted keys to checked `Settings`, or to one line that names the key at fault."""

import codecs
from collections.abc import Collection, Mapping
from dataclasses import replace
from operator import attrgetter
from typing import Any

from w2v_torch.config.choices import GROUPS, preset, section_of
from w2v_torch.config.components import choose_optimizer, choose_schedule
from w2v_torch.config.keys import checked, keys_of
from w2v_torch.config.settings import (
    SHARED_KEYS,
    DataSettings,
    ModelSettings,
    Settings,
    TrainerSettings,
)
from w2v_torch.errors import W2VError, did_you_mean

_OF_DESCENT = (
    "optimizer.name", "optimizer.lr", "optimizer.weight_decay", "schedule.name", "schedule.warmup",
    "trainer.epochs", "trainer.batch_size", "trainer.backend", "trainer.checkpoint_seconds",
)  # fmt: skip
_OF_FILES = (
    "text_column",
    "label_column",
    "pair_column",
    "group_column",
    "weight_column",
    "header",
    "encoding",
)


def check_key(name: str, known: Collection[str]) -> None:
    if name not in known:
        same_ending = [one for one in known if one.split(".")[-1] == name.split(".")[-1]]
        hint = f"; did you mean {same_ending[0]!r}?" if same_ending else did_you_mean(name, known)
        raise W2VError(f"unknown key {name!r}{hint or '; `w2v --help` lists the keys'}")


def checked_keys(section: Any, prefix: str, values: Mapping[str, Any]) -> dict[str, Any]:
    keys = keys_of(section, prefix)
    for name in values:
        check_key(prefix + name, keys if prefix + name in keys else SHARED_KEYS)
    return {name: checked(prefix + name, keys[prefix + name], v) for name, v in values.items()}


def data_settings(values: Mapping[str, Any]) -> DataSettings:
    values = (preset("data", values["name"]) if values.get("name") else {}) | dict(values)
    data = DataSettings(values.pop("name", None), **checked_keys(DataSettings, "data.", values))
    try:
        "".encode(codecs.lookup(data.encoding).name)
    except LookupError:
        raise W2VError(f"data.encoding={data.encoding} is no known encoding") from None
    if data.delimiter not in (None, *"\t,;|"):
        raise W2VError(f"data.delimiter={data.delimiter!r} is not a tab, a comma, ';' or '|'")
    return data


def with_shared_keys(
    model: ModelSettings, values: Mapping[str, Any], typed: Collection[str], is_stored: bool
) -> Settings:
    """`typed` keys count as given even at their defaults. A stored run is never refused anew."""
    top = {name: v for name, v in values.items() if name.split(".")[0] not in (*GROUPS, "trainer")}
    trainer = checked_keys(TrainerSettings, "trainer.", section_of(values, "trainer"))
    settings = Settings(
        model,
        data_settings(section_of(values, "data")),
        choose_optimizer(section_of(values, "optimizer"), model),
        choose_schedule(section_of(values, "schedule")),
        TrainerSettings(**trainer),
        **checked_keys(Settings, "", top),
    )
    changed = _changed(settings, values)
    given = [
        name for name, v in values.items() if name in changed or (name in typed and v is not None)
    ]
    settings = model.settle(replace(settings, given=tuple(given)))
    for name, reason in (_unused(settings) | model.unused(settings)).items():
        if name in changed and not is_stored:
            shown = f"{name.removesuffix('.name')}={attrgetter(name)(settings)}"
            raise W2VError(f"{shown} does not apply {reason}")
    if settings.freeze and not settings.init:
        raise W2VError("freeze=true needs init=RUN, the vectors to keep")
    return settings


def _changed(settings: Settings, values: Mapping[str, Any]) -> set[str]:
    """The keys whose values are not their defaults."""
    model = settings.model
    defaults = {name: entry.default for name, entry in SHARED_KEYS.items()}
    defaults |= {f"model.{name}": preset("model", model.name)[name] for name in model.takes}
    defaults |= {"data.name": None, "optimizer.name": None, "schedule.name": "linear"}
    changed = {name for name, value in values.items() if value != defaults.get(name, value)}
    changed |= {f"{g}.name" for g in ("optimizer", "schedule") if getattr(settings, g).target}
    return changed | {f"{group}.{name}" for group in GROUPS for name in _own(settings, group)}


def _own(settings: Settings, group: str) -> Collection[str]:
    return getattr(getattr(settings, group), "own", ())


def _unused(settings: Settings) -> dict[str, str]:
    model, data = settings.model, settings.data
    unused: dict[str, str] = {}
    if not model.rates:
        unused |= dict.fromkeys(_OF_DESCENT, f"to model={model.name}, which only counts")
        if settings.trainer.device == "cuda":
            unused["trainer.device"] = f"to model={model.name}, which only counts"
    if settings.optimizer.name == "lbfgs":
        keys = ("schedule.name", "schedule.warmup", "trainer.batch_size")
        unused |= dict.fromkeys(keys, "to L-BFGS, which takes all the rows at a fixed rate")
    if not model.recommends:
        unused["data.baskets"] = "to this model; skipgram, cbow and their like can recommend"
    if data.path:
        unused["data.name"] = "beside data.path; give one of them"
    elif data.name and not data.test_path and not data.validation_path:
        keys_of_files = [f"data.{name}" for name in _OF_FILES]
        if settings.init:  # which may be a file with an encoding
            keys_of_files.remove("data.encoding")
        unused |= dict.fromkeys(keys_of_files, f"to data={data.name}; set data.path=")
    if data.header is not False:
        unused["data.delimiter"] = "without data.header=false, since a header shows it"
    return unused
