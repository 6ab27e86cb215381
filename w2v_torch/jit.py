"""The one way in which this package compiles Python with Numba."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

# Without "nnan" and "ninf", so that a diverged loss still shows as one.
FAST_MATH = {"contract", "reassoc", "arcp", "nsz", "afn"}


class _QuickCache(FunctionCache):
    """Numba imports its whole compiler before it reads a cache, and the code needs only `rtsys`.

    Array methods such as `sum` and `cumsum` would bring SciPy's BLAS back in, for a third of the
    start-up time of a prediction. The loops that a prediction runs do without them.
    """

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)


def jit(function: Callable[..., Any], *, allocates: bool = True) -> Callable[..., Any]:
    """Compile to code that releases the GIL, so that ordinary threads use every core."""
    options: dict[str, Any] = {"nogil": True, "error_model": "numpy", "fastmath": FAST_MATH}
    compiled = numba.njit(_nrt=allocates, **options)(function)
    with suppress(RuntimeError):  # a read-only install with no writable cache folder
        compiled._cache = _QuickCache(function)
    return compiled


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Like `jit`, for a hot loop: it cannot allocate, and pays for no reference counting."""
    return jit(function, allocates=False)


def inline(function: Callable[..., Any]) -> Callable[..., Any]:
    """A part of a kernel."""
    options: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "fastmath": FAST_MATH}
    return numba.njit(forceinline=True, no_cpython_wrapper=True, **options)(function)
