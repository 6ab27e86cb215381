"""The part of `--help` that explains the keys, built from the settings themselves."""

import json
import textwrap
from typing import Any

from w2v_torch.config import GROUPS, KEYS, choices, preset
from w2v_torch.resolving import alternatives


def shown(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value)


def describe_keys() -> str:
    lines = ["choices for `w2v train`:"]
    for group in GROUPS:
        lines += _entry(f"{group}=", ", ".join(choices(group)))
    lines += ["", "keys, with their defaults (for skip-gram, or the first model that takes them):"]
    models = [preset("model", name) for name in ["skipgram", *choices("model")]]
    for name, field in KEYS.items():
        last = name.removeprefix("model.")
        default = next((model[last] for model in models if last in model), field.default)
        words = [one for one in alternatives(name) if isinstance(one, str)]
        text = field.metadata["help"] + f" [{'|'.join(words)}]" * bool(words)
        lines += _entry(f"{name}={shown(default)}", text)
    lines += ["", "`w2v train model=NAME --cfg job` shows a model's keys and their defaults."]
    return "\n".join(lines)


def _entry(name: str, text: str) -> list[str]:
    return textwrap.wrap(text, 100, initial_indent=f"  {name:<34}", subsequent_indent=" " * 36)
