"""Intervals, and arithmetic on them. Integers do not wrap, so an overflow shows as a far index."""

import math
from collections.abc import Callable, Hashable
from typing import NamedTuple

INFINITY = math.inf
_LARGEST = 2.0**100

# What a value may depend on: the work-group and the place in it for each dimension, memory, and
# from FIRST_ARGUMENT on, each argument.
GROUP_BITS, LOCAL_BITS = (1, 2, 4), (8, 16, 32)
ANY_ID, MEMORY, FIRST_ARGUMENT = 63, 64, 128


class Span(NamedTuple):
    """All the values of a number, or the offsets in bytes of a pointer into `region`."""

    low: float
    high: float
    sources: int = 0
    region: Hashable = None

    def on(self, sources: int) -> "Span":
        return Span(self.low, self.high, self.sources | sources, self.region)


ANYTHING = Span(-INFINITY, INFINITY)


def join(a: Span, b: Span) -> Span:
    region = b.region if a.region is None else a.region
    return Span(min(a.low, b.low), max(a.high, b.high), a.sources | b.sources, region)


def whole(value: float) -> float:
    return math.trunc(value) if math.isfinite(value) else value


def calculate(op: str, a: Span, b: Span, integer: bool = True, unsigned: bool = False) -> Span:
    if unsigned and op in ("/", "%", ">>", "&") and a.low < 0:
        a = Span(0, max(a.high, 2**32 - 1), a.sources)
    low, high = _OPERATIONS[op](a, b)
    if integer and op == "/":
        low, high = whole(low), whole(high)
    region = None
    if op in ("+", "-") and (a.region is None or b.region is None):
        region = b.region if a.region is None else a.region
    # These comparisons also turn the NaN of infinity minus infinity into no bound.
    low = min(low, _LARGEST) if low > -_LARGEST else -INFINITY
    high = max(high, -_LARGEST) if high < _LARGEST else INFINITY
    return Span(low, high, a.sources | b.sources, region)


def wrapped(a: Span, size: int, unsigned: bool) -> Span:
    """As an integer of `size` bytes."""
    least = 0 if unsigned else -(2 ** (8 * size - 1))
    greatest = least + 2 ** (8 * size) - 1
    if size < 4 and (a.low < least or a.high > greatest):
        return Span(least, greatest, a.sources)
    return Span(whole(a.low), whole(a.high), a.sources)


def _product(a: Span, b: Span) -> tuple[float, float]:
    corners = [x * y if x and y else 0 for x in (a.low, a.high) for y in (b.low, b.high)]
    return min(corners), max(corners)


def _quotient(a: Span, b: Span) -> tuple[float, float]:
    if b.low <= 0 <= b.high:
        most = max(-a.low, a.high)
        return (0 if a.low >= 0 and b.low == 0 else -most), most
    corners = [x / y if math.isfinite(y) else 0 for x in (a.low, a.high) for y in (b.low, b.high)]
    return min(corners), max(corners)


def _remainder(a: Span, b: Span) -> tuple[float, float]:
    if _exact(a, b) and b.low:
        return (math.fmod(a.low, b.low),) * 2
    most = max(-b.low, b.high, 1) - 1
    if a.low >= 0 and a.high < b.low:
        return a.low, a.high
    return max(min(a.low, 0), -most), min(max(a.high, 0), most)


def _powers(b: Span) -> Span:
    low, high = (2.0 ** min(max(bound, 0), 63) for bound in (b.low, b.high))
    return Span(low, high)


def _shifted_right(a: Span, b: Span) -> tuple[float, float]:
    low, high = (x // 1 if math.isfinite(x) else x for x in _quotient(a, _powers(b)))
    return low, high


def _both_bits(a: Span, b: Span) -> tuple[float, float]:
    if _exact(a, b):
        return (int(a.low) & int(b.low),) * 2
    if highs := [side.high for side in (a, b) if side.low >= 0]:
        return 0, min(highs)
    return -INFINITY, max(a.high, b.high)


def _either_bits(a: Span, b: Span) -> tuple[float, float]:
    most = max(a.high, b.high, -a.low, -b.low)
    ones = 2 ** int(most).bit_length() - 1 if math.isfinite(most) else INFINITY
    return (0, min(ones, a.high + b.high)) if min(a.low, b.low) >= 0 else (-ones - 1, ones)


def _exact(a: Span, b: Span) -> bool:
    return a.low == a.high and b.low == b.high and math.isfinite(a.low + b.low)


_OPERATIONS: dict[str, Callable[[Span, Span], tuple[float, float]]] = {
    "+": lambda a, b: (a.low + b.low, a.high + b.high),
    "-": lambda a, b: (a.low - b.high, a.high - b.low),
    "*": _product,
    "/": _quotient,
    "%": _remainder,
    "<<": lambda a, b: _product(a, _powers(b)),
    ">>": _shifted_right,
    "&": _both_bits,
    "|": _either_bits,
    "^": _either_bits,
    "min": lambda a, b: (min(a.low, b.low), min(a.high, b.high)),
    "max": lambda a, b: (max(a.low, b.low), max(a.high, b.high)),
}
ARITHMETIC = frozenset(_OPERATIONS)


def builtin(name: str, args: list[Span]) -> Span:
    """The result of a built-in function that touches no memory."""
    name = name.removeprefix("native_").removeprefix("half_")
    sources = 0
    for arg in args:
        sources |= arg.sources
    match name.partition("_")[0], args:
        case "min" | "max" | "fmin" | "fmax", [a, b]:
            return calculate(name.removeprefix("f"), a, b)
        case "clamp", [a, low, high]:
            return calculate("min", calculate("max", a, low), high)
        case "mul24", [a, b]:
            return calculate("*", a, b)
        case "mad24" | "mad" | "fma", [a, b, c]:
            return calculate("+", calculate("*", a, b), c)
        case "divide", [a, b]:
            return calculate("/", a, b, integer=False)
        case "abs" | "fabs", [a]:
            return Span(max(a.low, -a.high, 0), max(-a.low, a.high), sources)
        case "sqrt", [a]:
            return Span(math.sqrt(max(a.low, 0)), math.sqrt(max(a.high, 0)), sources)
        case "log" | "log2" | "log10", [a] if a.low > 0:
            return Span(min(math.log2(a.low), 0), max(math.log2(a.high), 0), sources)
        case "floor" | "ceil" | "round" | "rint" | "trunc", [a]:
            return Span(whole(a.low) - (a.low < 0), whole(a.high) + (name != "floor"), sources)
        case "convert", [a]:
            return a
        case "select" | "mix" | "hadd" | "rhadd", [a, b, *_]:
            return join(a, b).on(sources)
        case "fmod", [a, b]:
            return Span(min(a.low, 0), max(-b.low, b.high), sources)
        case "sin" | "cos" | "tanh" | "sign" | "normalize" | "step" | "any" | "all", _:
            return Span(-1, 1, sources)
        case "clz" | "popcount", _:
            return Span(0, 64, sources)
    return ANYTHING.on(sources)
