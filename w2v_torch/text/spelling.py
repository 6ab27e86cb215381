"""The rules of `data.tokenizer=words`: how a text is respelled, and what a word is.

A model keeps the version of the rules that it was trained with.
"""

import unicodedata
from functools import cache
from typing import Any

lazy import regex

RULES = 2

# What a word processor puts in place of the keys that were pressed, and its soft hyphen.
_AS_TYPED = {"‘": "'", "’": "'", "“": '"', "”": '"', "–": "-", "—": "--", "…": "...", "\xad": ""}
_APOSTROPHES = r"(?<=\p{L})[´ʼ](?=\p{L})"
# Marks that show nothing. Inside an emoji or a flag they choose the picture, and so they stay.
_INVISIBLE = r"\p{DI}(?<![\U000e0020-\U000e007f]|\u200d(?=\p{Extended_Pictographic}))"
# Signs that NFKC would spell with letters or digits, and so glue to the word before them.
_SIGNS = r"[™℠℡№¼-¾⅐-⅟]"
_ANY_OF_THOSE = rf"[\p{{DI}}´ʼ{_SIGNS[1:-1]}]"  # few texts have one, and one search costs less

# Scripts that put no spaces between words. Each character, with its marks, is a token.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
LETTER = rf"[[\p{{L}}\p{{N}}_]--[{_UNSPACED}\p{{Katakana}}]]"
UNSPACED_LETTER = rf"[[{_UNSPACED}]&&[\p{{L}}\p{{N}}]]"
_RUN = rf"{LETTER}[{LETTER}\p{{M}}\u200c\u200d]*"
_WORD = rf"{_RUN}(?:(?:'|(?<=\d)[.,](?=\d)){_RUN})*"  # don't, 3.14, 1,000
# l', qu', dell': before a vowel, French, Italian and Catalan drop the one that ends a word.
_VOWEL = "[aeiouyhà-æè-ïò-öù-üœ]"
_ELIDED = rf"(?i:(?!aujourd')\p{{Latin}}*(?:[cdjlmnstv]|qu|ch)'(?={_VOWEL}))"
_SIGNS_OF_A_NAME = [
    r"(?<=\p{L})\+\+(?![+\p{L}])",  # C++
    r"(?<=\p{L})\+(?![+\w(])",  # A+
    r"(?<=\b\p{L})#(?![#\p{L}])",  # C#
]
_OTHER_SCRIPTS = [
    r"\p{Katakana}[\p{Katakana}ー\p{M}]*",
    rf"(?={UNSPACED_LETTER}|[\p{{Extended_Pictographic}}\p{{RI}}])\X",
]
PUNCTUATION = r"[\p{P}\p{S}]"
# Characters that the rules above treat by what stands beside them. `plain_words.py` leaves them be.
DEPENDS_ON_NEIGHBOURS = (
    r"['+#\u200d\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Extended_Pictographic}"
    r"\p{GCB=Extend}]"
)


@cache
def compiled(pattern: str) -> Any:
    return regex.compile(pattern, regex.VERSION1)


@cache
def word_pattern(rules: int, punctuation: bool) -> Any:
    """A line break is a token too."""
    plain = r"[a-z]++(?=[\n ])"  # the commonest case of a word, many times faster
    signed = rf"{_WORD}(?:(?=[+#])(?:{'|'.join(_SIGNS_OF_A_NAME)}))?"
    words = [_WORD] if rules == 1 else [rf"(?=\w*+'){_ELIDED}", signed]
    signs = [PUNCTUATION] if punctuation else []
    return compiled("|".join([r"\n", plain, *words, *_OTHER_SCRIPTS, *signs]))


def respell(text: str, rules: int, lowercase: bool) -> str:
    """One spelling for all that look alike to a reader."""
    if text.isascii():
        return text.lower() if lowercase else text
    if rules > 1 and compiled(_ANY_OF_THOSE).search(text, concurrent=False):
        text = compiled(_INVISIBLE).sub("", text, concurrent=False)
        text = compiled(_APOSTROPHES).sub("'", text, concurrent=False)
        text = compiled(_SIGNS).sub(r" \g<0> ", text, concurrent=False)
    if rules > 1:
        text = unicodedata.normalize("NFKC", text).replace("\u2010", "-")
    if lowercase:
        text = text.lower()
        if rules > 1:
            text = text.replace("i\u0307", "i")  # from İ
    for typeset, typed in _AS_TYPED.items():
        if typeset in text:
            text = text.replace(typeset, typed)
    return unicodedata.normalize("NFC", text)
