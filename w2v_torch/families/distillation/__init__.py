"""A table of tokens that is trained to give a transformer's vectors."""

from dataclasses import dataclass
from typing import Any, ClassVar

from w2v_torch.config import Settings
from w2v_torch.config.choices import preset
from w2v_torch.config.keys import key
from w2v_torch.config.settings import Inputs
from w2v_torch.families.corpus_keys import CorpusKeys
lazy from w2v_torch.families.distillation.preparing import prepare

_OF_WORDS = ("min_count", "tokenizer", "lowercase", "phrases", "group_column")


@dataclass(frozen=True, kw_only=True)
class ModelKeys(CorpusKeys):
    teacher: str = key("", "a sentence-transformers model to distil: its hub name, or a folder")
    teacher_tokens: int = key(3_000_000, "the most text that it reads, as an even sample", 100)
    whiten: bool | None = key(None, "stress what sets long texts apart; null: if rows are long")

    needs = ("forward(ids, offsets, teacher)", "embed(ids)", "start_from(rows)")
    own_rates: ClassVar = {"adam": 0.004, "adamw": 0.004, "adagrad": 0.02, "sgd": 1.0}

    def settle(self, settings: Settings) -> Settings:
        return settings.where("optimizer", weight_decay=settings.optimizer.weight_decay or 0.0)

    def unused(self, settings: Settings) -> dict[str, str]:
        of_demo = preset("data", settings.data.name) if settings.data.name else {}
        reason = f"to model={self.name}, which reads each row in its teacher's tokens"
        unused = {f"data.{name}": reason for name in _OF_WORDS if name not in of_demo}
        unused["init"] = f"to model={self.name}, which starts from its teacher's vectors"
        return super().unused(settings) | unused

    def prepare(self, settings: Settings, inputs: Inputs, device: Any) -> Any:
        return prepare(settings, inputs, device)
