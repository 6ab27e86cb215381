"""model2vec's folders, which sentence-transformers reads too: a tokenizer and its table."""

import json
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import load_file, save_file

from w2v_torch.errors import W2VError
from w2v_torch.storage.atomic import replacing

FILES = TABLE, TOKENIZER, CONFIG, MODULES = (
    "model.safetensors", "tokenizer.json", "config.json", "modules.json",
)  # fmt: skip
_LIBRARY = "sentence_transformers.models"


class StaticModel(NamedTuple):
    table: np.ndarray
    tokenizer: str  # the text of its file
    normalize: bool


def is_table(path: Path) -> bool:
    return path.name == TABLE and (path.parent / TOKENIZER).is_file() and not _is_ours(path)


def _is_ours(path: Path) -> bool:
    try:
        with safe_open(path, "numpy") as file:
            return "w2v_torch" in (file.metadata() or {})
    except SafetensorError, OSError:
        return False


def read_folder(folder: Path) -> StaticModel:
    try:
        config, modules = _read_json(folder / CONFIG, {}), _read_json(folder / MODULES, [])
        kinds = [module["type"].rpartition(".")[2] for module in modules]
        if others := [kind for kind in kinds if kind not in ("StaticEmbedding", "Normalize")]:
            raise ValueError(f"it has a {others[0]} module; model.teacher= distils a transformer")
        tokenizer = (folder / TOKENIZER).read_text(encoding="utf-8")
        normalize = bool(config.get("normalize", "Normalize" in kinds))
        return StaticModel(_rows(load_file(folder / TABLE)), tokenizer, normalize)
    except (OSError, SafetensorError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise W2VError(f"cannot read {folder} as a table of model2vec's: {error}") from None


def _read_json(path: Path, default: Any) -> Any:
    return json.loads(path.read_bytes()) if path.exists() else default


def _rows(arrays: dict[str, np.ndarray]) -> np.ndarray:
    """Tokens may share rows through `mapping`, and each may have a weight."""
    table = arrays.get("embeddings", arrays.get("embedding.weight"))
    if table is None or table.ndim != 2:
        raise ValueError("it has no `embeddings`; model.teacher= distils a transformer")
    table = table.astype(np.float32, copy=False)
    if "mapping" in arrays:
        table = table[arrays["mapping"]]
    if "weights" in arrays:
        table = table * arrays["weights"].astype(np.float32)[:, None]
    return table


def write_folder(folder: Path, model: StaticModel) -> None:
    if _is_ours(folder / TABLE):
        raise W2VError(f"{folder} holds a run, whose model would be lost; name another folder")
    config = {
        "model_type": "model2vec",
        "architectures": ["StaticModel"],
        "hidden_dim": model.table.shape[1],
        "normalize": model.normalize,
        "max_length": None,  # or model2vec cuts a text off at 512 tokens
    }
    modules = [{"idx": 0, "name": "0", "path": ".", "type": f"{_LIBRARY}.StaticEmbedding"}]
    if model.normalize:
        modules += [{"idx": 1, "name": "1", "path": "1_Normalize", "type": f"{_LIBRARY}.Normalize"}]
    with replacing(folder / TABLE) as temporary:
        save_file({"embeddings": np.ascontiguousarray(model.table)}, temporary)
    texts = {TOKENIZER: model.tokenizer, CONFIG: json.dumps(config), MODULES: json.dumps(modules)}
    for name, text in texts.items():
        with replacing(folder / name) as temporary:
            temporary.write_text(text, encoding="utf-8")
