"""From what a user typed to checked `Settings`, or to one line that names the key at fault."""

import codecs
import math
import numbers
import os
from collections.abc import Mapping
from operator import attrgetter
from typing import Any, Literal, get_args, get_origin

from w2v_torch.config import GROUPS, KEYS, ModelSettings, Settings, flatten, preset
from w2v_torch.errors import W2VError, did_you_mean

_DEFAULTS = Settings()
_IDENTITY = ("model.name", "model.kind", "model.rates", "data.name", "optimizer.name")
_CLASSIFIER_KEYS = (
    "data.label_column",
    "data.pair_column",
    "data.label_separator",
    "data.merge_labels",
    "data.validation_path",
)
_FILE_KEYS = ("text_column", "label_column", "pair_column", "group_column", "header", "encoding")
_OURS = {  # for gensim's and fastText's names
    "vector_size": "dim", "size": "dim", "sg": "model", "ws": "window", "neg": "negatives",
    "alpha": "lr", "iter": "epochs", "workers": "threads", "ns_exponent": "noise_exponent",
}  # fmt: skip
_DESCENT_KEYS = ("optimizer.name", "optimizer.lr", "optimizer.weight_decay", "trainer.epochs")


def check_key(name: str) -> None:
    if name not in KEYS and name not in _IDENTITY:
        same_ending = [known for known in KEYS if known.split(".")[-1] == name.split(".")[-1]]
        hint = f"; did you mean {same_ending[0]!r}?" if same_ending else did_you_mean(name, KEYS)
        raise W2VError(f"unknown key {name!r}{hint or '; `w2v --help` lists the keys'}")


def from_keywords(keywords: Mapping[str, Any]) -> Settings:
    """Settings from the last parts of their keys, as `train` takes them."""
    full = {name.split(".")[-1]: name for name in [*KEYS, *GROUPS]}
    for name in keywords:
        if name not in full:
            hint = f"; here it is {_OURS[name]!r}" if name in _OURS else did_you_mean(name, full)
            raise W2VError(f"unknown keyword {name!r}{hint}")
    return resolve({full[name]: value for name, value in keywords.items()})


def resolve(values: Mapping[str, Any]) -> Settings:
    """Lay `values` over the defaults of the chosen model, data and optimizer, and check them."""
    given = dict(flatten(values))
    model = preset("model", given.get("model.name") or ModelSettings.name)
    data = preset("data", given["data.name"]) if given.get("data.name") else {}
    settings = Settings(given=frozenset(given))
    if given.get("optimizer.lr") is None:  # null asks for the default
        settings.given -= {"optimizer.lr"}
    for name, value in (dict(flatten({"model": model, "data": data})) | given).items():
        check_key(name)
        section, _, last = name.rpartition(".")
        if section == "model" and last not in model:
            taken = ", ".join(other for other in model if f"model.{other}" in KEYS)
            raise W2VError(f"{name} does not apply to model={model['name']}, which takes {taken}")
        if name in KEYS:
            value = _checked(name, value)
        if value is not None or name in KEYS:
            setattr(getattr(settings, section) if section else settings, last, value)
    _check_together(settings)
    return settings


def alternatives(name: str) -> list[Any]:
    """The types and literal values that a key accepts."""
    kind = KEYS[name].type
    kinds = [kind] if get_origin(kind) is Literal else get_args(kind) or [kind]
    return [
        item
        for one in kinds
        for item in (get_args(one) if get_origin(one) is Literal else [get_origin(one) or one])
    ]


def describe_values(name: str) -> str:
    low, high = KEYS[name].metadata["low"], KEYS[name].metadata["high"]
    span = f" from {low:,} to {high:,}" if high < math.inf else f" from {low:,}"
    words = {int: f"a whole number{span}", float: f"a number{span}", bool: "true or false"}
    words |= {str: "text", dict: "a mapping", type(None): "null"}
    return " or ".join(words.get(one, one) for one in alternatives(name))


def _is_number(value: Any) -> bool:
    return isinstance(value, numbers.Real) and not isinstance(value, bool) and math.isfinite(value)


def _checked(name: str, value: Any) -> Any:
    allowed, limits = alternatives(name), KEYS[name].metadata
    if isinstance(value, os.PathLike):
        value = os.fspath(value)
    if name.endswith("_column") and _is_number(value):
        return str(value)
    if _is_number(value) and limits["low"] <= value <= limits["high"]:
        if float in allowed:
            return float(value)
        if int in allowed and value == int(value):
            return int(value)
    if isinstance(value, Mapping) and dict in allowed:
        weights = {str(label): float(w) for label, w in value.items() if _is_number(w) and w > 0}
        if len(weights) == len(value):
            return weights
    is_plain = isinstance(value, str | bool | None) and value != ""
    if is_plain and (type(value) in allowed or value in allowed):
        return value
    raise W2VError(f"{name}={value!r}: it must be {describe_values(name)}")


def _check_together(settings: Settings) -> None:
    """Refuse what the chosen model would have to ignore."""
    model, optimizer = settings.model, settings.optimizer
    unused = [] if model.kind == "classifier" else [*_CLASSIFIER_KEYS]
    if not model.rates:
        unused += [*_DESCENT_KEYS, "trainer.backend"]
        unused += ["trainer.device"] if settings.trainer.device == "cuda" else []
    if not model.rates or model.kind != "vectors":
        unused += ["init"]
    for name in unused:
        if (value := attrgetter(name)(settings)) != attrgetter(name)(_DEFAULTS):
            shown = f"{name.removesuffix('.name')}={value}"
            fix = "; for a classifier, add model=softmax_regression" * (name in _CLASSIFIER_KEYS)
            raise W2VError(f"{shown} does not apply to model={model.name}{fix}")
    if model.rates:
        optimizer.name = preset("optimizer", optimizer.name or next(iter(model.rates)))["name"]
        if optimizer.name not in model.rates:
            taken = ", ".join(model.rates)
            raise W2VError(f"optimizer={optimizer.name}: model={model.name} takes {taken}")
        optimizer.lr = model.rates[optimizer.name] if optimizer.lr is None else optimizer.lr
    if (
        settings.data.groups
        and model.kind != "classifier"
        and "data.tokenizer" not in settings.given
    ):
        settings.data.tokenizer = "items"
    if settings.freeze and not settings.init:
        raise W2VError("freeze=true needs init=RUN, the vectors to keep")
    if model.max_n and model.max_n < model.min_n:
        raise W2VError(f"model.max_n={model.max_n} is under model.min_n={model.min_n}")
    try:
        "".encode(codecs.lookup(settings.data.encoding).name)
    except LookupError:
        raise W2VError(f"data.encoding={settings.data.encoding} is no known encoding") from None
