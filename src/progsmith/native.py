"""Compilation of hot loops with Numba, cached on disk.

Functions under `helper` stay plain Python and are compiled into the entry points that call them.
With NUMBA_DISABLE_JIT=1 the same code runs in the interpreter: the reference for tests, and the
way to debug it.
"""

import hashlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])


def helper(function: Function) -> Function:
    """Make a function callable from compiled code. It may not allocate arrays."""
    # Without Numba's runtime, passing an array costs no reference counting.
    register_jitable(_nrt=False, no_cfunc_wrapper=True, error_model="numpy")(function)
    return function


def entry_point(function: Function, *, fastmath: bool = False) -> Function:
    """Compile a function on its first call. It runs without the GIL.

    `fastmath` lets it and its helpers reorder float arithmetic, which vectorises sums.
    """
    # Numba's cache watches only the function's own file, but the helpers live in its siblings.
    function.__qualname__ += "_" + _digest(Path(function.__code__.co_filename).parent)
    compile_ = numba.njit(cache=True, nogil=True, error_model="numpy", fastmath=fastmath)
    return cast(Function, compile_(function))


@cache
def _digest(folder: Path) -> str:
    sources = b"".join(path.read_bytes() for path in sorted(folder.glob("*.py")))
    return hashlib.sha256(sources).hexdigest()[:12]
