"""The vectors that a module of words has learned."""

from typing import Any

import numpy as np
import torch

from w2v_torch.config.choices import our_models
from w2v_torch.config.targets import dotted_name
from w2v_torch.errors import W2VError
from w2v_torch.inference.modules import copy_weights, evaluating, explained
from w2v_torch.models import FastText, Positional, WordPredictor

TABLES = ("input.weight", "output.weight")
_WORDS = 1 << 14  # embedded at a time


def has_our_tables(module: Any) -> bool:
    """Whether its vectors can be worked out from its input and output tables, without it."""
    is_ours = isinstance(module, WordPredictor) and all(
        name in module.state_dict() for name in TABLES
    )
    return is_ours and type(module).embed in (WordPredictor.embed, FastText.embed)


def name_of(module: Any) -> dict[str, Any]:
    """The keys that say which model it is."""
    ours = our_models()
    name = next((ours[base] for base in type(module).__mro__ if base in ours), "skipgram")
    keys: dict[str, Any] = {"name": name}
    if type(module) not in ours:
        keys["class"] = dotted_name(module)
    if isinstance(module, Positional):
        keys["window"] = len(module.places) // 2
    if type(module) is Positional and not hasattr(module, "origin"):  # its inputs alone are weak
        keys["vectors"] = "balanced"
    return keys


@torch.no_grad()
def embed_words(module: Any, ids: np.ndarray) -> np.ndarray:
    device = next(module.parameters()).device
    with evaluating(module), explained(module, "embed(ids)"):
        parts = [module.embed(some) for some in torch.as_tensor(ids, device=device).split(_WORDS)]
    if not all(isinstance(part, torch.Tensor) and part.ndim == 2 for part in parts):
        raise W2VError(f"{type(module).__name__}.embed(ids) must return a vector for each id")
    return torch.cat(parts).float().cpu().numpy()


def stored_weights(module: Any) -> dict[str, np.ndarray]:
    """A user's names get a prefix, which keeps them apart from the checkpoint's own."""
    weights = copy_weights(module).items()
    ours = (*TABLES, "places") if isinstance(module, Positional) else TABLES
    return {name if name in ours else f"module.{name}": array for name, array in weights}
