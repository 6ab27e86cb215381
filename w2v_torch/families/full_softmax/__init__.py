"""Skip-gram with the exact softmax, whose loss depends on the text only through its counts."""

from dataclasses import dataclass
from typing import Any

from w2v_torch.config import Settings
from w2v_torch.config.keys import key
from w2v_torch.config.settings import Inputs
from w2v_torch.errors import W2VError
from w2v_torch.families import windows
lazy from w2v_torch.families.full_softmax.preparing import prepare


@dataclass(frozen=True, kw_only=True)
class ModelKeys(windows.ModelKeys):
    from_counts: bool | None = key(
        None, "false: window by window; null: true, unless the module has its own forward"
    )
    frequency_bias: bool | None = key(
        None, "add each context's log frequency to its score; null: as `from_counts`"
    )

    def settle(self, settings: Settings) -> Settings:
        """A weight decay that is not given stays so, since it depends on the data."""
        if self.from_counts is False and self.frequency_bias:
            raise W2VError("model.frequency_bias=true needs model.from_counts=true")
        decay = settings.optimizer.weight_decay
        return super().settle(settings).where("optimizer", weight_decay=decay)

    def prepare(self, settings: Settings, inputs: Inputs, device: Any) -> Any:
        return prepare(settings, inputs, device)
