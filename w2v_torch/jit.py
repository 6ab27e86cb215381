"""The one way in which this package compiles Python with Numba."""

from collections.abc import Callable
from typing import Any

import numba

# Without "nnan" and "ninf", so that a diverged loss still shows as one.
FAST_MATH = {"contract", "reassoc", "arcp", "nsz", "afn"}


def jit(function: Callable[..., Any], *, allocates: bool = True) -> Callable[..., Any]:
    """Compile to code that releases the GIL, so that ordinary threads use every core."""
    options: dict[str, Any] = {"nogil": True, "error_model": "numpy", "fastmath": FAST_MATH}
    options["_nrt"] = allocates
    try:
        return numba.njit(cache=True, **options)(function)
    except RuntimeError:  # a read-only install with no writable cache folder
        return numba.njit(**options)(function)


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Like `jit`, for a hot loop: it cannot allocate, and pays for no reference counting."""
    return jit(function, allocates=False)


def inline(function: Callable[..., Any]) -> Callable[..., Any]:
    """A part of a kernel."""
    options: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "fastmath": FAST_MATH}
    return numba.njit(forceinline=True, no_cpython_wrapper=True, **options)(function)
