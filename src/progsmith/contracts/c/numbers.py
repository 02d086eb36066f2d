"""C's arithmetic and conversions, which raise a Fault where the result is not defined.

A floating-point result must be finite. One that depends on the last bits of a mathematical library
is `Rough`.
"""

import math
import struct
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

from progsmith.contracts.c.faults import Fault, NotModelled
from progsmith.syntax.nodes import Operator
from progsmith.syntax.operations import ARITHMETIC
from progsmith.syntax.types import INT, NUMBERS, Bool, Enumeration, Floating, Integer, Type

FLOAT, DOUBLE = NUMBERS["float"], NUMBERS["double"]
_SINGLE = struct.Struct("f")
_FLOAT_OVERFLOW = 2.0**128 - 2.0**103  # the least number that rounds to infinity


class Rough:
    """A number that is known only to lie in a range. A test that it leaves open is a fault.

    Rounding is monotonic, so an operation on the ends of ranges bounds every possible result.
    """

    __slots__ = ("high", "low")

    def __init__(self, low: float, high: float) -> None:
        self.low, self.high = low, high

    def _sign(self, other: "Real") -> int:
        if self.low > ends(other)[-1]:
            return 1
        if self.high < ends(other)[0]:
            return -1
        raise Fault("depends on how the mathematical library rounds")

    def __lt__(self, other: "Real") -> bool:
        return self._sign(other) < 0

    def __gt__(self, other: "Real") -> bool:
        return self._sign(other) > 0

    def __eq__(self, other: Any) -> bool:
        return not self._sign(other)

    def __bool__(self) -> bool:
        return bool(self._sign(0.0))

    def __neg__(self) -> "Rough":
        return Rough(-self.high, -self.low)

    __le__, __ge__ = __lt__, __gt__


Real = float | Rough


def ends(number: Real) -> tuple[float, ...]:
    return (number.low, number.high) if isinstance(number, Rough) else (number,)


def spanning(values: Sequence[float]) -> Real:
    """Give the number that may be any of these, or lie between them."""
    signed = [(value, math.copysign(1, value)) for value in values]  # -0.0 lies below 0.0
    low, high = min(signed), max(signed)
    return low[0] if low == high else Rough(low[0], high[0])


def _to_double(value: float) -> float:
    if value - value:
        raise Fault("computes an infinity or a NaN")
    return value


def _to_float(value: float) -> float:
    if not -_FLOAT_OVERFLOW < value < _FLOAT_OVERFLOW:
        raise Fault("computes an infinity or a NaN")
    rounded: float = _SINGLE.unpack(_SINGLE.pack(value))[0]
    return rounded


def rounding(of: Type) -> Callable[[float], float]:
    if of not in (FLOAT, DOUBLE):
        raise NotModelled("extended precision")
    return _to_float if of == FLOAT else _to_double


def limits(of: Type) -> tuple[int, int]:
    """Give an integer type's least and greatest value. An enum's hold whatever its sign."""
    if isinstance(of, Bool):
        return 0, 1
    if isinstance(of, Enumeration):
        return 0, 2**31 - 1
    if not isinstance(of, Integer) or of.size > 8:
        raise NotModelled("a type")
    half = 1 << 8 * of.size - 1
    return (0, 2 * half - 1) if of.is_unsigned else (-half, half - 1)


def wrapped(value: int, of: Type) -> int:
    low, high = limits(of)
    return (value - low & high - low) + low


def promoted(of: Type) -> Type:
    return INT if isinstance(of, Enumeration) or of.size < INT.size else of


def conversion(source: Type, target: Type) -> Callable[[Any], Any] | None:
    """Give the function that converts a number, or None if every value stays as it is."""
    if source == target:
        return None
    if isinstance(target, Bool):
        return lambda value: 1 if value else 0
    if isinstance(target, Floating):
        return _conversion_to_real(source, target)
    low, high = limits(target)

    def checked(value: Real) -> int:
        if not all(low - 1 < end < high + 1 for end in ends(value)):
            raise Fault("converts a number that is out of range")
        if len(whole := {int(end) for end in ends(value)}) > 1:
            raise Fault("depends on how the mathematical library rounds")
        return whole.pop()

    if isinstance(source, Floating) or isinstance(target, Enumeration):
        return checked
    if low <= limits(source)[0] and limits(source)[1] <= high:
        return None
    mask = high - low
    return lambda value: (value - low & mask) + low


def _conversion_to_real(source: Type, target: Type) -> Callable[[Any], Any] | None:
    fit = rounding(target)

    def narrowed(value: Real) -> Real:
        if isinstance(value, Rough):
            return spanning([fit(value.low), fit(value.high)])
        return value if math.isinf(value) else fit(value)

    def rounded_once(value: int) -> float:
        if float(value) != value:
            raise NotModelled("a conversion of a huge integer to float")
        return fit(value)

    if isinstance(source, Floating):
        return narrowed if target == FLOAT else None
    return rounded_once if target == FLOAT else float


def _quotient(a: int, b: int) -> int:
    if not b:
        raise Fault("divides by zero")
    return a // b if (a < 0) == (b < 0) else -(-a // b)


def _ratio(a: float, b: float) -> float:
    if not b:
        raise Fault("divides by zero")
    return a / b


@cache
def operation(kind: Operator, of: Type) -> Callable[[Any, Any], Any]:
    """Give the function that computes an operator in a promoted type."""
    if isinstance(of, Floating):
        return _real_operation(ARITHMETIC.get(kind, _ratio), rounding(of))
    (low, high), is_unsigned = limits(of), of.is_unsigned

    def checked(operate: Callable[[int, int], int]) -> Callable[[int, int], int]:
        def apply(a: int, b: int) -> int:
            if low <= (result := operate(a, b)) <= high:
                return result
            if is_unsigned:
                return result & high
            raise Fault("overflows a signed integer")

        return apply

    def shift(a: int, b: int) -> int:
        if not 0 <= b < 8 * of.size:
            raise Fault("shifts by a count that is out of range")
        if kind == Operator.SHIFT_RIGHT:
            return a >> b
        if a < 0:
            raise Fault("shifts a negative number to the left")
        return a << b

    divide = checked(_quotient)
    if kind == Operator.REMAINDER:
        return lambda a, b: a - b * divide(a, b)
    return divide if kind == Operator.DIVIDE else checked(ARITHMETIC.get(kind, shift))


def _real_operation(
    operate: Callable[[float, float], float], fit: Callable[[float], float]
) -> Callable[[Real, Real], Real]:
    def apply(a: Real, b: Real) -> Real:
        if isinstance(a, float) and isinstance(b, float):
            return fit(operate(a, b))
        if operate is _ratio and not b:  # A rough one that may be zero raises too.
            raise Fault("divides by zero")
        return spanning([fit(operate(x, y)) for x in ends(a) for y in ends(b)])

    return apply
