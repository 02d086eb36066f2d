"""The operators that mean in Python what they mean in C, as long as nothing overflows."""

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
