"""The one way that loops are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import njit

Function = TypeVar("Function", bound=Callable[..., Any])

# Everything in fast-math except the promise that NaN and infinity never occur: both are used as markers.
_FAST_MATH = {"nsz", "arcp", "contract", "afn", "reassoc"}


def compiled(function: Function) -> Function:
    """Compile with Numba on first use and cache on disk. The GIL is released while the function runs."""
    return cast(Function, njit(cache=True, nogil=True, fastmath=_FAST_MATH, error_model="numpy")(function))
