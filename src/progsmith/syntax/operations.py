"""What operators mean: those that Python shares with C, if nothing overflows, and swizzles."""

import operator
from collections.abc import Callable
from typing import Any

from progsmith.syntax.nodes import Operator

Operations = dict[Operator, Callable[[Any, Any], Any]]

ARITHMETIC: Operations = {
    Operator.ADD: operator.add,
    Operator.SUBTRACT: operator.sub,
    Operator.MULTIPLY: operator.mul,
    Operator.BIT_AND: operator.and_,
    Operator.BIT_OR: operator.or_,
    Operator.BIT_XOR: operator.xor,
}
COMPARISONS: Operations = {
    Operator.LESS: operator.lt,
    Operator.LESS_EQUAL: operator.le,
    Operator.GREATER: operator.gt,
    Operator.GREATER_EQUAL: operator.ge,
    Operator.EQUAL: operator.eq,
    Operator.NOT_EQUAL: operator.ne,
}


def lanes_of(accessor: str, length: int) -> list[int]:
    """Give the lanes that a swizzle selects. Three lanes are halved as if they were four."""
    every = list(range(length + (length == 3)))
    half = len(every) // 2
    named = {"lo": every[:half], "hi": every[half:], "even": every[::2], "odd": every[1::2]}
    if accessor in named:
        return named[accessor]
    if accessor.startswith(("s", "S")):
        return [int(digit, 16) for digit in accessor[1:]]
    return ["xyzwrgba".index(letter) % 4 for letter in accessor]
