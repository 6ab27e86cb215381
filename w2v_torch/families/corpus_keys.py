"""What the families that learn from a corpus, and not from labels, share."""

from dataclasses import dataclass

from w2v_torch.config import ModelSettings, Settings
from w2v_torch.config.keys import key

_OF_CLASSIFIERS = (
    "label_column",
    "pair_column",
    "label_separator",
    "merge_labels",
    "validation_path",
    "weight_column",
)


@dataclass(frozen=True, kw_only=True)
class CorpusKeys(ModelSettings):
    def settle(self, settings: Settings) -> Settings:
        if settings.data.groups and "data.tokenizer" not in settings.given:
            return settings.where("data", tokenizer="items")
        return settings

    def unused(self, settings: Settings) -> dict[str, str]:
        reason = f"to model={self.name}; for a classifier, add model=softmax_regression"
        unused = {f"data.{name}": reason for name in _OF_CLASSIFIERS}
        if settings.data.phrases:
            unused["data.baskets"] = "with data.phrases=true, since a basket has no order"
        return (
            unused if self.rates else unused | {"init": f"to model={self.name}, which only counts"}
        )


@dataclass(frozen=True, kw_only=True)
class VectorKeys(CorpusKeys):
    dim: int = key(100, "length of a vector, or number of topics", 1, 10_000)
    window: int = key(5, "context words on each side", 1, 1_000)
    shrink_window: bool = key(False, "draw each window's reach from 1 to `window`")
    subsample: float | None = key(0.0, "thin words above this share; null: by corpus size", 0, 1)
    noise_exponent: float = key(0.75, "noise and PPMI contexts follow count ** this", -2, 2)

    @property
    def recommends(self) -> bool:
        return bool(self.rates) and not self.is_own
