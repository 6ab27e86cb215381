"""The part of `--help` that explains the keys, built from the settings themselves."""

import json
import textwrap
from typing import Any

from w2v_torch.config.choices import GROUPS, choices, preset
from w2v_torch.config.keys import alternatives
from w2v_torch.families.settings import all_keys


def shown(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value)


def describe_keys() -> str:
    lines = ["choices for `w2v train`:"]
    for group in GROUPS:
        lines += _entry(f"{group}=", ", ".join(choices(group)))
    lines += _entry("model._target_=my.Module", "your own, with its keys as in +model.gates=4")
    lines += _entry("optimizer._target_=", "any class such as torch.optim.RMSprop, likewise")
    lines += _entry(
        "schedule._target_=", "a function from the share of the run to that of the rate"
    )
    lines += ["", "keys, with their defaults (for skip-gram, or the first model that takes them):"]
    models = [preset("model", name) for name in ["skipgram", *choices("model")]]
    for name, field in all_keys().items():
        last = name.removeprefix("model.")
        default = next((model[last] for model in models if last in model), field.default)
        words = [one for one in alternatives(field) if isinstance(one, str)]
        text = field.metadata["help"] + (f" [{' | '.join(words)}]" if words else "")
        lines += _entry(f"{name}={shown(default)}", text)
    lines += ["", "`w2v train model=NAME --cfg job` shows a model's keys and their defaults."]
    return "\n".join(lines)


def _entry(name: str, text: str) -> list[str]:
    return textwrap.wrap(text, 100, initial_indent=f"  {name:<34}", subsequent_indent=" " * 36)
