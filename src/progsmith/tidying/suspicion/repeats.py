"""Tells an operation whose operands are pointlessly the same, as in `a - a` or `max(a, a)`."""

from collections.abc import Iterator

from progsmith.syntax import nodes
from progsmith.syntax.nodes import Expression, Operator, written
from progsmith.tidying.variables import Variables

_IDEMPOTENT = {Operator.AND, Operator.OR, Operator.BIT_AND, Operator.BIT_OR, Operator.BIT_XOR}
_SUMS = {Operator.ADD, Operator.SUBTRACT}
_MAY_REPEAT = {Operator.MULTIPLY, Operator.COMMA, None}
_OF_DISTINCT_VALUES = frozenset(
    """min max fmin fmax fminf fmaxf clamp mix select fdim fmod fmodf atan2 distance cross abs_diff
    step native_divide strcmp strncmp strcpy strncpy memcmp memcpy memmove""".split()
)


def repeats_operand(node: Expression, variables: Variables) -> bool:
    spelling = variables.source.spelling
    for one, other in _pairs(node):
        one, other = written(one), written(other)
        is_same = type(one) is type(other) and spelling(one) == spelling(other)
        if is_same and variables.footprint(one).is_pure:
            return True
    return False


def _pairs(node: Expression) -> Iterator[tuple[Expression, Expression]]:
    """Yield the operands that should differ."""
    match node:
        case nodes.Binary(operator, left, right) if operator not in _MAY_REPEAT:
            yield from ((rival, right) for rival in _rivals(operator, left))
        case nodes.Assignment(left, right, operator) if operator not in _MAY_REPEAT:
            yield from [(left, right)] * (operator is not Operator.ADD)
        case nodes.Conditional(_, left, right):
            yield left, right
        case nodes.Call(nodes.Reference(symbol), (left, right, *rest)):
            yield from [(left, right)] * (symbol.name in _OF_DISTINCT_VALUES)
            yield from ((right, high) for high in rest if symbol.name == "clamp")


def _rivals(operator: Operator, left: Expression) -> Iterator[Expression]:
    """Yield the operands on the left that an equal one on the right repeats or cancels."""
    yield left
    chained = _SUMS if operator in _SUMS else _IDEMPOTENT & {operator}
    while isinstance(left := written(left), nodes.Binary) and left.operator in chained:
        if operator not in _SUMS or left.operator is not operator:
            yield left.right
        left = left.left
    if operator is not Operator.ADD:
        yield left
