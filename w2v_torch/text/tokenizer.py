"""What a token is. A model saves its tokenizer, and reads new text as it read its corpus."""

import unicodedata
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from w2v_torch.config import DataSettings

MAX_TOKEN = 1_000  # characters; a longer token is dropped and counted

# What a word processor puts in place of the keys that were pressed, and its soft hyphen.
_AS_TYPED = {"‘": "'", "’": "'", "“": '"', "”": '"', "–": "-", "—": "--", "…": "...", "\xad": ""}
# Scripts that put no spaces between words. Each character, with its marks, is a token.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_LETTER = rf"[[\p{{L}}\p{{N}}_]--[{_UNSPACED}\p{{Katakana}}]]"
_RUN = rf"{_LETTER}[{_LETTER}\p{{M}}\u200c\u200d]*"
_PATTERNS = [
    r"\n",
    r"[a-z]++(?=[\n ])",  # the next pattern's commonest case, many times faster
    rf"{_RUN}(?:(?:'|(?<=\d)[.,](?=\d)){_RUN})*",  # don't, 3.14, 1,000
    r"\p{Katakana}[\p{Katakana}ー\p{M}]*",
    rf"(?=[[{_UNSPACED}]&&[\p{{L}}\p{{N}}]]|[\p{{Extended_Pictographic}}\p{{RI}}])\X",
]
_PUNCTUATION = r"[\p{P}\p{S}]"
_ITEM_ENDS = r"""(?= *(?:[,;|\t\n]|$)| +["'])"""
# What stands between commas, semicolons, bars or tabs, without its quotes.
_ITEMS = [
    r"(\n)",
    r"""(?:""|'')(*SKIP)(*FAIL)""",
    rf'"([^"\n]+)"{_ITEM_ENDS}',
    rf"'([^'\n]+)'{_ITEM_ENDS}",
    r"([^\s,;|][^\n\t,;|]*(?<!\s))",
]
# A line that is one list, tuple or set as Python prints it. Its items may hold brackets too.
_PRINTED_LIST = r"(?m)^ *[\[({]((?:[^\[\](){}\n]++|[\[({](?1)[\])}])*+)[\])}][ \r]*$"


@cache
def _pattern(kind: str, punctuation: bool) -> Any:
    import regex

    if kind == "printed list":
        return regex.compile(_PRINTED_LIST)
    if kind == "items":
        return regex.compile(f"(?|{'|'.join(_ITEMS)})")
    if kind == "whitespace":
        return regex.compile(r"\n|[^\s\x00-\x1f]+")
    return regex.compile("|".join(_PATTERNS + [_PUNCTUATION] * punctuation), regex.VERSION1)


@dataclass(frozen=True)
class Tokenizer:
    kind: str = "words"
    lowercase: bool = True
    punctuation: bool = False
    phrases: tuple[tuple[str, str], ...] = ()

    @classmethod
    def from_settings(cls, data: DataSettings, punctuation: bool = False) -> "Tokenizer":
        lowercase = data.tokenizer == "words" if data.lowercase is None else data.lowercase
        return cls(data.tokenizer, lowercase, punctuation)

    @classmethod
    def from_dict(cls, values: dict[str, Any]) -> "Tokenizer":
        return replace(cls(**values), phrases=tuple(map(tuple, values["phrases"])))

    def normalize(self, text: str) -> str:
        text = text.lower() if self.lowercase else text
        if self.kind != "words":
            return text.replace("\xa0", " ") if self.kind == "items" else text
        if text.isascii():
            return text
        for typeset, typed in _AS_TYPED.items():
            text = text.replace(typeset, typed)
        return unicodedata.normalize("NFC", text)

    def split(self, text: str) -> list[str]:
        """The tokens before phrases are joined. A line break is the token `\\n`."""
        pattern = _pattern(self.kind, self.punctuation)
        if self.kind == "items":
            text = _pattern("printed list", False).sub(r"\1", text)
        # By default it gives up the GIL at every match, and threads then do little but trade it.
        return list(pattern.findall(self.normalize(text), concurrent=False))

    def __call__(self, text: str) -> list[str]:
        """The tokens of one document."""
        from w2v_torch.text.tokens import tokenize

        tokens = tokenize([text], self)
        return [tokens.types[at] for at in tokens.ids[:-1]]
