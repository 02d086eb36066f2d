"""Folds constant expressions. It ignores overflow, so it serves flags and remarks, not rewrites."""

import math
import operator
from collections.abc import Callable
from typing import Any

from progsmith.syntax import nodes, types
from progsmith.syntax.nodes import Expression, Operator, UnaryOperator
from progsmith.syntax.operations import ARITHMETIC, Operations

_BINARY: Operations = ARITHMETIC | {
    Operator.DIVIDE: operator.truediv,
    Operator.REMAINDER: math.fmod,
    Operator.SHIFT_LEFT: lambda a, b: a << b % 64,
    Operator.SHIFT_RIGHT: lambda a, b: a >> b % 64,
}
_UNARY: dict[UnaryOperator, Callable[[Any], Any]] = {
    UnaryOperator.PLUS: operator.pos,
    UnaryOperator.NEGATE: operator.neg,
    UnaryOperator.COMPLEMENT: operator.invert,
}
_LIMIT = 2.0**64


def folded(
    node: Expression, value_of: Callable[[types.Symbol], float | None] = lambda symbol: None
) -> float | None:
    """Give the value of a number that depends only on literals and known variables."""
    value: float | None = None
    match node:
        case nodes.Literal(value):
            return value
        case nodes.Reference(symbol):
            return symbol.value if isinstance(symbol, types.Enumerator) else value_of(symbol)
        case nodes.Macro(_, inner) | nodes.Cast(inner):
            value = folded(inner, value_of)
        case nodes.Unary(sign, inner) if sign in _UNARY:
            value = None if (a := folded(inner, value_of)) is None else _UNARY[sign](a)
        case nodes.Arithmetic(sign, left, right):
            if (a := folded(left, value_of)) is None or (b := folded(right, value_of)) is None:
                return None
            is_undefined = not b and sign in (Operator.DIVIDE, Operator.REMAINDER)
            value = None if is_undefined else _BINARY[sign](a, b)
    return None if value is None else _converted(value, node.type.plain)


def _converted(value: float, to: types.Type) -> float | None:
    if not abs(value) < _LIMIT:
        return None
    if isinstance(to, types.Integer):
        return int(value) % 256**to.size if to.is_unsigned else int(value)
    return value if isinstance(to, types.Floating) else None
