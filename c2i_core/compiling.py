"""Compiling an inner loop with Numba."""

from collections.abc import Callable
from typing import Any

from numba import njit


def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """It runs beside other threads, and rounds a · b + c once, as a matrix product does."""
    options = {"nogil": True, "fastmath": {"contract"}}
    try:
        return njit(function, cache=True, **options)
    except RuntimeError:  # No folder is writable, so each process compiles it anew.
        return njit(function, **options)
