"""Words in other tools' files. Those tools handle bytes, and no file names its encoding."""

import codecs
import logging
import re
from pathlib import Path

from w2v_torch.errors import W2VError

log = logging.getLogger(__name__)

ENCODING_FIX = (
    "name its encoding, such as cp1252 or utf-16, with --encoding (encoding= in Python, "
    "data.encoding= for init= and model.embeddings=)"
)
SHORTEST_CUT = 48  # bytes; word2vec's C programs keep words in buffers of 50, 60 and 100
_RAW_BYTE = re.compile("[\udc80-\udcff]")  # what "surrogateescape" makes of one it cannot decode


class WrongEncodingError(W2VError):
    def __init__(self, path: Path, encoding: str, example: str = "") -> None:
        such_as = f" (it has the word {readable(example)[:60]!r})" if example else ""
        super().__init__(f"{path} is not {encoding}{such_as}; {ENCODING_FIX}")


def codec_name(encoding: str) -> str:
    try:
        "".encode(encoding)  # unlike `lookup`, this refuses codecs that are not for text
    except LookupError, ValueError:
        raise W2VError(f"{encoding!r} is not an encoding; try utf-8, cp1252 or utf-16") from None
    return codecs.lookup(encoding).name.removesuffix("-sig")


def readable(word: str) -> str:
    return word.encode("utf-8", "surrogateescape").decode("utf-8", "replace")


def damaged_words(path: Path, words: list[str], encoding: str) -> list[int]:
    """The places of the words with undecoded bytes. If the encoding is to blame, it raises.

    Text in another encoding is seldom valid UTF-8 by chance. So a file is UTF-8 if its damaged
    words were plainly cut, or are fewer than its sound words outside ASCII.
    """
    beyond_ascii = [at for at, word in enumerate(words) if not word.isascii()]
    damaged = [at for at in beyond_ascii if _RAW_BYTE.search(words[at])]
    if damaged and encoding != "utf-8":
        raise WrongEncodingError(path, encoding, words[damaged[0]])
    unexplained = [words[at] for at in damaged if not _was_cut(words[at])]
    if unexplained and len(unexplained) >= len(beyond_ascii) - len(damaged):
        raise WrongEncodingError(path, encoding, unexplained[0])
    return damaged


def _was_cut(word: str) -> bool:
    """cp1252's `café` also ends in the first byte of a UTF-8 character, but is short and plain."""
    data = word.encode("utf-8", "surrogateescape")
    try:
        stem = codecs.getincrementaldecoder("utf-8")().decode(data)  # it holds back a cut end
    except UnicodeDecodeError:
        return False
    return len(data) >= SHORTEST_CUT or not stem.isascii()


def report_damage(path: Path, damaged: list[str]) -> None:
    if damaged:
        count = "1 word is" if len(damaged) == 1 else f"{len(damaged):,} words are"
        log.warning(
            f"{path}: {count} damaged (cut in mid-character, or not UTF-8), "
            f"such as {readable(damaged[0])[:100]!r}"
        )
