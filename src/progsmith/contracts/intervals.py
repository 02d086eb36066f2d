"""The abstract domain of intervals. Integers do not wrap, so an overflow shows as a far index."""

import math
from collections.abc import Callable
from enum import Enum, auto
from typing import NamedTuple

from progsmith.syntax.nodes import Operator
from progsmith.syntax.types import INT, Floating, Symbol, Type

INFINITY = math.inf
_LARGEST = 2.0**100
_DIVIDE, _ADDITIVE = Operator.DIVIDE, (Operator.ADD, Operator.SUBTRACT)
_SIGNED = (_DIVIDE, Operator.REMAINDER, Operator.SHIFT_RIGHT, Operator.BIT_AND)

# These bits say what a value depends on: the work-group and the place in it along each axis,
# memory, and from FIRST_ARGUMENT on, each argument.
GROUP_BITS, LOCAL_BITS = (1, 2, 4), (8, 16, 32)
ANY_ID, MEMORY, FIRST_ARGUMENT = 63, 64, 128


class Extremum(Enum):
    """The two operations of both domains that C has no operator for."""

    MIN = auto()
    MAX = auto()


class ArgumentRegion(NamedTuple):
    """The memory that the argument at this position points to."""

    position: int


Region = Symbol | ArgumentRegion | None
"""What a pointer points into: a variable, an argument's buffer, or nothing that is known."""


class Interval(NamedTuple):
    """All the values of a number, or the offsets in bytes of a pointer into `region`."""

    low: float
    high: float
    dependencies: int = 0
    region: Region = None

    def depending_on(self, more: int) -> "Interval":
        if not more & ~self.dependencies:
            return self
        return Interval(self.low, self.high, self.dependencies | more, self.region)


ANYTHING = Interval(-INFINITY, INFINITY)


def exactly(value: float) -> Interval:
    return Interval(value, value)


def join(a: Interval, b: Interval) -> Interval:
    region = b.region if a.region is None else a.region
    return Interval(min(a.low, b.low), max(a.high, b.high), a.dependencies | b.dependencies, region)


def whole(value: float) -> float:
    return math.trunc(value) if math.isfinite(value) else value


def calculate(op: Operator | Extremum, a: Interval, b: Interval, of: Type = INT) -> Interval:
    """Apply an operator to numbers of this scalar type."""
    if a.low < 0 and of.is_unsigned and op in _SIGNED:
        a = Interval(0, max(a.high, 2**32 - 1), a.dependencies)
    low, high = _OPERATIONS[op](a, b)
    if op is _DIVIDE and not isinstance(of, Floating):
        low, high = whole(low), whole(high)
    region = None
    if op in _ADDITIVE and (a.region is None or b.region is None):
        region = b.region if a.region is None else a.region
    # These comparisons also turn the NaN of infinity minus infinity into no bound.
    low = min(low, _LARGEST) if low > -_LARGEST else -INFINITY
    high = max(high, -_LARGEST) if high < _LARGEST else INFINITY
    return Interval(low, high, a.dependencies | b.dependencies, region)


def wrapped(a: Interval, size: int, unsigned: bool) -> Interval:
    """Convert the values to an integer of `size` bytes."""
    least = 0 if unsigned else -(2 ** (8 * size - 1))
    greatest = least + 2 ** (8 * size) - 1
    if size < 4 and (a.low < least or a.high > greatest):
        return Interval(least, greatest, a.dependencies)
    return Interval(whole(a.low), whole(a.high), a.dependencies)


def _product(a: Interval, b: Interval) -> tuple[float, float]:
    corners = [x * y if x and y else 0 for x in (a.low, a.high) for y in (b.low, b.high)]
    return min(corners), max(corners)


def _quotient(a: Interval, b: Interval) -> tuple[float, float]:
    if b.low <= 0 <= b.high:
        most = max(-a.low, a.high)
        return (0 if a.low >= 0 and b.low == 0 else -most), most
    corners = [x / y if math.isfinite(y) else 0 for x in (a.low, a.high) for y in (b.low, b.high)]
    return min(corners), max(corners)


def _remainder(a: Interval, b: Interval) -> tuple[float, float]:
    if _exact(a, b) and b.low:
        return (math.fmod(a.low, b.low),) * 2
    most = max(-b.low, b.high, 1) - 1
    if a.low >= 0 and a.high < b.low:
        return a.low, a.high
    return max(min(a.low, 0), -most), min(max(a.high, 0), most)


def _powers(b: Interval) -> Interval:
    low, high = (2.0 ** min(max(bound, 0), 63) for bound in (b.low, b.high))
    return Interval(low, high)


def _shifted_right(a: Interval, b: Interval) -> tuple[float, float]:
    low, high = (x // 1 if math.isfinite(x) else x for x in _quotient(a, _powers(b)))
    return low, high


def _both_bits(a: Interval, b: Interval) -> tuple[float, float]:
    if _exact(a, b):
        return (int(a.low) & int(b.low),) * 2
    if highs := [side.high for side in (a, b) if side.low >= 0]:
        return 0, min(highs)
    return -INFINITY, max(a.high, b.high)


def _either_bits(a: Interval, b: Interval) -> tuple[float, float]:
    most = max(a.high, b.high, -a.low, -b.low)
    ones = 2 ** int(most).bit_length() - 1 if math.isfinite(most) else INFINITY
    return (0, min(ones, a.high + b.high)) if min(a.low, b.low) >= 0 else (-ones - 1, ones)


def _exact(a: Interval, b: Interval) -> bool:
    return a.low == a.high and b.low == b.high and math.isfinite(a.low + b.low)


_OPERATIONS: dict[Operator | Extremum, Callable[[Interval, Interval], tuple[float, float]]] = {
    Operator.ADD: lambda a, b: (a.low + b.low, a.high + b.high),
    Operator.SUBTRACT: lambda a, b: (a.low - b.high, a.high - b.low),
    Operator.MULTIPLY: _product,
    Operator.DIVIDE: _quotient,
    Operator.REMAINDER: _remainder,
    Operator.SHIFT_LEFT: lambda a, b: _product(a, _powers(b)),
    Operator.SHIFT_RIGHT: _shifted_right,
    Operator.BIT_AND: _both_bits,
    Operator.BIT_OR: _either_bits,
    Operator.BIT_XOR: _either_bits,
    Extremum.MIN: lambda a, b: (min(a.low, b.low), min(a.high, b.high)),
    Extremum.MAX: lambda a, b: (max(a.low, b.low), max(a.high, b.high)),
}
