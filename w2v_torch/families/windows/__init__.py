"""Word vectors that are learned by predicting the words in a window."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

from w2v_torch.config import Settings
from w2v_torch.config.keys import key
from w2v_torch.config.settings import Inputs
from w2v_torch.errors import W2VError
from w2v_torch.families.corpus_keys import VectorKeys
lazy from w2v_torch.families.windows.preparing import prepare

FULL_RATE_NEGATIVES, FULL_RATE_WINDOW = 20, 10  # beyond these, the default rate is lowered


@dataclass(frozen=True, kw_only=True)
class ModelKeys(VectorKeys):
    negatives: int = key(5, "noise words for each window", 1, 200)
    vectors: Literal["input", "output", "sum", "balanced"] = key("input", "what a query sees")
    min_n: int | None = key(3, "shortest character n-gram; null: by data size", 1, 20)
    max_n: int | None = key(0, "longest character n-gram; 0: none; null: by data size", 0, 20)
    buckets: int = key(2_000_000, "hash buckets for character n-grams", 1, 2**31 - 1)

    needs = ("forward(center, context, noise)", "embed(ids)")
    own_rates: ClassVar = {"adam": 0.01, "adamw": 0.01, "adagrad": 0.1, "sgd": 0.05}

    @property
    def is_full_softmax(self) -> bool:
        return "negatives" not in self.takes

    @property
    def is_pooled(self) -> bool:
        """Whether a window makes one prediction."""
        return self.name in ("cbow", "positional")

    @property
    def noise_words(self) -> int:
        return 0 if self.is_full_softmax else self.negatives

    def settle(self, settings: Settings) -> Settings:
        if self.max_n and self.min_n and self.max_n < self.min_n:
            raise W2VError(f"model.max_n={self.max_n} is under model.min_n={self.min_n}")
        if self.max_n is None:
            settings = settings.where("model", max_n=max(6, self.min_n or 0))
        if self.is_own and "model.vectors" not in settings.given:  # which is what `embed` gives
            settings = settings.where("model", vectors="input")
        optimizer = settings.optimizer
        if optimizer.name == "sgd" and "optimizer.lr" not in settings.given:
            settings = settings.where("optimizer", lr=(optimizer.lr or 0) / self._crowding())
        settings = settings.where("optimizer", weight_decay=optimizer.weight_decay or 0.0)
        return super().settle(settings)

    def _crowding(self) -> float:
        """A window's steps add up, so with more noise or context words each must be smaller."""
        excess = max(1, self.noise_words / FULL_RATE_NEGATIVES) * max(
            1, self.window / FULL_RATE_WINDOW
        )
        return math.sqrt(excess) if self.is_pooled else excess

    def unused(self, settings: Settings) -> dict[str, str]:
        of_ngrams = ("model.min_n", "model.buckets") if self.max_n == 0 else ()
        return super().unused(settings) | dict.fromkeys(of_ngrams, "with model.max_n=0")

    def prepare(self, settings: Settings, inputs: Inputs, device: Any) -> Any:
        return prepare(settings, inputs, device)
