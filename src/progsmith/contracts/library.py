"""What libclang offers and its Python bindings leave out."""

import ctypes
import os
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any, TypeVar

from clang import cindex
from clang.cindex import Cursor, Type

# By their numbers in CXBinaryOperatorKind and CXUnaryOperatorKind.
_BINARY = "? .* ->* * / % + - << >> <=> < > <= >= == != & ^ | && || =".split()
_BINARY += "*= /= %= += -= <<= >>= &= ^= |= ,".split()
_UNARY = "? x++ x-- ++x --x & * + - ~ !".split()
_INTEGER_RESULT, _FLOAT_RESULT = 1, 2  # CXEvalResultKind
_STACK_BYTES = 1 << 28

Result = TypeVar("Result")


def on_large_stack(work: Callable[[], Result]) -> Result:
    """Clang recurses, and in the 8 MiB of its own thread some 1,500 casts end the process."""
    os.environ["LIBCLANG_NOTHREADS"] = "1"
    with ThreadPoolExecutor(1) as pool:
        usual = threading.stack_size(_STACK_BYTES)
        try:
            future = pool.submit(work)
        finally:
            threading.stack_size(usual)
        return future.result()


@cache
def _native(name: str, result: Any, parameter: Any) -> Any:
    return ctypes.CFUNCTYPE(result, parameter)((name, cindex.conf.lib))


def binary_operator(cursor: Cursor) -> str:
    return str(_BINARY[_native("clang_getCursorBinaryOperatorKind", ctypes.c_int, Cursor)(cursor)])


def unary_operator(cursor: Cursor) -> str:
    """`x++` or `++x`, say. It is empty for one that OpenCL C does not have."""
    code = _native("clang_getCursorUnaryOperatorKind", ctypes.c_int, Cursor)(cursor)
    return "".join(_UNARY[code : code + 1])


def evaluated(cursor: Cursor) -> float | None:
    if not (found := _native("clang_Cursor_Evaluate", ctypes.c_void_p, Cursor)(cursor)):
        return None

    def ask(name: str, result: Any) -> Any:
        return _native(f"clang_EvalResult_{name}", result, ctypes.c_void_p)(found)

    kind, value = ask("getKind", ctypes.c_int), None
    if kind == _INTEGER_RESULT:
        value = ask("getAsLongLong", ctypes.c_longlong)
    elif kind == _FLOAT_RESULT:
        value = ask("getAsDouble", ctypes.c_double)
    ask("dispose", None)
    return value


def is_initialiser(child: Cursor, variable: Cursor) -> bool:
    initialiser = _native("clang_Cursor_getVarDeclInitializer", Cursor, Cursor)(variable)
    return bool(cindex.conf.lib.clang_equalCursors(initialiser, child))


def atomic_value(of: Type) -> Type:
    """`int` for `atomic_int`."""
    return Type.from_result(_native("clang_Type_getValueType", Type, Type)(of), of)
