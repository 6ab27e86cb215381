"""Text classifiers over n-gram features."""

from dataclasses import dataclass
from typing import Any, ClassVar, Literal

from w2v_torch.config import ModelSettings, Settings
from w2v_torch.config.keys import key
from w2v_torch.config.settings import Inputs
from w2v_torch.config.targets import parameters
from w2v_torch.errors import W2VError
lazy from w2v_torch.families.classifiers.preparing import prepare


@dataclass(frozen=True, kw_only=True)
class ModelKeys(ModelSettings):
    word_ngrams: int = key(1, "longest word n-gram; 0: no word features", 0, 5)
    min_n: int = key(2, "shortest character n-gram", 1, 20)
    max_n: int | None = key(0, "longest character n-gram; 0: none; null: by data size", 0, 20)
    weighting: Literal["presence", "counts", "tfidf"] = key("counts", "a cell's value")
    relevance: float | None = key(0.0, "TF-IDF times (what it says of the label) ** this", 0, 2)
    loss: Literal["softmax", "hinge"] | None = key(
        "softmax", "null: hinge for several labels a row"
    )
    label_noise: float | None = key(
        0.0, "the share of labels that are random; null: from the data", 0, 0.9
    )
    margin: float | None = key(0.0, "lead asked of the true label; null: by the data", 0, 100)
    max_features: int = key(1_000_000, "keep this many of the commonest features", 1, 20_000_000)
    class_weight: Literal["balanced"] | dict[str, float] | None = key(
        None, "weight of each label's rows, as in {spam:5}"
    )
    embeddings: str | None = key(None, "a run whose document vectors join the features")
    encoder: str | None = key(None, "a BERT-like model whose vectors join the features")
    smoothing: float | Literal["none"] = key(
        1.0, "naive Bayes: the count added; ngram_lm: kneser_ney or none", 0
    )

    needs = ("forward(rows, labels)", "scores(rows)")
    own_rates: ClassVar = {"adam": 0.01, "adamw": 0.01, "adagrad": 0.1, "sgd": 0.5, "lbfgs": 1.0}
    paths = ("embeddings",)

    def settle(self, settings: Settings) -> Settings:
        if self.max_n and self.max_n < self.min_n:
            raise W2VError(f"model.max_n={self.max_n} is under model.min_n={self.min_n}")
        if self.name == "bernoulli_nb" and self.weighting != "presence":
            raise W2VError("model=bernoulli_nb needs model.weighting=presence")
        return settings.where("model", smoothing=0.0) if self.smoothing == "none" else settings

    def unused(self, settings: Settings) -> dict[str, str]:
        unused = {"init": "to a classifier; model.embeddings= gives it word vectors"}
        if self.max_n == 0:
            unused["model.min_n"] = "with model.max_n=0"
        if self.max_n == 0 and self.word_ngrams == 0:
            of_ngrams = (
                "model.weighting",
                "model.relevance",
                "model.max_features",
                "data.min_count",
            )
            unused |= dict.fromkeys(of_ngrams, "where there are no n-grams")
        for name in ("margin", "loss") if self.is_own else ():
            if name not in parameters(self.target):
                unused[f"model.{name}"] = f"to a module that takes no `{name}`"
        if settings.data.validation_path:
            unused["data.group_column"] = "with data.validation_path, since no split is made"
        return unused

    def gains_from_gpu(self, settings: Settings) -> bool:
        """The fused step is on the CPU. Only an encoder or a user's module outweighs it."""
        is_heavy = self.is_own or self.encoder is not None
        return bool(self.rates) and is_heavy and settings.trainer.backend != "fused"

    def prepare(self, settings: Settings, inputs: Inputs, device: Any) -> Any:
        return prepare(settings, inputs, device)
