"""An encoder's files, in a folder or on the hub, and sentence-transformers' rules among them.

They are read as data. That library would import the classes that they name, and cut long texts.
"""

import json
import os
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any

lazy from huggingface_hub import hf_hub_download
lazy from huggingface_hub.errors import EntryNotFoundError

_POOLING_FLAGS = {  # how its versions before 6 name the modes, in the order that they are joined
    "pooling_mode_cls_token": "cls",
    "pooling_mode_max_tokens": "max",
    "pooling_mode_mean_tokens": "mean",
    "pooling_mode_mean_sqrt_len_tokens": "mean_sqrt_len_tokens",
    "pooling_mode_weightedmean_tokens": "weightedmean",
    "pooling_mode_lasttoken": "lasttoken",
}
_FAMILIES = ("bert", "roberta", "distilbert", "camembert", "albert", "xlm-roberta", "xlnet")
_UNSUPPORTED_KEYS = (
    "model_args", "tokenizer_args", "config_args", "model_kwargs", "processor_kwargs",
    "config_kwargs", "processing_kwargs", "use_residual",
)  # fmt: skip


@dataclass
class ModelFiles:
    name: str
    revision: str | None = None  # the hub's commit; a folder has none

    def find(self, *parts: str) -> Path | None:
        """The file, downloaded if need be."""
        file = PurePosixPath(*parts)
        if os.path.isdir(self.name):
            path = Path(self.name, file)
            return path if path.is_file() else None
        try:
            path = Path(hf_hub_download(self.name, str(file), revision=self.revision))
        except EntryNotFoundError:
            return None
        # The cache names a folder for the commit. All later files must come from the same one.
        self.revision = path.parents[len(file.parts) - 1].name
        return path

    def read(self, *parts: str) -> Any:
        path = self.find(*parts)
        return json.loads(path.read_bytes()) if path else {}


@dataclass
class Rules:
    """How a text becomes a vector. The defaults are for a model that has no rules of its own."""

    folder: str = ""  # of the transformer, among the model's files
    max_length: int | None = None  # pieces in a window
    lowercase: bool = False
    prompt: str = ""
    pool_prompt: bool = True
    pooling: list[str] = field(default_factory=lambda: ["mean"])
    layers: list[dict[str, str]] = field(default_factory=list)  # after the pooling
    dim: int | None = None  # how many of the first dimensions are kept


def read_rules(files: ModelFiles) -> Rules:
    """Raises `ValueError` for a rule that cannot be followed."""
    modules = files.read("modules.json")
    if not modules:
        return Rules()
    model = files.read("config_sentence_transformers.json")
    if model.get("model_type", "SentenceTransformer") != "SentenceTransformer":
        return Rules()  # a reranker, say, whose modules make no vector for a text
    kinds = [_kind(module["type"]) for module in modules]
    if kinds[:2] != ["Transformer", "Pooling"]:
        raise ValueError(f"its modules are {', '.join(kinds)}, not a Transformer and then Pooling")
    folders = [module["path"] for module in modules]
    transformer = _transformer_config(files, folders[0])
    pooling = files.read(folders[1], "config.json")
    if not pooling:
        raise ValueError(f"it has no {folders[1]}/config.json")
    prompt_name = model.get("default_prompt_name")
    return Rules(
        folder=folders[0],
        max_length=transformer.get("max_seq_length"),
        lowercase=transformer.get("do_lower_case", False),
        prompt=(model["prompts"][prompt_name] or "") if prompt_name else "",
        pool_prompt=pooling.get("include_prompt", True),
        pooling=_pooling_modes(pooling),
        layers=[
            _layer(files, kind, folder)
            for kind, folder in zip(kinds[2:], folders[2:], strict=True)
            if kind != "Dropout"
        ],
        dim=model.get("truncate_dim"),
    )


def _kind(dotted_path: str) -> str:
    if not dotted_path.startswith("sentence_transformers."):
        raise ValueError(f"its module {dotted_path} is the model's own code, which is never run")
    return dotted_path.rpartition(".")[2]


def _check_keys(config: dict[str, Any]) -> None:
    for key in _UNSUPPORTED_KEYS:
        if config.get(key):
            raise ValueError(f"its setting {key} is not supported")


def _transformer_config(files: ModelFiles, folder: str) -> dict[str, Any]:
    configs = (files.read(folder, f"sentence_{family}_config.json") for family in _FAMILIES)
    config: dict[str, Any] = next(filter(None, configs), {})
    _check_keys(config)
    if (task := config.get("transformer_task", "feature-extraction")) != "feature-extraction":
        raise ValueError(f"its task {task} is not supported")
    if "message" in config.get("modality_config", {}):
        raise ValueError("it reads texts through a chat template, which is not supported")
    return config


def _pooling_modes(config: dict[str, Any]) -> list[str]:
    flagged = [mode for flag, mode in _POOLING_FLAGS.items() if config.get(flag)]
    modes = config.get("pooling_mode") or flagged or "mean"
    return [modes] if isinstance(modes, str) else list(modes)


def _layer(files: ModelFiles, kind: str, folder: str) -> dict[str, str]:
    if kind not in ("Dense", "Normalize"):
        raise ValueError(f"its {kind} module is not supported")
    config = files.read(folder, "config.json")
    _check_keys(config)
    for key in ("module_input_name", "module_output_name"):
        if config.get(key) not in (None, "sentence_embedding"):
            raise ValueError(f"its {kind} module works on {config[key]}, which is not supported")
    if kind == "Normalize":
        return {"kind": kind}
    if not config:
        raise ValueError(f"it has no {folder}/config.json")
    activation = config.get("activation_function", "torch.nn.Tanh")
    if activation.startswith("torch.nn."):
        activation = activation.rpartition(".")[2]
    return {"kind": kind, "folder": folder, "activation": activation}
