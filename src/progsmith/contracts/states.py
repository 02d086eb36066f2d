"""What abstract interpretation knows at one point of a kernel, and how a test narrows that."""

from dataclasses import dataclass

from progsmith.contracts.forms import number
from progsmith.contracts.intervals import ANY_ID, ANYTHING, INFINITY, MEMORY, Interval, Region, join
from progsmith.syntax.nodes import Arithmetic, Comparison, Expression, Literal, Operator, Reference

Sides = tuple[Expression, Expression]

OPPOSITES = {
    Operator.LESS: Operator.GREATER_EQUAL,
    Operator.LESS_EQUAL: Operator.GREATER,
    Operator.EQUAL: Operator.NOT_EQUAL,
}
OPPOSITES |= {opposite: operator for operator, opposite in OPPOSITES.items()}
_MIRRORED = {Operator.GREATER: Operator.LESS, Operator.GREATER_EQUAL: Operator.LESS_EQUAL}
_ZERO = number(0)


@dataclass(slots=True)
class AbstractState:
    values: dict[Region, Interval]
    fraction: float = 1.0
    """The fraction of the work-items that get here."""
    control: int = 0
    """What getting here depends on."""

    def copy(self) -> "AbstractState":
        return AbstractState(dict(self.values), self.fraction, self.control)


def join_states(*states: AbstractState | None) -> AbstractState | None:
    """Join the states into the first. None stands for a point that is never reached."""
    if not (reached := [state for state in states if state]):
        return None
    first, *rest = reached
    for other in rest:
        for key, value in other.values.items():
            if (known := first.values.get(key)) is not value:
                first.values[key] = join(known, value) if known else value
        first.fraction = max(first.fraction, other.fraction)
        first.control |= other.control
    return first


def as_comparison(test: Expression) -> tuple[Operator, Sides]:
    if isinstance(test, Comparison):
        return test.operator, (test.left, test.right)
    return Operator.NOT_EQUAL, (test, _ZERO)


def assume(
    state: AbstractState, op: Operator, sides: Sides, left: Interval, right: Interval, integer: bool
) -> AbstractState | None:
    """Narrow the state to where the comparison holds. Return None if it cannot hold."""
    if op in _MIRRORED:
        op, sides, left, right = _MIRRORED[op], sides[::-1], right, left
    if op is Operator.NOT_EQUAL:
        if right.low != right.high:
            return state
        low = left.low + (integer and left.low == right.low)
        high = left.high - (integer and left.high == right.low)
        possible = left.low != left.high or left.low != right.low
        return state if possible and _narrow(state, sides[0], left, low, high) else None
    if op is Operator.EQUAL:
        bounds = (right.low, right.high), (left.low, left.high)
    else:
        step = op is Operator.LESS and integer
        bounds = (-INFINITY, right.high - step), (left.low + step, INFINITY)
    possible = _narrow(state, sides[0], left, *bounds[0])
    return state if possible and _narrow(state, sides[1], right, *bounds[1]) else None


def _narrow(state: AbstractState, node: Expression, old: Interval, low: float, high: float) -> bool:
    """Suppose that the node, whose values are `old`, is within the bounds. Tell if it can be."""
    low, high = max(low, old.low), min(high, old.high)
    if low > high:
        return False
    if (low, high) == (old.low, old.high):
        return True
    width = old.high - old.low
    if old.dependencies & ANY_ID and not old.dependencies & MEMORY and width < INFINITY:
        state.fraction *= (high - low + 1) / (width + 1)
    _bound(state, node, low, high)
    return True


def _bound(state: AbstractState, node: Expression, low: float, high: float) -> None:
    if isinstance(node, Reference) and (known := state.values.get(node.symbol)):
        if (low := max(low, known.low)) <= (high := min(high, known.high)):
            state.values[node.symbol] = Interval(low, high, known.dependencies, known.region)
    elif isinstance(node, Arithmetic):
        left, right = _simple(state, node.left), _simple(state, node.right)
        if node.operator is Operator.ADD:
            _bound(state, node.left, low - right.high, high - right.low)
            _bound(state, node.right, low - left.high, high - left.low)
        elif node.operator is Operator.SUBTRACT:
            _bound(state, node.left, low + right.low, high + right.high)
            _bound(state, node.right, left.low - high, left.high - low)


def _simple(state: AbstractState, node: Expression) -> Interval:
    if isinstance(node, Literal):
        return Interval(node.value, node.value)
    return state.values.get(node.symbol, ANYTHING) if isinstance(node, Reference) else ANYTHING
