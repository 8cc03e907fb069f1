"""The one way that loops are compiled."""

import re
import sys
import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

from numba import njit
from numba.core import config, event
from numba.core.registry import CPUDispatcher
from numba.core.types import unliteral

from boxdet_ros.core.caches import cache_folder

Function = TypeVar("Function", bound=Callable[..., Any])

# Everything in fast-math except the promise that NaN and infinity never occur: both are used as markers.
_FAST_MATH = {"nsz", "arcp", "contract", "afn", "reassoc"}


@cache
def _fingerprint(module: str) -> int:
    """A checksum of a module's source and of the compiled modules that it imports, directly or not."""
    source = Path(sys.modules[module].__file__ or "").read_bytes()
    if b"\n@compiled" not in source:
        return 0
    imports = re.findall(rb"^from (boxdet_ros\S+) import", source, re.MULTILINE)
    return zlib.crc32(source + repr([_fingerprint(name.decode()) for name in imports]).encode())


class _Entry(CPUDispatcher):
    def get_call_template(self, args: tuple[Any, ...], kws: dict[str, Any]) -> Any:
        """Numba would compile a function again for each constant that another passes it."""
        return super().get_call_template(tuple(map(unliteral, args)), kws)


class _Part(_Entry):
    def __call__(self, *args: Any) -> Any:
        return self.py_func(*args)


def _dispatcher(kind: type[_Entry], function: Function, **options: bool) -> Function:
    dispatcher = njit(function, nogil=True, fastmath=_FAST_MATH, error_model="numpy", no_cfunc_wrapper=True, **options)
    if not config.DISABLE_JIT:
        dispatcher.__class__ = kind
    return cast(Function, dispatcher)


def compiled(function: Function) -> Function:
    """Compile with Numba on first use and cache on disk. The GIL is released while the function runs."""
    # Numba's cache notices changes to a function's own file only, and would keep running the old code of what it calls.
    function.__qualname__ += f"_{_fingerprint(function.__module__):x}"
    try:
        return _dispatcher(_Entry, function, cache=True)
    except RuntimeError:  # Numba can write neither beside the package nor in the home folder
        config.CACHE_DIR = str(cache_folder() or "")
        return _dispatcher(_Entry, function, cache=bool(config.CACHE_DIR))


def compiled_part(function: Function) -> Function:
    """For what compiled code calls, and is cached with. It compiles sooner with no way in from Python, which runs it
    as plain Python.
    """
    return _dispatcher(_Part, function, no_cpython_wrapper=True)


def compiled_inline(function: Function) -> Function:
    """For a part of inner loops that allocates nothing.

    It is compiled with no reference counting, which would otherwise cost more than its arithmetic.
    """
    return _dispatcher(_Part, function, no_cpython_wrapper=True, forceinline=True, _nrt=False)


class _FirstCompile(event.Listener):
    said = False

    def __init__(self, say: Callable[[str], Any]) -> None:
        self.say = say

    def on_start(self, _event: Any) -> None:
        if not self.said:
            _FirstCompile.said = True
            self.say("Compiling for this machine. This happens once, and takes about half a minute.")

    def on_end(self, _event: Any) -> None:
        pass


def is_cached(function: Any) -> bool:
    """Whether a compiled function has been saved since its source last changed, or there is nowhere to save it."""
    folder = function.stats.cache_path
    return folder is None or any(Path(folder).glob(f"*.{function.py_func.__qualname__}-*.nbi"))


def announce_compiling(say: Callable[[str], Any]) -> None:
    """Have `say` called with a notice if anything has to be compiled, which a warm cache avoids."""
    event.register("numba:compile", _FirstCompile(say))
