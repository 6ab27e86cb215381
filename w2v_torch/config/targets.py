"""Classes and functions that a `_target_` names, and the arguments that they take."""

import inspect
import json
import pkgutil
from collections.abc import Mapping
from typing import Any

from w2v_torch.errors import W2VError, did_you_mean

_VARIABLE = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)


def import_target(target: Any, key: str = "_target_") -> Any:
    """Only the user's own command, config folder or Python may supply `target`, never a run."""
    if not isinstance(target, str):
        return target
    try:
        return pkgutil.resolve_name(target)
    except Exception as error:  # whatever the user's file raises as it is imported
        raise W2VError(
            f"{key}={target} cannot be imported ({type(error).__name__}: {error}); write it as "
            "FILE.Class, with FILE.py in this folder, in --config-dir or on PYTHONPATH"
        ) from error


def dotted_name(target: Any) -> str:
    named = target if hasattr(target, "__qualname__") else type(target)
    module = named.__module__ or "__main__"
    module = "torch.optim" if module.startswith("torch.optim.") else module
    return f"{module}.{named.__qualname__}"


def parameters(target: Any) -> dict[str, inspect.Parameter]:
    """A constructor that passes `**keywords` on also takes those of its base class."""
    found: dict[str, inspect.Parameter] = {}
    for layer in target.__mro__ if isinstance(target, type) else [target]:
        declared = inspect.signature(layer).parameters
        found |= {n: p for n, p in declared.items() if p.kind not in _VARIABLE and n not in found}
        if all(parameter.kind != parameter.VAR_KEYWORD for parameter in declared.values()):
            break
    return found


def taken_by(target: Any, values: Mapping[str, Any]) -> dict[str, Any]:
    names = parameters(target)
    return {name: value for name, value in values.items() if name in names and value is not None}


def check_arguments(
    section: str, target: Any, own: Mapping[str, Any], supplied: int, ours: Mapping[str, Any]
) -> dict[str, Any]:
    """`own` as plain values. We give the first `supplied` arguments, and those named in `ours`."""
    rest = dict(list(parameters(target).items())[supplied:])
    for name in own:
        if name not in rest:
            hint = did_you_mean(name, [*rest, *ours]) or f"; it takes {', '.join(rest) or 'none'}"
            raise W2VError(f"{section}.{name}: {dotted_name(target)} has no such argument{hint}")
    for name, parameter in rest.items():
        if parameter.default is parameter.empty and name not in own and name not in ours:
            raise W2VError(f"{dotted_name(target)} needs an argument: add +{section}.{name}=")
    try:
        return dict(json.loads(json.dumps(own, default=lambda number: number.item())))
    except AttributeError, ValueError, TypeError, RuntimeError:
        raise W2VError(
            f"the arguments of {dotted_name(target)} are saved with the run, so they must be "
            "numbers, text or lists of them; set any other in a subclass"
        ) from None
