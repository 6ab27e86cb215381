"""From a path to decoded text: folders, globs, compression, encodings and line endings."""

import bz2
import codecs
import glob
import gzip
import io
import lzma
import os
import re
import sys
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

lazy import pyarrow

from w2v_torch.errors import W2VError

BLOCK = 1 << 22  # bytes read, and characters tokenized, at a time
MAX_LINE = 1 << 28  # characters in a row of a table; a corpus has no limit
STDIN = Path("-")
# What systems, editors and Spark leave beside the data.
_LEFTOVER = re.compile(
    r"(\.|~\$|__MACOSX|\$RECYCLE\.BIN|_(committed|started)_).*|.*(~|\.crc|:Zone\.Identifier)"
    r"|_SUCCESS|_(common_|spark_)?metadata|_temporary|_delta_log|_\$folder\$|__pycache__"
    r"|desktop\.ini|(eh)?thumbs\.db|Icon\r",
    re.IGNORECASE,
)


def _open_zip(path: Path) -> Any:
    archive = zipfile.ZipFile(path)
    names = [name for name in archive.namelist() if not name.endswith("/")]
    names = [name for name in names if _is_visible(Path(name))]
    if len(names) != 1:
        raise W2VError(f"{path} holds {len(names)} files; unpack it and name the folder")
    return archive.open(names[0])


def _open_with_arrow(path: Path) -> Any:
    codec = {".zst": "zstd", ".lz4": "lz4"}[path.suffix.lower()]
    return io.BufferedReader(pyarrow.input_stream(path, compression=codec))


_DECOMPRESSORS: dict[str, Any] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zip": _open_zip,
    ".zst": _open_with_arrow,
    ".lz4": _open_with_arrow,
}


def is_compressed(path: Path) -> bool:
    return path.suffix.lower() in _DECOMPRESSORS


def suffix(path: Path) -> str:
    """The suffix that tells the format: `.csv` for `Tickets.CSV.gz`."""
    name = Path(path.stem) if is_compressed(path) else path
    if path.suffix.lower() == ".zip" and not name.suffix:
        with open_bytes(path) as member:
            name = Path(member.name)
    return name.suffix.lower()


def locate(path: str | os.PathLike[str]) -> Path:
    """The path as written if it exists, else with `~` as the home folder."""
    return Path(path) if os.path.lexists(path) else Path(os.path.expanduser(path))


def _is_visible(relative: Path) -> bool:
    return not any(map(_LEFTOVER.fullmatch, relative.parts))


def _files_under(folder: Path) -> list[Path]:
    names = glob.glob("**", root_dir=folder, recursive=True)  # unlike rglob, it follows links
    files = [folder / name for name in sorted(names) if _is_visible(Path(name))]
    return [file for file in files if not file.is_dir()]


def find_files(path: str | os.PathLike[str]) -> list[Path]:
    """The files that a file name, a folder or a glob stands for, in a fixed order."""
    place = locate(path)
    if place == STDIN or place.exists():
        matches = [place]
    else:
        matches = sorted(map(Path, glob.glob(str(place), recursive=True)))
        matches = [match for match in matches if not _LEFTOVER.fullmatch(match.name)]
    if not matches:
        raise W2VError(f"no such file or folder: {os.fspath(path)}")
    files = [file for one in matches for file in (_files_under(one) if one.is_dir() else [one])]
    if not files:
        raise W2VError(f"{os.fspath(path)} holds no files")
    return list(dict.fromkeys(files))


@contextmanager
def open_bytes(path: Path) -> Iterator[Any]:
    """Open for reading, decompressed. A failure to read is an error that names the file."""
    try:
        if path == STDIN:
            stream = nullcontext(sys.stdin.buffer)
        else:
            stream = _DECOMPRESSORS.get(path.suffix.lower(), lambda file: file.open("rb"))(path)
        with stream as file:
            yield file
    except (
        OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, RuntimeError
    ) as error:  # fmt: skip
        reason = getattr(error, "strerror", None) or error
        raise W2VError(f"cannot read {path}: {reason}") from None


def read_text(path: Path, encoding: str = "utf-8") -> Iterator[str]:
    """The file's text, piece by piece, with `\\n` for every line ending and no byte-order mark."""
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)(), translate=True)
    line = 1
    fix = "set data.encoding= (after training, --encoding) to the file's, such as cp1252 or utf-16"
    with open_bytes(path) as file:
        while True:
            data = file.read(BLOCK) if path.is_file() else file.read1(BLOCK)
            try:
                text = decoder.decode(data, final=not data)
            except UnicodeError as error:
                if isinstance(error, UnicodeDecodeError):
                    before = error.object[: error.start].decode(encoding, "replace")
                    line += before.count("\n") or before.count("\r")
                raise W2VError(f"{path}, line {line}: this is not {encoding}; {fix}") from None
            if line == 1 and text.count("\0", 0, 256) > len(text[:256]) / 4:  # UTF-16 with no mark
                raise W2VError(f"{path}, line 1: this is not {encoding} text; {fix}")
            if text:
                yield text.replace("\ufeff", "")  # joined files have marks in the middle too
            line += text.count("\n")
            if not data:
                return


def whole_lines(pieces: Iterable[str], path: Path) -> Iterator[str]:
    """The complete lines that have arrived so far, so that a pipe is answered at once."""
    unfinished: list[str] = []
    for piece in pieces:
        end = piece.rfind("\n") + 1
        if end:
            yield "".join([*unfinished, piece[:end]])
            unfinished = []
        unfinished.append(piece[end:])
        if sum(map(len, unfinished)) > MAX_LINE:
            raise W2VError(f"{path} has a line of over {MAX_LINE:,} characters")
    if any(unfinished):
        yield "".join([*unfinished, "\n"])


def line_batches(pieces: Iterable[str], path: Path) -> Iterator[list[str]]:
    return (text.split("\n")[:-1] for text in whole_lines(pieces, path))
