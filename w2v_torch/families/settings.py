"""From a user's values to settings: find the model's family, then check every key."""

import importlib
from collections.abc import Collection, Mapping
from dataclasses import Field
from functools import cache
from typing import Any, cast

lazy from torch import nn

from w2v_torch.config import ModelSettings, Settings
from w2v_torch.config.choices import IDENTITY, choices, flatten, our_models, preset, section_of
from w2v_torch.config.keys import checked, keys_of
from w2v_torch.config.keywords import dotted_keys
from w2v_torch.config.resolving import check_key, with_shared_keys
from w2v_torch.config.settings import SHARED_KEYS
from w2v_torch.config.targets import check_arguments, dotted_name, import_target, parameters
from w2v_torch.errors import W2VError

DEFAULT_MODEL, DEFAULT_CLASSIFIER = "skipgram", "softmax_regression"


def family_of(name: str) -> Any:
    """The `ModelKeys` of one of our models."""
    return importlib.import_module(f"{__package__}.{preset('model', name)['family']}").ModelKeys


@cache
def all_keys() -> dict[str, Field[Any]]:
    found: dict[str, Field[Any]] = {}
    for name in [DEFAULT_MODEL, *choices("model")]:
        found |= {k: v for k, v in keys_of(family_of(name), "model.").items() if k not in found}
    return found | SHARED_KEYS


def from_keywords(keywords: Mapping[str, Any]) -> Settings:
    values = dotted_keys(keywords, section_of(all_keys(), "model"))
    return resolve(values, typed=values)


def resolve(
    values: Mapping[str, Any], typed: Collection[str] = (), is_stored: bool = False
) -> Settings:
    """Lay nested or dotted `values` over the defaults of their choices, and check them."""
    dotted = dict(flatten(values))
    return with_shared_keys(_model_settings(section_of(dotted, "model")), dotted, typed, is_stored)


def model_for(target: Any) -> str:
    """The model whose keys a class takes: the one that it extends, or the first that it fits."""
    if not isinstance(target, type) or not hasattr(target, "named_parameters"):
        raise W2VError(f"the model {target!r:.60} must be a class that extends torch.nn.Module")
    ours, module = our_models(), cast(Any, target)
    extended = [ours[base] for base in target.__mro__ if base in ours]
    is_classifier = hasattr(target, "scores") or "rows" in parameters(module.forward)
    return extended[0] if extended else DEFAULT_CLASSIFIER if is_classifier else DEFAULT_MODEL


def _model_settings(values: dict[str, Any]) -> ModelSettings:
    name, target = values.get("name"), values.get("_target_")
    if "class" in values and target is None:
        raise W2VError(
            f"this run has its own module, {values['class']}, and a run never causes an import; "
            "give the class again with module= or --module (to w2v train: model._target_=)"
        )
    if target is not None and target != preset("model", name or DEFAULT_MODEL)["_target_"]:
        target = import_target(target, "model._target_")
        closest = model_for(target)
        if target in our_models() or not name:
            name = closest
    defaults = preset("model", name := name or DEFAULT_MODEL)
    family, takes = family_of(name), tuple(key for key in defaults if key not in IDENTITY)
    keys = keys_of(family)
    ours = {key: checked(f"model.{key}", keys[key], (defaults | values)[key]) for key in takes}
    own = {key: value for key, value in values.items() if key not in (*IDENTITY, *takes)}
    rates = values.get("rates") or defaults.get("rates", {})
    if not isinstance(target, type) or target is import_target(defaults["_target_"]):
        if own:
            key = next(iter(own))
            check_key(f"model.{key}", all_keys())
            raise W2VError(
                f"model.{key} does not apply to model={name}, which takes {', '.join(takes)}"
            )
        return family(name=name, target=defaults["_target_"], takes=takes, rates=rates, **ours)

    _check_methods(target, name, family.needs)
    own = check_arguments("model", target, own, 2, ours)
    if rates and rates == defaults["rates"]:  # Adam suits a module that we know nothing of
        is_ours = issubclass(target, import_target(defaults["_target_"]))
        rates = {"adam": rates["adam"]} | dict(rates if is_ours else family.own_rates)
    return family(name=name, target=target, own=own, takes=takes, rates=rates, **ours)


def _check_methods(target: Any, name: str, needs: tuple[str, ...]) -> None:
    if not needs:
        raise W2VError(f"model={name} only counts, so it takes no module of your own")
    for need in needs:
        method = need.partition("(")[0]
        if getattr(target, method, nn.Module.forward) is nn.Module.forward:
            raise W2VError(
                f"{dotted_name(target)} has no `{method}`; it needs {' and '.join(needs)}"
            )
    if len(parameters(target)) < 2:
        raise W2VError(
            f"{dotted_name(target)} must be built as (vocabulary_size, dim, ...) for words, "
            "or as (features, classes, ...) for labels"
        )
