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
import numpy as np
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])
Record = Any  # an element of a `record_type` array, whose fields read as attributes
Records = Any

_HELPER_FILES: dict[int, Path] = {}


def record_type(*integers: str, **arrays: tuple[Any, int]) -> np.dtype[Any]:
    """A record of 64-bit integers, named in strings of words, and then of (type, length) arrays."""
    fields: list[tuple[Any, ...]] = [(name, np.int64) for name in " ".join(integers).split()]
    fields += [(name, kind, length) for name, (kind, length) in arrays.items()]
    return np.dtype((np.record, fields))


def helper(function: Function) -> Function:
    """Make a function callable from compiled code. It may not allocate arrays."""
    # Without Numba's runtime, passing an array costs no reference counting.
    register_jitable(_nrt=False, no_cfunc_wrapper=True, error_model="numpy")(function)
    _HELPER_FILES[id(function)] = Path(function.__code__.co_filename)
    return function


def entry_point(function: Function, *, fastmath: bool = False) -> Function:
    """Compile a function on its first call. It runs without the GIL.

    `fastmath` lets it and its helpers reorder float arithmetic, which vectorises sums.
    """
    # Numba's cache watches only the function's own file, but helpers live in other files too.
    function.__qualname__ += "_" + _digest(function)
    compile_ = numba.njit(cache=True, nogil=True, error_model="numpy", fastmath=fastmath)
    return cast(Function, compile_(function))


def _digest(function: Callable[..., Any]) -> str:
    """Covers the function's folder, and the files of the helpers that its module imports."""
    files = set(Path(function.__code__.co_filename).parent.glob("*.py"))
    files |= {
        _HELPER_FILES[key] for key in _HELPER_FILES.keys() & map(id, function.__globals__.values())
    }
    return hashlib.sha256(b"".join(map(_content, sorted(files)))).hexdigest()[:12]


@cache
def _content(path: Path) -> bytes:
    return path.read_bytes()
