"""Dataclasses as the layouts of NumPy records, so that mypy checks the fields of compiled code.

A field is an `int`, a `bool`, another such class, or `Annotated[list[element], length]`.
"""

import ctypes
from collections.abc import Iterable
from dataclasses import astuple
from functools import cache
from typing import Annotated, Any, get_args, get_origin

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, type_callable
from numpy.typing import NDArray

Table = NDArray[np.void]
"""An array of records. Compiled code sees a sequence of instances of their class."""

_ctype_of = cache(np.ctypeslib.as_ctypes_type)


@cache
def dtype_of(kind: Any) -> np.dtype[Any]:
    if kind is int or kind is bool:
        return np.dtype(kind)
    if get_origin(kind) is Annotated:
        array, length = get_args(kind)
        return np.dtype((dtype_of(*get_args(array)), length))
    fields = [(name, dtype_of(field)) for name, field in kind.__annotations__.items()]
    return np.dtype(fields, align=True)


def offset_of(kind: Any, field: str) -> int:
    return dtype_of(kind).fields[field][1]  # type: ignore[index]


def table(kind: Any, rows: Iterable[Any]) -> Table:
    return np.array([astuple(row) for row in rows], dtype_of(kind))


def python_view(argument: Any) -> Any:
    """View an array's memory as Python numbers, which are many times faster than NumPy's.

    They also compute as compiled code does: a float32 is read as a double, and rounded if stored.
    """
    if not isinstance(argument, np.ndarray):
        return argument
    if argument.dtype.names:
        return (_ctype_of(argument.dtype) * len(argument)).from_buffer(argument.data)
    return argument.data if argument.ndim == 1 else [row.data for row in argument]


def clear(record: Any, size: int) -> None:
    """Zero the first `size` bytes of a record."""
    ctypes.memset(ctypes.byref(record), 0, size)


def copy_bytes(target: Any, source: Any, start: int, size: int) -> None:
    """Copy `size` bytes, from `start` on, from one record to another."""
    ctypes.memmove(ctypes.byref(target, start), ctypes.byref(source, start), size)


type_callable(clear)(lambda _: lambda record, size: types.void)
type_callable(copy_bytes)(lambda _: lambda target, source, start, size: types.void)


@lower_builtin(clear, types.Record, types.intp)
def _emit_clear(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
    record, size = arguments
    cgutils.memset(builder, record, size, 0)
    return context.get_dummy_value()


@lower_builtin(copy_bytes, types.Record, types.Record, types.intp, types.intp)
def _emit_copy(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
    *records, start, size = arguments
    target, source = (builder.gep(record, [cgutils.intp_t(0), start]) for record in records)
    cgutils.raw_memcpy(builder, target, source, size, 1)
    return context.get_dummy_value()
