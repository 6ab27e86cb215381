"""fastText's `.bin` and `.ftz` files, versions 11 and 12."""

import logging
import math
import mmap
import os
import re
import struct
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np

from w2v_torch.errors import W2VError
from w2v_torch.reading import files
from w2v_torch.storage import spelling
from w2v_torch.storage.quantised import CENTROIDS, Matrix, Quantised

log = logging.getLogger(__name__)

MAGIC = struct.pack("<i", 793712314)
CBOW, SKIPGRAM, SUPERVISED = 1, 2, 3
HIERARCHICAL, NEGATIVE_SAMPLING, SOFTMAX, ONE_VS_ALL = 1, 2, 3, 4
_ARGUMENTS, _DICTIONARY, _ENTRY, _MATRIX = map(struct.Struct, ["<12id", "<3i2q", "<qb", "<?2q"])
_FLAG, _SHAPE, _CODES, _QUANTISER = map(struct.Struct, ["<?", "<2q", "<?2qi", "<4i"])
_ENTRY_END = re.compile(rb"\0(.{8}).", re.DOTALL)  # after a word: its count, and its type
# A smaller matrix is copied, so that its file may be overwritten while the model is in use.
MAPPED_BYTES = 1 << 24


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
    inputs: Matrix  # the words' rows, then the buckets'
    outputs: Matrix
    encoding: str = "utf-8"
    kept_buckets: np.ndarray | None = None  # if it was pruned: the bucket of each remaining row

    def __post_init__(self) -> None:
        """Compiled loops rely on these shapes, and a checkpoint can state any."""
        given, words, labels = self.arguments, len(self.words), len(self.labels)
        buckets = given.buckets if self.kept_buckets is None else len(self.kept_buckets)
        if (
            not _makes_sense(given, words, labels)
            or self.counts.shape != (words + labels,)
            or self.inputs.shape != (words + buckets, given.dim)
            or self.outputs.shape != (labels if given.model == SUPERVISED else words, given.dim)
        ):
            raise W2VError("this fastText model is damaged: its parts do not fit each other")

    def as_hashed(self, words: list[str]) -> list[str]:
        """fastText hashed the bytes of its own encoding, and our hashes take the bytes of UTF-8."""
        if self.encoding == "utf-8":
            return words
        encoded = (word.encode(self.encoding, "replace") for word in words)
        return [word.decode("utf-8", "surrogateescape") for word in encoded]


def _makes_sense(given: Arguments, words: int, labels: int) -> bool:
    lengths = (given.min_n, given.max_n, given.word_ngrams)
    return (
        min(words - 1, labels, given.dim - 1, given.buckets, *lengths) >= 0
        and max(lengths) <= 100
        and given.buckets < 2**31 - words
        and HIERARCHICAL <= given.loss <= ONE_VS_ALL
        and CBOW <= given.model <= SUPERVISED
        and (labels > 0 or given.model != SUPERVISED)
    )


class _Reader:
    """It gives views of the file, so nothing is allocated for a size that the file only claims."""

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

    def array(self, kind: str, size: int) -> np.ndarray:
        return np.frombuffer(self.data, kind, size, self.take(np.dtype(kind).itemsize * size))

    def arguments(self) -> Arguments:
        [version] = self.unpack(struct.Struct("<i"))
        if version not in (11, 12):
            raise W2VError(
                f"{self.path} is a fastText file of version {version}; 11 and 12 can be read"
            )
        arguments = Arguments(*self.unpack(_ARGUMENTS))
        if version == 11 and arguments.model == SUPERVISED:  # these never used character n-grams
            return arguments._replace(max_n=0)
        return arguments

    def entries(self, size: int) -> slice:
        """Where the dictionary's words and labels lie."""
        last = next(islice(_ENTRY_END.finditer(self.data, self.at), size - 1, None), None)
        if last is None:
            raise self.damaged(f"it is cut short of the {size:,} words and labels that it claims")
        return slice(self.take(last.end() - self.at), self.at)

    def matrix(self, rows: int, columns: int, is_quantised: bool) -> Matrix:
        if is_quantised:
            return self.quantised(rows, columns)
        if self.unpack(_SHAPE) != (rows, columns):
            raise self.damaged(f"expected a matrix of {rows:,} by {columns:,}")
        return self.array("<f4", rows * columns).reshape(rows, columns)

    def quantised(self, rows: int, columns: int) -> Quantised:
        has_norms, *shape, size = self.unpack(_CODES)
        codes = self.array("u1", size)
        parts, width, centroids = self.quantiser(columns)
        if shape != [rows, columns] or size != rows * parts:
            raise self.damaged(f"expected the codes of a matrix of {rows:,} by {columns:,}")
        norm_codes, norms = np.empty(0, np.uint8), np.empty(0, np.float32)
        if has_norms:
            norm_codes = self.array("u1", rows)
            if self.unpack(_QUANTISER) != (1, 1, 1, 1):
                raise self.damaged("expected a quantiser for the rows' norms")
            norms = self.array("<f4", CENTROIDS)
        return Quantised(codes.reshape(rows, parts), centroids, norm_codes, norms, width)

    def quantiser(self, columns: int) -> tuple[int, int, np.ndarray]:
        """Into how many parts it cuts a row, their width, and their centroids."""
        dim, parts, width, last_width = self.unpack(_QUANTISER)
        fits = parts > 0 and 0 < last_width <= width and (parts - 1) * width + last_width == dim
        if dim != columns or not fits:
            raise self.damaged(f"expected a quantiser for rows of {columns:,}")
        return parts, width, self.array("<f4", CENTROIDS * dim)

    def kept_buckets(self, pairs: np.ndarray, buckets: int) -> np.ndarray:
        """Each pair is a bucket and its row. They come in any order."""
        kept = pairs[np.argsort(pairs[:, 1])]
        names_each_row = np.array_equal(kept[:, 1], np.arange(len(kept)))
        if not names_each_row or not np.all((kept[:, 0] >= 0) & (kept[:, 0] < buckets)):
            raise self.damaged("its pruned n-grams do not match its rows")
        return kept[:, 0].copy()

    def check_finite(self, weights: np.ndarray) -> None:
        if not math.isfinite(weights.max(initial=0)) or not math.isfinite(weights.min(initial=0)):
            raise self.damaged("a weight is not finite")

    def copied(self, matrix: Matrix) -> Matrix:
        if isinstance(matrix, np.ndarray):
            self.check_finite(matrix)
            return matrix.copy()
        self.check_finite(matrix.centroids)
        self.check_finite(matrix.norms)
        arrays = {name: array.copy() for name, array in matrix.arrays.items()}
        return Quantised(**arrays, width=matrix.width)


def _contents(path: Path) -> Any:
    """Processes share the pages of a map until they write to them. No write reaches the file."""
    with files.open_bytes(path) as file:
        if not files.is_compressed(path):
            return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)
        contents = bytearray()
        while block := file.read(1 << 20):
            contents += block
        return contents


def read_fasttext(path: Path, encoding: str, prefer_utf8: bool = False) -> FastTextFile:
    """With `prefer_utf8`, `encoding` is only for a file that is not UTF-8."""
    reader = _Reader(path, _contents(path))
    arguments = reader.arguments()
    is_classifier = arguments.model == SUPERVISED
    size, words, labels, _, kept = reader.unpack(_DICTIONARY)
    if size != words + labels or not _makes_sense(arguments, words, labels):
        raise reader.damaged("its header makes no sense")
    entries = reader.entries(size)
    is_pruned = kept >= 0
    pairs = reader.array("<i4", 2 * kept if is_pruned else 0).reshape(-1, 2)

    [is_quantised] = reader.unpack(_FLAG)
    if (is_pruned and not is_quantised) or (is_quantised and not is_classifier):
        raise reader.damaged("only a classifier can be quantised, and only such a one pruned")
    buckets = kept if is_pruned else arguments.buckets
    inputs = reader.matrix(words + buckets, arguments.dim, is_quantised)
    [outputs_too] = reader.unpack(_FLAG)  # `-qout` sets it even where nothing was quantised
    targets = labels if is_classifier else words
    outputs = reader.matrix(targets, arguments.dim, is_quantised and outputs_too)

    kept_buckets = reader.kept_buckets(pairs, arguments.buckets) if is_pruned else None
    if isinstance(inputs, Quantised) or inputs.nbytes < MAPPED_BYTES:
        inputs = reader.copied(inputs)
    elif not is_classifier:  # a classifier checks the rows that a text uses, and so opens at once
        reader.check_finite(inputs)
    outputs = reader.copied(outputs)
    pieces = _ENTRY_END.split(reader.data[entries])[:-1]
    counts = np.frombuffer(b"".join(pieces[1::2]), "<i8").copy()
    names, encoding = _decode(path, pieces[::2], encoding, prefer_utf8)
    return FastTextFile(
        arguments, names[:words], names[words:], counts, inputs, outputs, encoding, kept_buckets
    )


def _decode(
    path: Path, names: Sequence[bytes], encoding: str, prefer_utf8: bool
) -> tuple[list[str], str]:
    """Its hashes are of bytes, so a word that is not valid text keeps its own, and still works."""
    if encoding == "utf-8" or prefer_utf8:
        words = b"\0".join(names).decode("utf-8", "surrogateescape").split("\0")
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
