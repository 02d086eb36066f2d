"""Compilation of hot loops with Numba, cached on disk.

Functions under `helper` stay plain Python and are compiled into the entry points that call them.
With NUMBA_DISABLE_JIT=1 the same code runs in the interpreter: the reference for tests, and the
way to debug it.
"""

import hashlib
import re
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

_IMPORTED = re.compile(r"^from progsmith\.([\w.]+) import", re.MULTILINE)


def record_type(*integers: str, **arrays: tuple[Any, int]) -> np.dtype[Any]:
    """A record of 64-bit integers, named in strings of words, and then of (type, length) arrays."""
    fields: list[tuple[Any, ...]] = [(name, np.int64) for name in " ".join(integers).split()]
    fields += [(name, kind, length) for name, (kind, length) in arrays.items()]
    return np.dtype((np.record, fields))


def helper(function: Function, **options: bool) -> Function:
    """Make a function callable from compiled code. It may not allocate arrays."""
    # Without Numba's runtime, passing an array costs no reference counting.
    register_jitable(_nrt=False, no_cfunc_wrapper=True, error_model="numpy", **options)(function)
    return function


def entry_point(function: Function, *, fastmath: bool = False) -> Function:
    """Compile a function on its first call. It runs without the GIL.

    `fastmath` lets it and its helpers reorder float arithmetic, which vectorises sums.
    """
    # Numba's cache watches only the function's own file, not those of helpers and constants.
    function.__qualname__ += "_" + _digest(Path(function.__code__.co_filename).parent)
    compile_ = numba.njit(cache=True, nogil=True, error_model="numpy", fastmath=fastmath)
    return cast(Function, compile_(function))


@cache
def _digest(folder: Path) -> str:
    """Of a folder's modules, and of the project's modules that they import from."""
    own = sorted(folder.glob("*.py"))
    names = {name for path in own for name in _IMPORTED.findall(path.read_text("utf-8"))}
    imported = (
        Path(__file__).parent.joinpath(*name.split(".")).with_suffix(".py") for name in names
    )
    sources = (path.read_bytes() for path in sorted({*own, *filter(Path.exists, imported)}))
    return hashlib.sha256(b"".join(sources)).hexdigest()[:12]
