"""The domain of concrete values, which are computed for many work-items at once.

A value is a float if all work-items share it, or else an array with a column for each and, for a
vector, a row for each lane. NaN stands for what depends on the data. Integers do not wrap.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from progsmith.contracts.intervals import Extremum, Region
from progsmith.syntax.nodes import Operator
from progsmith.syntax.types import INT, Floating, Type

Value = Any
UNKNOWN = math.nan


class PointerValue(NamedTuple):
    region: Region
    offset: Value


def is_array(value: Value) -> bool:
    return isinstance(value, np.ndarray)


def scalar(value: Value) -> Value:
    """Return the value, or UNKNOWN if it is a vector or a pointer."""
    is_other = isinstance(value, PointerValue) or (is_array(value) and value.ndim > 1)
    return UNKNOWN if is_other else value


def truth(value: Value) -> Value:
    """Return 1, 0 or NaN."""
    return 1.0 if isinstance(value, PointerValue) else np.abs(np.sign(scalar(value)))


def select(chosen: Any, a: Value, b: Value) -> Value:
    if a is b:
        return a
    if not (isinstance(a, PointerValue) or isinstance(b, PointerValue)):
        return np.where(chosen, a, b) if _fit(a, b) else UNKNOWN
    if isinstance(a, PointerValue) and isinstance(b, PointerValue) and a.region == b.region:
        return PointerValue(a.region, select(chosen, a.offset, b.offset))
    return UNKNOWN


def unknown_where(value: Value, where: Any = True) -> Value:
    """Make the value unknown for these work-items, though a pointer stays in its region."""
    if isinstance(value, PointerValue):
        return PointerValue(value.region, unknown_where(value.offset, where))
    return UNKNOWN if where is True else select(where, UNKNOWN, value)


def _fit(a: Value, b: Value) -> bool:
    return not (is_array(a) and is_array(b) and a.ndim == b.ndim and len(a) != len(b))


def _on_bits(operation: Any) -> Callable[[Value, Value], Value]:
    """Adding zero times the operands keeps NaN, here and in a comparison."""
    return lambda a, b: operation(*(np.asarray(x).astype(np.int64) for x in (a, b))) + 0.0 * (a + b)


def _comparing(operation: Any) -> Callable[[Value, Value], Value]:
    return lambda a, b: operation(a, b) + 0.0 * (a + b)


_OPERATIONS: dict[Operator | Extremum, Callable[[Value, Value], Value]] = {
    Operator.ADD: lambda a, b: a + b,
    Operator.SUBTRACT: lambda a, b: a - b,
    Operator.MULTIPLY: lambda a, b: a * b,
    Operator.DIVIDE: np.divide,
    Operator.REMAINDER: np.fmod,
    Operator.SHIFT_LEFT: lambda a, b: a * np.exp2(b),
    Operator.SHIFT_RIGHT: lambda a, b: np.floor(a / np.exp2(b)),
    Operator.BIT_AND: _on_bits(np.bitwise_and),
    Operator.BIT_OR: _on_bits(np.bitwise_or),
    Operator.BIT_XOR: _on_bits(np.bitwise_xor),
    Operator.LESS: _comparing(np.less),
    Operator.LESS_EQUAL: _comparing(np.less_equal),
    Operator.GREATER: _comparing(np.greater),
    Operator.GREATER_EQUAL: _comparing(np.greater_equal),
    Operator.EQUAL: _comparing(np.equal),
    Operator.NOT_EQUAL: _comparing(np.not_equal),
    Extremum.MIN: np.minimum,
    Extremum.MAX: np.maximum,
}
_DIVIDE, _ADDITIVE = Operator.DIVIDE, (Operator.ADD, Operator.SUBTRACT)
_SIGNED = frozenset(
    (
        Operator.DIVIDE,
        Operator.REMAINDER,
        Operator.SHIFT_RIGHT,
        Operator.LESS,
        Operator.LESS_EQUAL,
        Operator.GREATER,
        Operator.GREATER_EQUAL,
    )
)


def calculate(op: Operator | Extremum, a: Value, b: Value, of: Type = INT) -> Value:
    """Apply an operator to numbers of this scalar type. Call it with NumPy's warnings off."""
    if isinstance(a, PointerValue):
        if isinstance(b, PointerValue):
            return calculate(op, a.offset, b.offset) if a.region == b.region else UNKNOWN
        return PointerValue(a.region, calculate(op, a.offset, b)) if op in _ADDITIVE else UNKNOWN
    if a is UNKNOWN or b is UNKNOWN or isinstance(b, PointerValue) or not _fit(a, b):
        return UNKNOWN
    if of.is_unsigned and op in _SIGNED:
        a, b = a + (a < 0) * 2.0**32, b + (b < 0) * 2.0**32
    result = _OPERATIONS[op](a, b)
    return np.trunc(result) if op is _DIVIDE and not isinstance(of, Floating) else result


def step(first: Value, second: Value, third: Value) -> Value:
    """Return the difference between one and the next, where it is the same both times."""
    one, other = (
        scalar(calculate(Operator.SUBTRACT, b, a)) for a, b in ((first, second), (second, third))
    )
    return np.where(one == other, one, UNKNOWN)[()]


def wrapped(value: Value, size: int, unsigned: bool) -> Value:
    """Convert the value to an integer of `size` bytes."""
    if value is UNKNOWN or isinstance(value, PointerValue):
        return value
    least = 0 if unsigned else -(2 ** (8 * size - 1))
    return (np.trunc(value) - least) % 2 ** (8 * size) + least if size < 4 else np.trunc(value)
