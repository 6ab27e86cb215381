"""A model saves its tokenizer, and reads new text as it read its corpus."""

from dataclasses import dataclass, replace
from typing import Any

from w2v_torch.config import DataSettings
from w2v_torch.errors import W2VError
from w2v_torch.text.splitting import Splitter
lazy from w2v_torch.text.tokens import tokenize


@dataclass(frozen=True)
class Tokenizer(Splitter):
    is_guess: bool = False  # the words came without a tokenizer, as from another tool's file

    @classmethod
    def from_settings(cls, data: DataSettings, punctuation: bool = False) -> Tokenizer:
        lowercase = data.tokenizer == "words" if data.lowercase is None else data.lowercase
        return cls(data.tokenizer, lowercase, punctuation)

    @classmethod
    def from_dict(cls, values: dict[str, Any]) -> Tokenizer:
        return replace(cls(**values), phrases=tuple(map(tuple, values["phrases"])))

    def __call__(self, text: str) -> list[str]:
        """The tokens of one document."""
        if not isinstance(text, str):
            raise W2VError(f"the tokenizer takes one text, not a {type(text).__name__}")
        tokens = tokenize([text], self)
        return [tokens.types[at] for at in tokens.ids[:-1]]
