"""From Python's keywords, which are the last parts of the keys, to dotted keys."""

from collections.abc import Collection, Mapping
from functools import partial
from typing import Any

from w2v_torch.config.choices import GROUPS
from w2v_torch.config.components import TORCH_NAMES, optimizer_class
from w2v_torch.config.settings import SHARED_KEYS
from w2v_torch.config.targets import import_target, parameters
from w2v_torch.errors import W2VError, did_you_mean

_OURS = {  # for gensim's and fastText's names
    "vector_size": "dim", "size": "dim", "sg": "model", "ws": "window", "neg": "negatives",
    "alpha": "lr", "iter": "epochs", "workers": "threads", "ns_exponent": "noise_exponent",
}  # fmt: skip


def dotted_keys(keywords: Mapping[str, Any], model_keys: Collection[str]) -> dict[str, Any]:
    """A keyword that is not ours goes to the model, optimizer or schedule that has it."""
    values: dict[str, Any] = {}
    for group in GROUPS:
        values |= _choice(group, keywords.get(group))
    shared = {name.split(".")[-1]: name for name in SHARED_KEYS}
    for name, value in keywords.items():
        if name not in GROUPS:
            values[shared.get(name) or _owner(name, values, model_keys, shared)] = value
    return values


def _choice(group: str, choice: Any) -> dict[str, Any]:
    if choice is None:
        return {}
    if isinstance(choice, partial):
        bound = {f"{group}.{name}": value for name, value in choice.keywords.items()}
        return {f"{group}._target_": choice.func} | bound
    if group == "data" or (isinstance(choice, str) and "." not in choice):
        return {f"{group}.name": choice}
    return {f"{group}._target_": import_target(choice, group)}


def _owner(
    name: str, values: Mapping[str, Any], model_keys: Collection[str], shared: Collection[str]
) -> str:
    targets = {group: values.get(f"{group}._target_") for group in GROUPS}
    if name not in model_keys and values.get("optimizer.name") in TORCH_NAMES:
        targets["optimizer"] = optimizer_class(values["optimizer.name"])
    takes = {group: parameters(target) for group, target in targets.items() if callable(target)}
    owners = [group for group in takes if name in takes[group]]
    if len(owners) > 1:
        raise W2VError(
            f"both the {owners[0]} and the {owners[1]} take {name!r}; "
            f"give it as {owners[0]}=functools.partial(..., {name}=...)"
        )
    if owners or name in model_keys:
        return f"{owners[0] if owners else 'model'}.{name}"
    known = [*shared, *model_keys, *GROUPS, *(one for names in takes.values() for one in names)]
    hint = f"; here it is {_OURS[name]!r}" if name in _OURS else did_you_mean(name, known)
    raise W2VError(f"unknown keyword {name!r}{hint}")
