"""The one way in which this package compiles Python with Numba.

Numba has no public way to change its cache, so pyproject.toml bounds its version.
"""

import hashlib
import inspect
import pickle
import re
import secrets
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys
from numba.core.serialize import dumps

# Without "nnan" and "ninf", so that a diverged loss still shows as one.
FAST_MATH = {"contract", "reassoc", "arcp", "nsz", "afn"}

_ROOT = Path(__file__).parent.parent
# Parsing the modules with `ast` would add to the start-up time of a prediction.
_IMPORT = re.compile(r"(?:from|import) (w2v_torch[\w.]*)(?: import (\([^)]*\)|.*))?")
_CHECKSUM_SIZE = hashlib.sha256().digest_size


@cache
def _imported_files(file: Path) -> list[Path]:
    """The files of this package that `file` imports directly."""
    modules = []
    for module, names in _IMPORT.findall(file.read_text(encoding="utf-8", errors="replace")):
        modules.append(module)
        modules += [f"{module}.{name}" for name in re.findall(r"\w+", names)]
    places = [_ROOT / module.replace(".", "/") for module in modules]
    candidates = [place.with_suffix(".py") for place in places]
    candidates += [place / "__init__.py" for place in places]
    return [path for path in candidates if path.is_file()]


@cache
def _source_stamp(file: Path) -> bytes:
    """A hash of a file and all that it imports, whose helpers and constants are compiled in."""
    files = [file]
    for known in files:
        for imported in _imported_files(known):
            if imported not in files:
                files.append(imported)
    source = b"".join(path.read_bytes() for path in files)
    return hashlib.sha256(source).digest()


class _CheckedFiles:
    """A file for each signature of a function, with a checksum of its code and of the source.

    Numba's own files are numbered in a shared index, so two processes that compile at once can
    file one signature's code under another's number.
    """

    def __init__(self, prefix: Path, source_stamp: bytes) -> None:
        self.prefix, self.source_stamp = prefix, source_stamp

    def _path(self, key: Any) -> Path:
        digest = hashlib.sha256(repr(key).encode()).hexdigest()
        return Path(f"{self.prefix}.{digest[:16]}.nbc")

    def _checksum(self, key: Any, code: bytes) -> bytes:
        return hashlib.sha256(self.source_stamp + repr(key).encode() + code).digest()

    def load(self, key: Any) -> Any:
        content = self._path(key).read_bytes()
        checksum, code = content[:_CHECKSUM_SIZE], content[_CHECKSUM_SIZE:]
        return pickle.loads(code) if checksum == self._checksum(key, code) else None

    def save(self, key: Any, compiled: Any) -> None:
        path, code = self._path(key), dumps(compiled)
        temporary = path.with_suffix(f".{secrets.token_hex(4)}")
        try:
            temporary.write_bytes(self._checksum(key, code) + code)
            temporary.replace(path)
        finally:
            temporary.unlink(missing_ok=True)


class _Cache(FunctionCache):
    """A cache that cannot be read or written costs a compilation, and nothing else."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        prefix = Path(self.cache_path, f"{self._impl.filename_base}.{numba.__version__}")
        self._cache_file = _CheckedFiles(prefix, _source_stamp(Path(inspect.getfile(function))))

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Numba would import its whole compiler here, and the code needs only `rtsys`.

        Array methods such as `sum` and `cumsum` would bring SciPy's BLAS back in, for a third of
        the start-up time of a prediction. The loops that a prediction runs do without them.
        """
        rtsys.initialize(context)
        with suppress(OSError):
            return self._load_overload(signature, context)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError):
            super().save_overload(signature, compiled)


def jit(function: Callable[..., Any], *, allocates: bool = True) -> Callable[..., Any]:
    """Compile to code that releases the GIL, so that ordinary threads use every core."""
    options: dict[str, Any] = {"nogil": True, "error_model": "numpy", "fastmath": FAST_MATH}
    compiled = numba.njit(_nrt=allocates, **options)(function)
    with suppress(RuntimeError, OSError):  # no writable cache folder, or no source to follow
        compiled._cache = _Cache(function)
    return compiled


def compiled_for(function: Any, *examples: Any) -> Callable[..., Any]:
    """A `jit` function's code for arguments of just these types. It cannot be pickled.

    Numba would work out the types at each call, in a third of a short text's time.
    """
    return function.compile(tuple(map(numba.typeof, examples)))


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Like `jit`, for a hot loop: it cannot allocate, and pays for no reference counting."""
    return jit(function, allocates=False)


def inline(function: Callable[..., Any]) -> Callable[..., Any]:
    """A part of a kernel."""
    options: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "fastmath": FAST_MATH}
    return numba.njit(forceinline=True, no_cpython_wrapper=True, **options)(function)
