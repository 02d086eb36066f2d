"""Abstract interpretation of control flow and arithmetic, on intervals.

A test narrows its variables. A loop is not iterated to a fixed point, but accelerated: its later
trips are run as one, on the supposition that they go on as the first went.
"""

import math
from dataclasses import dataclass, field
from functools import reduce

from progsmith.contracts import forms, intervals
from progsmith.contracts.forms import NOTHING, LoweredLoop, number
from progsmith.contracts.intervals import ANY_ID, ANYTHING, INFINITY, MEMORY, Interval, join
from progsmith.contracts.states import OPPOSITES, AbstractState, as_comparison, assume, join_states
from progsmith.syntax import nodes
from progsmith.syntax.nodes import Break, Continue, Expression, Node, Operator, Return
from progsmith.syntax.traversal import Visitor, visits
from progsmith.syntax.types import Floating

# A case can be reached though the code before it is not.
ENTERED_WHEN_DEAD = (forms.Sequence, nodes.Case)
_DIVISIONS = (Operator.DIVIDE, Operator.REMAINDER)
_ZERO, _ONE = number(0), number(1)
_GUESSED_TRIPS = 64
_MOST_UNROLLED = 32
_VARIABLES_PER_EFFORT = 32  # A test copies them all.


class TooComplex(Exception):
    """Following the kernel any further would take too long."""


@dataclass
class Exits:
    """The states that have jumped out of the innermost constructs."""

    states: dict[type[Node], list[AbstractState]] = field(default_factory=dict)
    results: list[Interval] = field(default_factory=list)


class AbstractInterpreter(Visitor[Interval]):
    """A subclass adds memory and calls."""

    def __init__(self, most_effort: int) -> None:
        self.state: AbstractState | None = AbstractState({})
        self.effort, self._most_effort = 0, most_effort
        self.steps = 0.0
        """The operations that one work-item carries out."""
        self.relevant_inputs = 0
        """What tests and addresses depend on."""
        self.zero_divisors: list[int] = []
        self.endless: list[int] = []
        self.trips: set[tuple[Node, int]] = set()
        """Each loop with 1 if it can run once, and also with 2 if it can run again."""
        self.tests: set[Node] = set()
        self._repeats = 1.0
        self._departed = 0
        self._exits = Exits()
        self._switched: tuple[AbstractState, Interval] | None = None

    def visit(self, node: Node) -> Interval:
        if self.state is None and not isinstance(node, ENTERED_WHEN_DEAD):
            return ANYTHING
        self.effort += 1
        self.steps += self._repeats
        if self.effort > self._most_effort:
            raise TooComplex
        result: Interval | None = self.methods[type(node)](self, node)
        return result or ANYTHING

    @property
    def control(self) -> int:
        return self._departed | (self.state.control if self.state else 0)

    @visits(nodes.Literal)
    def _literal(self, node: nodes.Literal) -> Interval:
        return Interval(node.value, node.value)

    @visits(nodes.Reference)
    def _reference(self, node: nodes.Reference) -> Interval | None:
        return self.state.values.get(node.symbol) if self.state else None

    @visits(forms.SetVariable)
    def _set_variable(self, node: forms.SetVariable) -> Interval:
        value = self.visit(node.value)
        if self.state:
            self.state.values[node.variable] = value.depending_on(self.state.control)
        return value

    @visits(nodes.Arithmetic)
    def _arithmetic(self, node: nodes.Arithmetic) -> Interval:
        left, right, op = self.visit(node.left), self.visit(node.right), node.operator
        if op in _DIVISIONS and right.low <= 0 <= right.high and is_integer(node):
            self.zero_divisors.append(node.span.start)
        return intervals.calculate(op, left, right, node.type)

    @visits(nodes.Comparison, nodes.Logical, nodes.Unary)
    def _truth_value(self, node: Expression) -> Interval | None:
        return self._if(nodes.If(node, _ONE, _ZERO))

    @visits(forms.Lane)
    def _lane(self, node: forms.Lane) -> Interval:
        return self.visit(node.vector)

    @visits(nodes.Cast)
    def _cast(self, node: nodes.Cast) -> Interval:
        return intervals.wrapped(self.visit(node.operand), node.type.size, node.type.is_unsigned)

    @visits(nodes.InitialiserList)
    def _any_element(self, node: nodes.InitialiserList) -> Interval:
        return reduce(join, [self.visit(element) for element in node.elements])

    @visits(forms.Sequence)
    def _sequence(self, node: forms.Sequence) -> Interval:
        result = ANYTHING
        for statement in node.statements:
            result = self.visit(statement)
        return result

    @visits(nodes.If, nodes.Conditional)
    def _if(self, node: nodes.If | nodes.Conditional) -> Interval | None:
        assert self.state
        fraction, control = self.state.fraction, self.state.control
        branches, ends, results = (node.then, node.otherwise or NOTHING), [], []
        for start, branch in zip(self._split(node.condition), branches, strict=True):
            if start:
                self.state, deciding = start, start.control
                results.append(self.visit(branch).depending_on(deciding))
                ends.append(self.state)
        self.state = join_states(*ends)
        if self.state:
            self.state.control = control
            if all(ends):
                self.state.fraction = fraction
        return join(results[0], results[-1]) if results else None

    def _split(self, test: Expression) -> tuple[AbstractState | None, AbstractState | None]:
        """Return the states in which the test holds, and in which it does not."""
        if isinstance(test, nodes.Unary):
            return self._split(test.operand)[::-1]
        if isinstance(test, nodes.Logical):
            order = 1 if test.operator is Operator.AND else -1
            self.state, decided = self._split(test.left)[::order]
            through, stopped = self._split(test.right)[::order]
            stopped = join_states(decided, stopped)
            return (through, stopped) if order == 1 else (stopped, through)
        op, sides = as_comparison(test)
        left, right = self.visit(sides[0]), self.visit(sides[1])
        if not (state := self.state):
            return None, None
        self.effort += len(state.values) // _VARIABLES_PER_EFFORT
        self.tests.add(test)
        state.control |= left.dependencies | right.dependencies
        self.relevant_inputs |= left.dependencies | right.dependencies
        if left.region is not None and right.region is None:  # An argument is never null.
            known = {Operator.EQUAL: (None, state), Operator.NOT_EQUAL: (state, None)}
            return known.get(op, (state.copy(), state))
        holds = assume(state.copy(), op, sides, left, right, is_integer(test))
        return holds, assume(state, OPPOSITES[op], sides, left, right, is_integer(test))

    @visits(Break, Continue, Return)
    def _jump(self, node: Node) -> None:
        if isinstance(node, Return) and node.value:
            self._exits.results.append(self.visit(node.value).depending_on(self.control))
        if self.state:
            self._departed |= self.state.control
            self._exits.states.setdefault(type(node), []).append(self.state)
        self.state = None

    def _until(self, jump: type[Node], body: Node) -> list[AbstractState]:
        """Run the body, and give the states that left it by this jump."""
        outer = self._exits.states.pop(jump, [])
        self.visit(body)
        jumped, self._exits.states[jump] = self._exits.states.get(jump, []), outer
        return jumped

    @visits(forms.IndexedSwitch)
    def _switch(self, node: forms.IndexedSwitch) -> None:
        value = self.visit(node.selector)
        if not (entry := self.state):
            return
        self.relevant_inputs |= value.dependencies
        inside = entry.copy()
        inside.control |= value.dependencies
        outer, self._switched, self.state = self._switched, (inside, value), None
        broken = self._until(Break, node.body)
        self.state, self._switched = join_states(self.state, *broken, entry), outer
        if self.state:
            self.state.control = entry.control

    @visits(nodes.Case)
    def _case(self, node: nodes.Case) -> None:
        if self._switched:
            entry, value = self._switched
            if node.value is None or value.low <= node.value <= value.high:
                self.state = join_states(self.state, entry.copy())
        self.visit(node.body)

    @visits(LoweredLoop)
    def _loop(self, node: LoweredLoop) -> None:
        assert self.state
        entry, returns = self.state.copy(), len(self._exits.states.get(Return, ()))
        ends: list[AbstractState | None] = []
        done = int(not node.tests_first)
        if done:
            self.trips.add((node, 1))
            ends += self._iterate(node)
        for trip in range(_MOST_UNROLLED if node.is_geometric else 1):
            gap = self._gap(node.condition)
            inside, outside = self._split(node.condition)
            ends.append(outside)
            if inside:
                self.trips.add((node, min(done + trip + 1, 2)))
            self.state = inside and inside.copy()
            ends += self._iterate(node)
            if not (inside and self.state):
                break
        else:
            assert inside
            progress = gap - self._gap(node.condition)
            if progress > 0:
                trips = math.ceil(gap / progress) if gap < INFINITY else _GUESSED_TRIPS
            else:
                trips = max(math.ceil(gap), _GUESSED_TRIPS) if gap < INFINITY else _GUESSED_TRIPS
            ends += self._accelerate(node, inside, trips)
            stuck = not any(ends) and returns == len(self._exits.states.get(Return, ()))
            if stuck and not progress > 0:
                self.endless.append(node.span.start)
        # An endless loop is passed, or the search would dodge it for the stores that follow.
        self.state = join_states(*ends) or self.state
        if self.state:
            self.state.fraction, self.state.control = entry.fraction, entry.control

    def _iterate(self, loop: LoweredLoop) -> list[AbstractState]:
        """Run the body and the step once, and give the states that broke out."""
        outer = self._exits.states.pop(Break, [])
        continued = self._until(Continue, loop.body)
        self.state = join_states(self.state, *continued)
        self.visit(loop.step)
        broken, self._exits.states[Break] = self._exits.states.get(Break, []), outer
        return broken

    def _accelerate(
        self, loop: LoweredLoop, first: AbstractState, trips: int
    ) -> list[AbstractState | None]:
        """Run all trips after the first as one, supposing that they go on as that one went."""
        assert self.state
        values = self.state.values
        for key in loop.induction_variables & values.keys() & first.values.keys():
            old, new, more = first.values[key], values[key], max(trips - 2, 0)
            change = Interval(min(0, new.low - old.low), max(0, new.high - old.high))
            total = intervals.calculate(Operator.MULTIPLY, change, Interval(0, more))
            values[key] = intervals.calculate(Operator.ADD, new, total)
        self.state, early = self._split(loop.condition)
        if self.state:
            self.state.fraction = first.fraction
            self.trips |= {(loop, 2)} if trips > 1 else set()
        repeats, self._repeats = self._repeats, self._repeats * max(trips - 1, 1)
        broken = self._iterate(loop)
        self._repeats = repeats
        self.state, late = self._split(loop.condition)
        return [early, late, *broken]

    def _gap(self, test: Expression) -> float:
        """Return how far the test is, at most, from failing."""
        if isinstance(test, nodes.Logical):
            gaps = self._gap(test.left), self._gap(test.right)
            return min(gaps) if test.operator is Operator.AND else max(gaps)
        op, sides = as_comparison(test)
        state, self.state = self.state, self.state and self.state.copy()
        left, right = self.visit(sides[0]), self.visit(sides[1])
        self.state = state
        up, down = right.high - left.low, left.high - right.low
        if _run_together(left, right):
            up, down = right.low - left.low, left.high - right.high
        gap = {
            Operator.LESS: up,
            Operator.LESS_EQUAL: up + 1,
            Operator.GREATER: down,
            Operator.GREATER_EQUAL: down + 1,
        }.get(op, max(up, down))
        return max(gap, 0) if math.isfinite(gap) else INFINITY


def is_integer(node: Expression) -> bool:
    return not isinstance(node.type, Floating)


def _run_together(a: Interval, b: Interval) -> bool:
    """Tell whether they seem to be the same function of the ids, but for an offset.

    So are the counter and the bound of `for (j = start; j < start + n; j++)`.
    """
    ids = a.dependencies & ANY_ID
    alike = ids == b.dependencies & ANY_ID and a.high - a.low == b.high - b.low
    return bool(ids) and alike and not (a.dependencies | b.dependencies) & MEMORY
