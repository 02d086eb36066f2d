"""Runs statements on intervals. A test narrows its variables, and a loop is crossed in one leap."""

import math
from collections.abc import Hashable
from dataclasses import dataclass, field

from progsmith.execution.derivation import spans
from progsmith.execution.derivation.spans import ANY_ID, ANYTHING, INFINITY, MEMORY, Span, join
from progsmith.execution.derivation.tree import Node, number

_OPPOSITES = {"<": ">=", "<=": ">", ">": "<=", ">=": "<", "==": "!=", "!=": "=="}
_ZERO, _ONE = number(0), number(1)
_GUESSED_TRIPS = 64
_MOST_UNROLLED = 32
_MOST_EFFORT = 400_000


class TooComplex(Exception):
    """Following the kernel any further would take too long."""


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


@dataclass
class Exits:
    """The states that have jumped out of the innermost constructs."""

    states: dict[str, list[State]] = field(default_factory=dict)
    results: list[Span] = field(default_factory=list)


class Flow:
    """Control flow and arithmetic. An operation `name` is the method `_name`."""

    def __init__(self) -> None:
        self.state: State | None = State({})
        self.effort = 0
        self.steps = 0.0
        """The operations that one work-item carries out."""
        self.steering = 0
        """What tests and addresses depend on."""
        self.zero_divisors: list[int] = []
        self.endless: list[int] = []
        self._repeats = 1.0
        self._departed = 0
        self._exits = Exits()
        self._switched: State | None = None

    def run(self, node: Node) -> Span:
        if self.state is None and node.op not in ("sequence", "case"):
            return ANYTHING
        self.effort += 1
        self.steps += self._repeats
        op = node.op
        if op == "number":
            return Span(node.value, node.value)
        if op in spans.ARITHMETIC:
            left, right = self.run(node.args[0]), self.run(node.args[1])
            if op in "/%" and node.integer and right.low <= 0 <= right.high:
                self.zero_divisors.append(node.offset)
            return spans.calculate(op, left, right, node.integer, node.unsigned)
        if op in _OPPOSITES or op in ("&&", "||", "!"):
            return self._if(Node("if", (node, _ONE, _ZERO))) or ANYTHING
        if self.effort > _MOST_EFFORT:
            raise TooComplex
        result: Span | None = getattr(self, f"_{op}")(node)
        return result or ANYTHING

    @property
    def control(self) -> int:
        return self._departed | (self.state.control if self.state else 0)

    def _unknown(self, node: Node) -> Span:
        return ANYTHING

    def _variable(self, node: Node) -> Span | None:
        return self.state.values.get(node.value) if self.state else None

    def _set(self, node: Node) -> Span:
        value = self.run(node.args[0])
        if self.state:
            self.state.values[node.value] = value.on(self.state.control)
        return value

    def _lanes(self, node: Node) -> Span:
        return self.run(node.args[0])

    def _cast(self, node: Node) -> Span:
        return spans.wrapped(self.run(node.args[0]), node.value, node.unsigned)

    def _any(self, node: Node) -> Span:
        result, *rest = map(self.run, node.args)
        for value in rest:
            result = join(result, value)
        return result

    def _sequence(self, node: Node) -> Span:
        result = ANYTHING
        for part in node.args:
            result = self.run(part)
        return result

    def _if(self, node: Node) -> Span | None:
        assert self.state
        share, control = self.state.share, self.state.control
        ends, results = [], []
        for start, branch in zip(self._split(node.args[0]), node.args[1:], strict=True):
            if start:
                self.state, deciding = start, start.control
                results.append(self.run(branch).on(deciding))
                ends.append(self.state)
        self.state = merged(*ends)
        if self.state:
            self.state.control = control
            if all(ends):
                self.state.share = share
        return join(results[0], results[-1]) if results else None

    def _split(self, test: Node) -> tuple[State | None, State | None]:
        """The states in which the test holds, and in which it does not."""
        if test.op == "!":
            return self._split(test.args[0])[::-1]
        if test.op in ("&&", "||"):
            order = 1 if test.op == "&&" else -1
            self.state, decided = self._split(test.args[0])[::order]
            through, stopped = self._split(test.args[1])[::order]
            stopped = merged(decided, stopped)
            return (through, stopped) if test.op == "&&" else (stopped, through)
        op, sides = _comparison(test)
        left, right = self.run(sides[0]), self.run(sides[1])
        if not (state := self.state):
            return None, None
        state.control |= left.sources | right.sources
        self.steering |= left.sources | right.sources
        if left.region is not None and right.region is None:  # An argument is never null.
            return {"==": (None, state), "!=": (state, None)}.get(op, (state.copy(), state))
        holds = _assume(state.copy(), op, sides, left, right, test.integer)
        return holds, _assume(state, _OPPOSITES[op], sides, left, right, test.integer)

    def _leave(self, node: Node) -> None:
        self._exits.results += [self.run(part).on(self.control) for part in node.args]
        if self.state:
            self._departed |= self.state.control
            self._exits.states.setdefault(node.op, []).append(self.state)
        self.state = None

    _break = _continue = _return = _leave

    def _until(self, jump: str, body: Node) -> list[State]:
        """Run the body, and give the states that left it by this jump."""
        outer = self._exits.states.pop(jump, [])
        self.run(body)
        jumped, self._exits.states[jump] = self._exits.states.get(jump, []), outer
        return jumped

    def _switch(self, node: Node) -> None:
        sources = self.run(node.args[0]).sources
        if not (entry := self.state):
            return
        self.steering |= sources
        outer, self._switched, self.state = self._switched, entry.copy(), None
        self._switched.control |= sources
        broken = self._until("break", node.args[1])
        skipped = None if node.args[1].op == "case" else entry
        self.state, self._switched = merged(self.state, *broken, skipped), outer
        if self.state:
            self.state.control = entry.control

    def _case(self, node: Node) -> None:
        self.state = merged(self.state, self._switched and self._switched.copy())
        self.run(node.args[0])

    def _loop(self, node: Node) -> None:
        assert self.state
        entry, ends = self.state.copy(), []
        returns = len(self._exits.states.get("return", ()))
        unrolled = _MOST_UNROLLED if node.value[1] else 1
        for _ in range(unrolled):
            gap = self._gap(node.args[0])
            inside, outside = self._split(node.args[0])
            ends.append(outside)
            self.state = inside and inside.copy()
            ends += self._iterate(node)
            if not (inside and self.state):
                break
        else:
            assert inside
            progress = gap - self._gap(node.args[0])
            if progress > 0:
                trips = math.ceil(gap / progress) if gap < INFINITY else _GUESSED_TRIPS
            else:
                trips = max(math.ceil(gap), _GUESSED_TRIPS) if gap < INFINITY else _GUESSED_TRIPS
            ends += self._leap(node, inside, trips)
            stuck = not any(ends) and returns == len(self._exits.states.get("return", ()))
            if stuck and not progress > 0:
                self.endless.append(node.offset)
        # An endless loop is passed, or the search would dodge it for the stores that follow.
        self.state = merged(*ends) or self.state
        if self.state:
            self.state.share, self.state.control = entry.share, entry.control

    def _iterate(self, loop: Node) -> list[State]:
        """Run the body and the step once, and give the states that broke out."""
        outer = self._exits.states.pop("break", [])
        continued = self._until("continue", loop.args[1])
        self.state = merged(self.state, *continued)
        self.run(loop.args[2])
        broken, self._exits.states["break"] = self._exits.states.get("break", []), outer
        return broken

    def _leap(self, loop: Node, first: State, trips: int) -> list[State | None]:
        """Run all trips after the first as one, supposing that they go on as that one went."""
        assert self.state
        values = self.state.values
        for key in loop.value[0] & values.keys() & first.values.keys():
            old, new, more = first.values[key], values[key], max(trips - 2, 0)
            change = Span(min(0, new.low - old.low), max(0, new.high - old.high))
            values[key] = spans.calculate("+", new, spans.calculate("*", change, Span(0, more)))
        self.state, early = self._split(loop.args[0])
        if self.state:
            self.state.share = first.share
        repeats, self._repeats = self._repeats, self._repeats * max(trips - 1, 1)
        broken = self._iterate(loop)
        self._repeats = repeats
        self.state, late = self._split(loop.args[0])
        return [early, late, *broken]

    def _gap(self, test: Node) -> float:
        """How far the test is, at most, from failing."""
        if test.op in ("&&", "||"):
            return (min if test.op == "&&" else max)(map(self._gap, test.args))
        op, sides = _comparison(test)
        state, self.state = self.state, self.state and self.state.copy()
        left, right = map(self.run, sides)
        self.state = state
        up, down = right.high - left.low, left.high - right.low
        gap = {"<": up, "<=": up + 1, ">": down, ">=": down + 1}.get(op, max(up, down))
        return max(gap, 0) if math.isfinite(gap) else INFINITY


def _comparison(test: Node) -> tuple[str, tuple[Node, ...]]:
    return (test.op, test.args) if test.op in _OPPOSITES else ("!=", (test, _ZERO))


def _assume(
    state: State, op: str, sides: tuple[Node, ...], left: Span, right: Span, integer: bool
) -> State | None:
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
