"""Compilation of hot loops with Numba, cached on disk.

Functions under `helper` stay plain Python and are compiled into the entry points that call them.
With NUMBA_DISABLE_JIT=1 the same code runs in the interpreter: the reference for tests, and the
way to debug it.
"""

import hashlib
import logging
import os
import re
import stat
import tempfile
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial, wraps
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.extending import register_jitable

logger = logging.getLogger(__name__)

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
    """Compile a function on its first call, which comes from Python. It runs without the GIL.

    `fastmath` lets it and its helpers reorder float arithmetic, which vectorises sums.
    """
    # Numba's cache watches only the function's own file, not those of helpers and constants.
    function.__qualname__ += "_" + _digest(Path(function.__code__.co_filename).parent)
    compiled = _cached_if_possible(
        partial(numba.njit, function, nogil=True, error_model="numpy", fastmath=fastmath)
    )

    @wraps(function)
    def call(*arguments: Any) -> Any:
        try:
            return compiled(*arguments)
        except OSError as error:  # Numba could not store the code, but has it in memory.
            _warn_uncached(error.strerror)
            return compiled(*arguments)

    call.py_func = function  # type: ignore[attr-defined]  # the reference, by Numba's name for it
    return cast(Function, call)


def _cached_if_possible(jit: Callable[..., Any]) -> Any:
    # Numba tries NUMBA_CACHE_DIR, the package and the home, and raises if it can write to none.
    with suppress(RuntimeError):
        return jit(cache=True)
    with suppress(RuntimeError, OSError):
        numba.config.CACHE_DIR = str(_private_temporary_folder())  # type: ignore[attr-defined]
        return jit(cache=True)
    _warn_uncached("no folder is writable")
    return jit(cache=False)


def _private_temporary_folder() -> Path:
    """The same one for every process of this user."""
    folder = Path(tempfile.gettempdir(), f"progsmith-numba-{os.getuid()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    status = folder.lstat()
    # The cache is code, so nobody else may have put it there.
    if status.st_uid != os.getuid() or not stat.S_ISDIR(status.st_mode) or status.st_mode & 0o077:
        raise PermissionError(f"{folder} is not private")
    return folder


@cache
def _warn_uncached(cause: str) -> None:
    logger.warning(
        "compiled code cannot be kept (%s), so the next run compiles it again; "
        "NUMBA_CACHE_DIR names a folder for it",
        cause,
    )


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
