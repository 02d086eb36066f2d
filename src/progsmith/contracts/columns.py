"""Arithmetic for many work-items at once.

A value is a float if all work-items share it, or else an array with a column for each and, for a
vector, a row for each lane. NaN stands for what depends on the data. Integers do not wrap.
"""

import math
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

import numpy as np

Value = Any
UNKNOWN = math.nan


class Pointer(NamedTuple):
    region: Hashable
    offset: Value


def is_array(value: Value) -> bool:
    return isinstance(value, np.ndarray)


def scalar(value: Value) -> Value:
    """The value, unless it is a vector or a pointer."""
    is_other = isinstance(value, Pointer) or (is_array(value) and value.ndim > 1)
    return UNKNOWN if is_other else value


def truth(value: Value) -> Value:
    """1, 0 or NaN."""
    return 1.0 if isinstance(value, Pointer) else np.abs(np.sign(scalar(value)))


def select(chosen: Any, a: Value, b: Value) -> Value:
    if a is b:
        return a
    if not (isinstance(a, Pointer) or isinstance(b, Pointer)):
        return np.where(chosen, a, b) if _fit(a, b) else UNKNOWN
    if isinstance(a, Pointer) and isinstance(b, Pointer) and a.region == b.region:
        return Pointer(a.region, select(chosen, a.offset, b.offset))
    return UNKNOWN


def blurred(value: Value, where: Any = True) -> Value:
    """Unknown for these work-items, though a pointer stays in its region."""
    if isinstance(value, Pointer):
        return Pointer(value.region, blurred(value.offset, where))
    return UNKNOWN if where is True else select(where, UNKNOWN, value)


def _fit(a: Value, b: Value) -> bool:
    return not (is_array(a) and is_array(b) and a.ndim == b.ndim and len(a) != len(b))


def _on_bits(operation: Any) -> Callable[[Value, Value], Value]:
    """Adding zero times the operands keeps NaN, here and in a comparison."""
    return lambda a, b: operation(*(np.asarray(x).astype(np.int64) for x in (a, b))) + 0.0 * (a + b)


def _comparing(operation: Any) -> Callable[[Value, Value], Value]:
    return lambda a, b: operation(a, b) + 0.0 * (a + b)


_OPERATIONS: dict[str, Callable[[Value, Value], Value]] = {
    "+": lambda a, b: a + b,
    "-": lambda a, b: a - b,
    "*": lambda a, b: a * b,
    "/": np.divide,
    "%": np.fmod,
    "<<": lambda a, b: a * np.exp2(b),
    ">>": lambda a, b: np.floor(a / np.exp2(b)),
    "&": _on_bits(np.bitwise_and),
    "|": _on_bits(np.bitwise_or),
    "^": _on_bits(np.bitwise_xor),
    "<": _comparing(np.less),
    "<=": _comparing(np.less_equal),
    ">": _comparing(np.greater),
    ">=": _comparing(np.greater_equal),
    "==": _comparing(np.equal),
    "!=": _comparing(np.not_equal),
    "min": np.minimum,
    "max": np.maximum,
}
BINARY = frozenset(_OPERATIONS)
_SIGNED = frozenset(("/", "%", ">>", "<", "<=", ">", ">="))


def calculate(op: str, a: Value, b: Value, integer: bool = True, unsigned: bool = False) -> Value:
    """Call it where NumPy's warnings are off."""
    if isinstance(a, Pointer):
        if isinstance(b, Pointer):
            return calculate(op, a.offset, b.offset) if a.region == b.region else UNKNOWN
        return Pointer(a.region, calculate(op, a.offset, b)) if op in "+-" else UNKNOWN
    if a is UNKNOWN or b is UNKNOWN or isinstance(b, Pointer) or not _fit(a, b):
        return UNKNOWN
    if unsigned and op in _SIGNED:
        a, b = a + (a < 0) * 2.0**32, b + (b < 0) * 2.0**32
    result = _OPERATIONS[op](a, b)
    return np.trunc(result) if integer and op == "/" else result


def step(first: Value, second: Value, third: Value) -> Value:
    """The difference between one and the next, where it is the same both times."""
    one, other = (scalar(calculate("-", b, a)) for a, b in ((first, second), (second, third)))
    return np.where(one == other, one, UNKNOWN)[()]


def wrapped(value: Value, size: int, unsigned: bool) -> Value:
    """As an integer of `size` bytes."""
    if value is UNKNOWN or isinstance(value, Pointer):
        return value
    least = 0 if unsigned else -(2 ** (8 * size - 1))
    return (np.trunc(value) - least) % 2 ** (8 * size) + least if size < 4 else np.trunc(value)


def builtin(name: str, args: list[Value]) -> Value:
    """The result of a built-in function that touches no memory."""
    match name.partition("_")[0], args:
        case "min" | "max" | "fmin" | "fmax", [a, b]:
            return calculate(name.removeprefix("f"), a, b)
        case "clamp", [a, low, high]:
            return calculate("min", calculate("max", a, low), high)
        case "mul24", [a, b]:
            return calculate("*", a, b)
        case "mad24" | "mad" | "fma", [a, b, c]:
            return calculate("+", calculate("*", a, b), c)
        case "abs" | "fabs", [a]:
            return np.abs(a)
        case "floor" | "ceil" | "trunc" | "sqrt" | "log2", [a]:
            return getattr(np, name)(a)
        case "convert", [a]:
            return a
    return UNKNOWN
