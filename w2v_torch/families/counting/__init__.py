"""Word vectors from counts: co-occurrence, its SVD, LSA and topics."""

from dataclasses import dataclass
from typing import Any, Literal

from w2v_torch.config import Settings
from w2v_torch.config.keys import key
from w2v_torch.config.settings import Inputs
from w2v_torch.errors import W2VError
from w2v_torch.families.corpus_keys import VectorKeys
lazy from w2v_torch.families.counting.fitting import fit


@dataclass(frozen=True, kw_only=True)
class ModelKeys(VectorKeys):
    weighting: Literal["presence", "counts", "tfidf", "ppmi"] = key("counts", "a cell's value")
    shift: float = key(1.0, "PPMI subtracts the log of this", 0.001)
    singular_weight: float = key(0.5, "vectors are U times S ** this", 0, 1)
    iterations: int = key(50, "passes of the SVD or of the topic model", 1, 10_000)

    def settle(self, settings: Settings) -> Settings:
        if self.weighting == "tfidf" and "window" in self.takes:
            raise W2VError(f"model.weighting for model={self.name} is presence, counts or ppmi")
        return super().settle(settings)

    def unused(self, settings: Settings) -> dict[str, str]:
        of_ppmi = () if self.weighting == "ppmi" else ("model.shift", "model.noise_exponent")
        return super().unused(settings) | dict.fromkeys(of_ppmi, "without model.weighting=ppmi")

    def prepare(self, settings: Settings, inputs: Inputs, device: Any) -> Any:
        return fit(settings, inputs)
