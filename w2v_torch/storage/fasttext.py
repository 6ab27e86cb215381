"""fastText's `.bin` files, versions 11 and 12."""

import logging
import math
import mmap
import os
import struct
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np

from w2v_torch.errors import W2VError
from w2v_torch.reading import files
from w2v_torch.storage import spelling

log = logging.getLogger(__name__)

MAGIC = struct.pack("<i", 793712314)
CBOW, SKIPGRAM, SUPERVISED = 1, 2, 3
HIERARCHICAL, NEGATIVE_SAMPLING, SOFTMAX, ONE_VS_ALL = 1, 2, 3, 4
_ARGUMENTS, _DICTIONARY, _ENTRY, _MATRIX = map(struct.Struct, ["<12id", "<3i2q", "<qb", "<?2q"])


class Arguments(NamedTuple):
    dim: int
    window: int
    epochs: int
    min_count: int
    negatives: int
    word_ngrams: int
    loss: int
    model: int
    buckets: int
    min_n: int
    max_n: int
    lr_update_rate: int
    subsample: float


@dataclass
class FastTextFile:
    arguments: Arguments
    words: list[str]
    labels: list[str]
    counts: np.ndarray  # of the words, then of the labels
    inputs: np.ndarray  # the words' rows, then the buckets'
    outputs: np.ndarray
    encoding: str = "utf-8"

    def as_hashed(self, words: list[str]) -> list[str]:
        """fastText hashed the bytes of its own encoding, and our hashes take the bytes of UTF-8."""
        if self.encoding == "utf-8":
            return words
        encoded = (word.encode(self.encoding, "replace") for word in words)
        return [word.decode("utf-8", "surrogateescape") for word in encoded]


class _Reader:
    def __init__(self, path: Path, data: Any) -> None:
        self.path, self.data, self.at = path, data, len(MAGIC)

    def damaged(self, problem: str) -> W2VError:
        return W2VError(f"{self.path} is a damaged fastText file: {problem}")

    def take(self, size: int) -> int:
        """Claim `size` bytes, and return where they start."""
        if not 0 <= size <= len(self.data) - self.at:
            raise self.damaged(f"it is cut short, or claims too much, at byte {self.at:,}")
        self.at += size
        return self.at - size

    def unpack(self, layout: struct.Struct) -> tuple[Any, ...]:
        return layout.unpack_from(self.data, self.take(layout.size))

    def entry(self) -> tuple[bytes, int]:
        start = self.take(self.data.find(b"\0", self.at) + 1 - self.at)
        return bytes(self.data[start : self.at - 1]), self.unpack(_ENTRY)[0]

    def matrix(self, rows: int, columns: int) -> np.ndarray:
        if self.data[self.at : self.at + 1] == b"\1":
            raise W2VError(f"{self.path} is quantised; load the `.bin` that it was made from")
        if self.unpack(_MATRIX)[1:] != (rows, columns):
            raise self.damaged(f"expected a matrix of {rows:,} by {columns:,}")
        start = self.take(4 * rows * columns)
        if isinstance(self.data, mmap.mmap):  # a copy from the map would hold each page twice
            matrix = np.fromfile(self.path, "<f4", rows * columns, offset=start)
        else:
            matrix = np.frombuffer(self.data, "<f4", rows * columns, start).copy()
        if not math.isfinite(matrix.max(initial=0)) or not math.isfinite(matrix.min(initial=0)):
            raise self.damaged("a weight is not finite")
        return matrix.reshape(rows, columns)


def read_fasttext(path: Path, encoding: str, prefer_utf8: bool = False) -> FastTextFile:
    """With `prefer_utf8`, `encoding` is only for a file that is not UTF-8."""
    with files.open_bytes(path) as file:
        can_map = not files.is_compressed(path)
        data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) if can_map else file.read()
    reader = _Reader(path, data)
    [version] = reader.unpack(struct.Struct("<i"))
    if version not in (11, 12):
        raise W2VError(f"{path} is a fastText file of version {version}; 11 and 12 can be read")
    arguments = Arguments(*reader.unpack(_ARGUMENTS))
    if version == 11 and arguments.model == SUPERVISED:  # these never used their character n-grams
        arguments = arguments._replace(max_n=0)
    size, words, labels, _, pruned = reader.unpack(_DICTIONARY)
    lengths = (arguments.min_n, arguments.max_n, arguments.word_ngrams)
    if (
        min(words - 1, labels, arguments.dim - 1, arguments.buckets, *lengths) < 0
        or max(lengths) > 100
        or size != words + labels
        or not (1 <= arguments.loss <= 4 and 1 <= arguments.model <= 3)
        or (arguments.model == SUPERVISED and not labels)
    ):
        raise reader.damaged("its header makes no sense")
    names, counts = zip(*[reader.entry() for _ in range(size)], strict=True)
    reader.take(8 * max(pruned, 0))
    inputs = reader.matrix(words + arguments.buckets, arguments.dim)
    outputs = reader.matrix(labels if arguments.model == SUPERVISED else words, arguments.dim)
    decoded, encoding = _decode(path, names, encoding, prefer_utf8)
    return FastTextFile(
        arguments, decoded[:words], decoded[words:], np.array(counts), inputs, outputs, encoding
    )


def _decode(
    path: Path, names: Sequence[bytes], encoding: str, prefer_utf8: bool
) -> tuple[list[str], str]:
    """Its hashes are of bytes, so a word that is not valid text keeps its own, and still works."""
    if encoding == "utf-8" or prefer_utf8:
        words = [name.decode("utf-8", "surrogateescape") for name in names]
        try:
            damaged = spelling.damaged_words(path, words, "utf-8")
        except spelling.WrongEncodingError as error:
            if encoding != "utf-8":
                return _decode(path, names, encoding, prefer_utf8=False)
            log.warning(str(error))
        else:
            spelling.report_damage(path, [words[at] for at in damaged])
        return words, "utf-8"
    try:
        return [name.decode(encoding) for name in names], encoding
    except UnicodeError:
        raise spelling.WrongEncodingError(path, encoding) from None


def write_fasttext(
    file: IO[bytes],
    arguments: Arguments,
    words: list[bytes],
    counts: np.ndarray,
    inputs: tuple[np.ndarray, np.ndarray, np.ndarray],
    outputs: np.ndarray,
) -> None:
    """`inputs` is the words' rows, the buckets in use and their rows. Other buckets are zero."""
    own, used, rows = inputs
    file.write(MAGIC + struct.pack("<i", 12) + _ARGUMENTS.pack(*arguments))
    file.write(_DICTIONARY.pack(len(words), len(words), 0, counts.sum(), -1))
    entries = zip(words, counts.tolist(), strict=True)
    file.writelines(word + b"\0" + _ENTRY.pack(count, 0) for word, count in entries)
    file.write(_MATRIX.pack(False, len(words) + arguments.buckets, arguments.dim))
    file.write(own.astype("<f4").tobytes())
    for start in range(0, arguments.buckets, 8192):
        block = np.zeros((min(8192, arguments.buckets - start), arguments.dim), "<f4")
        here = slice(*used.searchsorted([start, start + len(block)]))
        if here.start == here.stop:  # a hole takes no room on disk
            file.seek(block.nbytes, os.SEEK_CUR)
            continue
        block[used[here] - start] = rows[here]
        file.write(block.data)
    file.write(_MATRIX.pack(False, *outputs.shape) + outputs.astype("<f4").tobytes())
