"""Vector files of word2vec (text and binary) and GloVe, and the projector's pair of tables."""

import io
import logging
import re
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import IO

import numpy as np
lazy import pyarrow
lazy from pyarrow import compute, csv

from w2v_torch.errors import W2VError
from w2v_torch.hardware import usable_cores
from w2v_torch.reading import files
from w2v_torch.storage.spelling import WrongEncodingError, damaged_words, readable, report_damage
from w2v_torch.threads import map_ahead

log = logging.getLogger(__name__)

MAX_DIM = 1_000_000
MAX_WORD = 10_000  # bytes
_HEADER = re.compile(r"\s*(\d{1,18})[ \t]+(\d{1,18})\s*")
_NUMBER = re.compile(r"[-+]?\d+(\.\d*)?([eE][-+]?\d+)?")
_ROWS = 1 << 19  # numbers formatted at a time

WordsAndVectors = tuple[list[str], np.ndarray]


def read_vectors(path: Path, start: bytes, encoding: str) -> WordsAndVectors:
    """`start`, the first bytes, tells text from binary. Memory follows what is really there."""
    try:
        words, vectors = _read_rows(path, start, encoding)
    except UnicodeError:
        raise WrongEncodingError(path, encoding) from None
    damaged = damaged_words(path, words, encoding)
    report_damage(path, [words[at] for at in damaged])
    for at in damaged:
        words[at] = readable(words[at])
    return _without_repeats(path, words, vectors)


def _read_rows(path: Path, start: bytes, encoding: str) -> WordsAndVectors:
    """The words keep any bytes that could not be decoded, as surrogates."""
    first, _, rest = start.partition(b"\n")
    header = _HEADER.fullmatch(first.decode("latin-1"))
    row = rest.lstrip().partition(b" ")[2][: 4 * int(header[2])] if header else b""
    if header and re.search(rb"[^\t\n\r -~]", row.partition(b"\n")[0] or row[1:]):
        return _read_binary(path, int(header[1]), int(header[2]), encoding)
    try:
        return _read_text(path, encoding)
    except W2VError:
        if header and files.suffix(path) == ".bin":  # its first row happened to look like text
            return _read_binary(path, int(header[1]), int(header[2]), encoding)
        raise


def _without_repeats(path: Path, words: list[str], vectors: np.ndarray) -> WordsAndVectors:
    if len(set(words)) == len(words):
        return words, vectors
    first_rows: dict[str, int] = {}
    for row, word in enumerate(words):
        first_rows.setdefault(word, row)
    repeats = [word for row, word in enumerate(words) if first_rows[word] != row]
    count = "1 row repeats" if len(repeats) == 1 else f"{len(repeats):,} rows repeat"
    log.warning(
        f"{path}: {count} an earlier word, such as {repeats[0][:60]!r}; "
        "the first counts, and the others are dropped"
    )
    return list(first_rows), vectors[list(first_rows.values())]


def _finish(
    path: Path, words: list[str], vectors: np.ndarray, promised: int | None
) -> WordsAndVectors:
    if promised not in (None, len(words)):
        raise W2VError(
            f"{path}, line 1: the header promises {promised:,} rows, but there are {len(words):,}"
        )
    if not vectors.size:
        raise W2VError(f"{path} holds no vectors")
    if not np.isfinite(vectors).all():
        word = words[np.isfinite(vectors).all(axis=1).argmin()]
        raise W2VError(f"{path}: the vector of {word[:60]!r} is not finite")
    return words, vectors


def _read_binary(path: Path, count: int, dim: int, encoding: str) -> WordsAndVectors:
    if not 0 < dim <= MAX_DIM:
        raise W2VError(f"{path}, line 1: the header claims {dim:,} dimensions")
    row = re.compile(rb"\n?([^ ]{0,%d}) (.{%d})" % (MAX_WORD, 4 * dim), re.DOTALL)
    words: list[bytes] = []
    numbers, data = bytearray(), b""
    with files.open_bytes(path) as file:
        file.readline()
        while len(data) < 4 * dim + MAX_WORD + 2 and (more := file.read(files.BLOCK)):
            data, at = data + more, 0
            while match := row.match(data, at):
                words.append(match[1])
                numbers += match[2]
                at = match.end()
            data = data[at:]
    if data.strip():
        raise W2VError(
            f"{path}, row {len(words) + 1}: cut short or damaged; {count:,} rows were promised"
        )
    decoded = [word.decode(encoding, "surrogateescape") for word in words]
    return _finish(path, decoded, np.frombuffer(numbers, "<f4").reshape(-1, dim), count)


def _decoded(path: Path, encoding: str) -> Iterator[str]:
    """Unlike `files.read_text`, this lets a damaged word through."""
    with files.open_bytes(path) as file:
        text = io.TextIOWrapper(file, encoding, "surrogateescape")
        while piece := text.read(files.BLOCK):
            if piece.count("\0", 0, 256) > len(piece[:256]) / 4:  # as UTF-16 and UTF-32 look
                raise WrongEncodingError(path, f"{encoding} text")
            yield piece.replace("\ufeff", "")


def _read_text(path: Path, encoding: str) -> WordsAndVectors:
    words: list[str] = []
    numbers, promised, dim, line = bytearray(), None, 0, 0
    for lines in files.line_batches(_decoded(path, encoding), path):
        spaced = (text.replace("\t", " ").rstrip(" ") for text in lines)
        rows = [(at, text) for at, text in enumerate(spaced, line + 1) if text.strip()]
        line += len(lines)
        if rows and not dim:
            if header := _HEADER.fullmatch(rows[0][1]):
                promised, dim, rows = int(header[1]), int(header[2]), rows[1:]
            else:
                dim = len(rows[0][1].partition(" ")[2].split())
            if not 0 < dim <= MAX_DIM:
                raise W2VError(f"{path} is not a model or a vector file: line 1 gives no dimension")
        if rows:
            some, vectors = _parse_rows(path, rows, dim)
            words += some
            numbers += vectors.tobytes()
    vectors = np.frombuffer(numbers, np.float32).reshape(-1, dim or 1)
    if promised is None and words:  # with no header, any table of numbers would pass for vectors
        if all(map(_NUMBER.fullmatch, words[:100])) and any("." in word for word in words[:100]):
            raise W2VError(f"{path} has only numbers; each line must begin with its word")
        if words[0] in ("", "word") and dim > 2 and (vectors[0] == np.arange(dim)).all():
            words, vectors = words[1:], vectors[1:]  # pandas' numbers for the columns
    return _finish(path, words, vectors, promised)


def _parse_rows(path: Path, rows: list[tuple[int, str]], dim: int) -> WordsAndVectors:
    """All at once, or if that fails by halves, to name the line."""
    words, _, texts = zip(*(text.partition(" ") for _, text in rows), strict=True)
    if (vectors := _parse_numbers(texts, dim)) is not None:
        return list(words), vectors
    if len(rows) > 1:
        first = _parse_rows(path, rows[: len(rows) // 2], dim)
        second = _parse_rows(path, rows[len(rows) // 2 :], dim)
        return first[0] + second[0], np.concatenate([first[1], second[1]])
    [(line, text)] = rows
    cells = list(filter(None, text.split(" ")))
    name, vector = cells[:-dim], _parse_numbers([" ".join(cells[-dim:])], dim)
    if name and vector is not None and (len(name) == 1 or _parse_numbers(name[-1:], 1) is None):
        return [" ".join(name)], vector  # GloVe's own files have a few words with spaces
    raise W2VError(f"{path}, line {line}: expected a word and {dim} numbers, not {text[:50]!r}")


def _parse_numbers(texts: Sequence[str], dim: int) -> np.ndarray | None:
    if not all(map(str.isascii, texts)):
        return None
    cells = compute.split_pattern(pyarrow.array(texts, pyarrow.large_string()), " ")
    if (np.diff(cells.offsets.to_numpy()) != dim).any():
        return None
    try:
        return np.asarray(cells.flatten().cast(pyarrow.float32())).reshape(-1, dim)
    except pyarrow.ArrowInvalid:
        return None


def number_lines(vectors: np.ndarray, separator: str) -> Iterator[bytes]:
    """Each row as the shortest text that reads back to the same bits."""
    step = max(1, _ROWS // vectors.shape[1])

    def format_block(start: int) -> list[bytes]:
        block = np.asfortranarray(vectors[start : start + step])
        kind, buffers = pyarrow.float32(), [None, pyarrow.py_buffer(block.T)]
        cells = pyarrow.Array.from_buffers(kind, block.size, buffers)  # `array` imports pandas
        width, text = block.shape[1], io.BytesIO()
        columns = [cells.slice(at * len(block), len(block)) for at in range(width)]
        options = csv.WriteOptions(include_header=False, delimiter=separator, quoting_style="none")
        table = pyarrow.Table.from_arrays(columns, list(map(str, range(width))))
        csv.write_csv(table, text, options)
        return text.getvalue().splitlines()

    starts = range(0, len(vectors), step)
    return chain.from_iterable(map_ahead(format_block, starts, usable_cores()))


def write_vectors(
    file: IO[bytes], words: Sequence[bytes], vectors: np.ndarray, *, binary: bool, header: bool
) -> None:
    if header:
        file.write(b"%d %d\n" % vectors.shape)
    vectors = vectors.astype("<f4", copy=False)
    rows = map(np.ndarray.tobytes, vectors) if binary else number_lines(vectors, " ")
    file.writelines(b"%s %s\n" % pair for pair in zip(words, rows, strict=True))
