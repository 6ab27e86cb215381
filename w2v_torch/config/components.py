"""The optimizer and the schedule: one of our choices, or the user's own, with its arguments."""

from collections.abc import Mapping
from typing import Any

lazy from torch import optim

from w2v_torch.config.choices import choices, preset
from w2v_torch.config.keys import checked, keys_of
from w2v_torch.config.settings import ModelSettings, OptimizerSettings, ScheduleSettings
from w2v_torch.config.targets import check_arguments, dotted_name, import_target, parameters
from w2v_torch.errors import W2VError

# Our choices, by the torch class whose arguments they take.
TORCH_NAMES = {
    "sgd": "SGD",
    "adagrad": "Adagrad",
    "adam": "SparseAdam",
    "adamw": "SparseAdam",
    "lbfgs": "LBFGS",
}
_THE_SAME = {
    "torch.optim.SGD": "sgd",
    "torch.optim.Adagrad": "adagrad",
    "torch.optim.LBFGS": "lbfgs",
}


def _split(section: Any, group: str, values: Mapping[str, Any]) -> tuple[dict[str, Any], ...]:
    """Our keys, checked, and the others."""
    keys = keys_of(section)
    ours = {n: checked(f"{group}.{n}", keys[n], v) for n, v in values.items() if n in keys}
    return ours, {n: v for n, v in values.items() if n not in (*keys, "name", "_target_")}


def _not_given(group: str, name: str) -> W2VError:
    return W2VError(
        f"this run has its own {group}, {name}, and a run never causes an import; give it again "
        f"with {group}= or --{group} (to w2v train: {group}._target_=)"
    )


def optimizer_class(name: str) -> Any:
    """One of torch's, by our name for it or by its own. Nothing else is imported."""
    found = getattr(optim, TORCH_NAMES.get(name, name.removeprefix("torch.optim.")), None)
    if not isinstance(found, type) or not issubclass(found, optim.Optimizer):
        raise _not_given("optimizer", name)
    return found


def choose_optimizer(values: Mapping[str, Any], model: ModelSettings) -> OptimizerSettings:
    ours, own = _split(OptimizerSettings, "optimizer", values)
    name, target = values.get("name") or next(iter(model.rates), None), None
    if values.get("_target_"):
        target = import_target(values["_target_"], "optimizer._target_")
    elif name and "." in name:
        target = optimizer_class(name)
    elif name and "_target_" in preset("optimizer", name):
        target = import_target(preset("optimizer", name)["_target_"])
    if target is not None:
        if not isinstance(target, type) or not hasattr(target, "step"):
            raise W2VError(
                f"the optimizer {target!r:.60} is not a class such as torch.optim.RMSprop"
            )
        name = _THE_SAME.get(dotted_name(target), dotted_name(target))
        target = None if name in choices("optimizer") else target
    if own or target:
        own = check_arguments(
            "optimizer", target or optimizer_class(name or "sgd"), own, 1, {"lr": 0}
        )
    if name and model.rates:
        if not target and name not in model.rates:
            raise W2VError(f"optimizer={name}: model={model.name} takes {', '.join(model.rates)}")
        if ours.get("lr") is None:
            ours["lr"] = _default_rate(name, target, own, model)
    return OptimizerSettings(name, target, own, **ours)


def _default_rate(name: str, target: Any, own: Mapping[str, Any], model: ModelSettings) -> float:
    short = name.removeprefix("torch.optim.").removeprefix("Sparse").lower()
    if short in model.rates:
        momentum = own.get("momentum", 0)  # which lengthens the steps by 1 / (1 - momentum)
        is_usual = isinstance(momentum, float) and 0 < momentum < 1
        return model.rates[short] * (1 - momentum if is_usual else 1)
    default = getattr(parameters(target).get("lr"), "default", None)
    if not isinstance(default, int | float):
        raise W2VError(
            f"{name} must take an argument `lr`; if it has no default, set optimizer.lr="
        )
    return float(default)


def choose_schedule(values: Mapping[str, Any]) -> ScheduleSettings:
    name, target = values.get("name") or "linear", values.get("_target_")
    if target is None and "." in name:
        raise _not_given("schedule", name)
    defaults = preset("schedule", name) if target is None else {}
    ours, own = _split(ScheduleSettings, "schedule", defaults | dict(values))
    if target is None:
        if own:
            raise W2VError(
                f"unknown key 'schedule.{next(iter(own))}'; schedule={name} takes warmup"
            )
        return ScheduleSettings(name, **ours)
    target = import_target(target, "schedule._target_")
    if not callable(target) or "optimizer" in parameters(target):
        raise W2VError(
            "a schedule is a function from the share of the run that is done to a share of the "
            f"rate, such as `lambda done: 1 - done`, and {dotted_name(target)} is not"
        )
    own = check_arguments("schedule", target, own, 0 if isinstance(target, type) else 1, {})
    return ScheduleSettings(dotted_name(target), target, own, **ours)
