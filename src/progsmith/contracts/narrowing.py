"""What is known of the variables at one place, and how a test narrows it."""

from collections.abc import Hashable
from dataclasses import dataclass

from progsmith.contracts.spans import ANY_ID, ANYTHING, INFINITY, MEMORY, Span, join
from progsmith.contracts.tree import Node, number

OPPOSITES = {"<": ">=", "<=": ">", ">": "<=", ">=": "<", "==": "!=", "!=": "=="}
_ZERO = number(0)


@dataclass(slots=True)
class State:
    values: dict[Hashable, Span]
    share: float = 1.0
    """The part of the work-items that gets here."""
    control: int = 0
    """What getting here depends on."""

    def copy(self) -> "State":
        return State(dict(self.values), self.share, self.control)


def merged(*states: State | None) -> State | None:
    """Joins them into the first. None stands for a place that is never reached."""
    if not (reached := [state for state in states if state]):
        return None
    first, *rest = reached
    for other in rest:
        for key, value in other.values.items():
            if (known := first.values.get(key)) is not value:
                first.values[key] = join(known, value) if known else value
        first.share, first.control = max(first.share, other.share), first.control | other.control
    return first


def comparison(test: Node) -> tuple[str, tuple[Node, ...]]:
    return (test.op, test.args) if test.op in OPPOSITES else ("!=", (test, _ZERO))


def assume(
    state: State, op: str, sides: tuple[Node, ...], left: Span, right: Span, integer: bool
) -> State | None:
    """Narrow the state to where the comparison holds, if it can."""
    if op in (">", ">="):
        op, sides, left, right = op.replace(">", "<"), sides[::-1], right, left
    if op == "!=":
        if right.low != right.high:
            return state
        low = left.low + (integer and left.low == right.low)
        high = left.high - (integer and left.high == right.low)
        possible = left.low != left.high or left.low != right.low
        return state if possible and _narrow(state, sides[0], left, low, high) else None
    if op == "==":
        bounds = (right.low, right.high), (left.low, left.high)
    else:
        step = op == "<" and integer
        bounds = (-INFINITY, right.high - step), (left.low + step, INFINITY)
    possible = _narrow(state, sides[0], left, *bounds[0])
    return state if possible and _narrow(state, sides[1], right, *bounds[1]) else None


def _narrow(state: State, node: Node, span: Span, low: float, high: float) -> bool:
    """Suppose that the node, whose values are `span`, is within the bounds. Can it be?"""
    low, high = max(low, span.low), min(high, span.high)
    if low > high:
        return False
    if (low, high) == (span.low, span.high):
        return True
    if span.sources & ANY_ID and not span.sources & MEMORY and span.high - span.low < INFINITY:
        state.share *= (high - low + 1) / (span.high - span.low + 1)
    _bound(state, node, low, high)
    return True


def _bound(state: State, node: Node, low: float, high: float) -> None:
    if node.op == "variable" and (known := state.values.get(node.value)):
        if (low := max(low, known.low)) <= (high := min(high, known.high)):
            state.values[node.value] = Span(low, high, known.sources, known.region)
    elif node.op in ("+", "-"):
        left, right = (_simple(state, side) for side in node.args)
        if node.op == "+":
            _bound(state, node.args[0], low - right.high, high - right.low)
            _bound(state, node.args[1], low - left.high, high - left.low)
        else:
            _bound(state, node.args[0], low + right.low, high + right.high)
            _bound(state, node.args[1], left.low - high, left.high - low)


def _simple(state: State, node: Node) -> Span:
    if node.op == "number":
        return Span(node.value, node.value)
    return state.values.get(node.value, ANYTHING) if node.op == "variable" else ANYTHING
