"""Marks functions for Numba, and finds a folder for the code that it compiles."""

import hashlib
import logging
import os
import re
import stat
import tempfile
from collections.abc import Callable
from contextlib import suppress
from functools import cache, lru_cache, partial, wraps
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.extending import overload

logger = logging.getLogger(__name__)

Function = TypeVar("Function", bound=Callable[..., Any])

caches_helpers = False
"""True in a background compiler, which stores each helper so that another can resume its work."""

_IMPORTED = re.compile(r"^from progsmith\.([\w.]+) import", re.MULTILINE)
_COMPILES = re.compile(r"^from progsmith\.native import .*(helper|entry_?point)", re.I | re.M)


def helper(function: Function, *, memoised: bool = False, **options: bool) -> Function:
    """Make a function callable from compiled code. It may not allocate arrays.

    The interpreter remembers the results of a `memoised` one, which must be pure.
    """
    if caches_helpers:
        _name_by_sources(function)
    # Without Numba's runtime, passing an array costs no reference counting.
    fixed = {"_nrt": False, "no_cfunc_wrapper": True, "error_model": "numpy"}
    jit_options: Any = fixed | options | {"cache": caches_helpers}
    called = lru_cache(1 << 16)(function) if memoised else function
    overload(called, jit_options, strict=False)(lambda *_arguments: function)
    return cast(Function, called)


def entry_point(function: Function, *, fastmath: bool = False) -> Function:
    """Compile a function on its first call, which comes from Python. It runs without the GIL.

    `fastmath` lets it and its helpers reorder float arithmetic, which vectorises sums.
    """
    compiled = dispatcher(function, fastmath=fastmath)
    return cast(Function, wraps(function)(partial(call, compiled)))


def dispatcher(function: Callable[..., Any], *, fastmath: bool = False) -> Any:
    """Give Numba's wrapper of a function, with a cache if any folder is writable."""
    _name_by_sources(function)
    jit = partial(numba.njit, function, nogil=True, error_model="numpy", fastmath=fastmath)
    # Numba tries NUMBA_CACHE_DIR, the package and the home, and raises if it can write to none.
    with suppress(RuntimeError):
        return jit(cache=True)
    with suppress(RuntimeError, OSError):
        numba.config.CACHE_DIR = str(_private_temporary_folder())  # type: ignore[attr-defined]
        return jit(cache=True)
    _warn_uncached("no folder is writable")
    return jit(cache=False)


def call(compiled: Any, *arguments: Any) -> Any:
    try:
        return compiled(*arguments)
    except OSError as error:  # Numba could not store the code, but has it in memory.
        _warn_uncached(error.strerror)
        return compiled(*arguments)


def _private_temporary_folder() -> Path:
    """Give a folder that every process of this user finds, and that no other user can write to."""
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


def _name_by_sources(function: Callable[..., Any]) -> None:
    # Numba's cache watches only the function's own file, not those of helpers and constants.
    function.__qualname__ += "_" + _digest(Path(function.__code__.co_filename))


@cache
def _digest(module: Path) -> str:
    """Hash a module and those that it imports, following imports through compiled code."""
    texts, waiting = dict[Path, str](), {module}
    while waiting:
        path = waiting.pop()
        texts[path] = path.read_text("utf-8")
        for name in _IMPORTED.findall(texts[path]) if _COMPILES.search(texts[path]) else ():
            stem = Path(__file__).parents[1].joinpath(*name.split("."))
            waiting |= {*stem.glob("*.py"), *stem.parent.glob(f"{stem.name}.py")} - texts.keys()
    return hashlib.sha256("".join(sorted(texts.values())).encode()).hexdigest()[:12]
