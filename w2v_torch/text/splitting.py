"""What a token is: the pattern of each kind of tokenizer."""

from dataclasses import dataclass
from functools import cache
from typing import Any

lazy import regex

from w2v_torch.text.spelling import RULES, respell, word_pattern

MAX_TOKEN = 1_000  # characters; a longer token is dropped and counted

_ITEM_ENDS = r"""(?= *(?:[,;|\t\n]|$)| +["'])"""
# What stands between commas, semicolons, bars or tabs, without its quotes.
_ITEMS = [
    r"(\n)",
    r"""(?:""|'')(*SKIP)(*FAIL)""",
    rf'"([^"\n]+)"{_ITEM_ENDS}',
    rf"'([^'\n]+)'{_ITEM_ENDS}",
    r"([^\s,;|][^\n\t,;|]*(?<!\s))",
]
_PATTERNS = {
    "items": f"(?|{'|'.join(_ITEMS)})",
    "whitespace": r"\n|[^\s\x00-\x1f]+",
    # A line that is one list, tuple or set as Python prints it. Its items may hold brackets too.
    "printed list": r"(?m)^ *[\[({]((?:[^\[\](){}\n]++|[\[({](?1)[\])}])*+)[\])}][ \r]*$",
}


@cache
def _pattern(name: str) -> Any:
    return regex.compile(_PATTERNS[name])


@dataclass(frozen=True)
class Splitter:
    kind: str = "words"
    lowercase: bool = True
    punctuation: bool = False
    phrases: tuple[tuple[str, str], ...] = ()  # neighbours that are joined afterwards
    rules: int = RULES

    def normalize(self, text: str) -> str:
        if self.kind == "words":
            return respell(text, self.rules, self.lowercase)
        text = text.lower() if self.lowercase else text
        return text.replace("\xa0", " ") if self.kind == "items" else text

    def split(self, text: str) -> list[str]:
        """The tokens before phrases are joined. A line break is the token `\\n`."""
        if self.kind == "items":
            text = _pattern("printed list").sub(r"\1", text)
        return self.find(self.normalize(text))

    def find(self, normalized: str) -> list[str]:
        is_words = self.kind == "words"
        pattern = word_pattern(self.rules, self.punctuation) if is_words else _pattern(self.kind)
        # By default it gives up the GIL at every match, and threads then do little but trade it.
        return list(pattern.findall(normalized, concurrent=False))

    @property
    def separators(self) -> str:
        """Characters at which a long line may be cut."""
        return ",;" if self.kind == "items" else " \t"
