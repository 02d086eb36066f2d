"""Runs statements on intervals. A test narrows its variables, and a loop is crossed in one leap."""

import math
from dataclasses import dataclass, field

from progsmith.contracts import spans
from progsmith.contracts.narrowing import OPPOSITES, State, assume, comparison, merged
from progsmith.contracts.spans import ANY_ID, ANYTHING, INFINITY, MEMORY, Span, join
from progsmith.contracts.tree import Node, number

_ZERO, _ONE = number(0), number(1)
_GUESSED_TRIPS = 64
_MOST_UNROLLED = 32
_VARIABLES_PER_EFFORT = 32  # A test copies them all.


class TooComplex(Exception):
    """Following the kernel any further would take too long."""


@dataclass
class Exits:
    """The states that have jumped out of the innermost constructs."""

    states: dict[str, list[State]] = field(default_factory=dict)
    results: list[Span] = field(default_factory=list)


class Flow:
    """Control flow and arithmetic. An operation `name` is the method `_name`."""

    def __init__(self, most_effort: int) -> None:
        self.state: State | None = State({})
        self.effort, self._most_effort = 0, most_effort
        self.steps = 0.0
        """The operations that one work-item carries out."""
        self.steering = 0
        """What tests and addresses depend on."""
        self.zero_divisors: list[int] = []
        self.endless: list[int] = []
        self.trips: set[tuple[Node, int]] = set()
        """Each loop with 1 if it can run once, and also with 2 if it can run again."""
        self.tests: set[Node] = set()
        self._repeats = 1.0
        self._departed = 0
        self._exits = Exits()
        self._switched: tuple[State, Span] | None = None

    def run(self, node: Node) -> Span:
        if self.state is None and node.op not in ("sequence", "case"):
            return ANYTHING
        self.effort += 1
        self.steps += self._repeats
        op = node.op
        if op == "number":
            return Span(node.value, node.value)
        if self.effort > self._most_effort:
            raise TooComplex
        if op in spans.ARITHMETIC:
            left, right = self.run(node.args[0]), self.run(node.args[1])
            if op in "/%" and node.integer and right.low <= 0 <= right.high:
                self.zero_divisors.append(node.offset)
            return spans.calculate(op, left, right, node.integer, node.unsigned)
        if op in OPPOSITES or op in ("&&", "||", "!"):
            return self._if(Node("if", (node, _ONE, _ZERO))) or ANYTHING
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
        result, *rest = [self.run(part) for part in node.args]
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
        op, sides = comparison(test)
        left, right = self.run(sides[0]), self.run(sides[1])
        if not (state := self.state):
            return None, None
        self.effort += len(state.values) // _VARIABLES_PER_EFFORT
        self.tests.add(test)
        state.control |= left.sources | right.sources
        self.steering |= left.sources | right.sources
        if left.region is not None and right.region is None:  # An argument is never null.
            return {"==": (None, state), "!=": (state, None)}.get(op, (state.copy(), state))
        holds = assume(state.copy(), op, sides, left, right, test.integer)
        return holds, assume(state, OPPOSITES[op], sides, left, right, test.integer)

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
        value = self.run(node.args[0])
        if not (entry := self.state):
            return
        self.steering |= value.sources
        inside = entry.copy()
        inside.control |= value.sources
        outer, self._switched, self.state = self._switched, (inside, value), None
        broken = self._until("break", node.args[1])
        self.state, self._switched = merged(self.state, *broken, entry), outer
        if self.state:
            self.state.control = entry.control

    def _case(self, node: Node) -> None:
        if self._switched:
            entry, value = self._switched
            if node.value is None or value.low <= node.value <= value.high:
                self.state = merged(self.state, entry.copy())
        self.run(node.args[0])

    def _loop(self, node: Node) -> None:
        assert self.state
        entry, returns = self.state.copy(), len(self._exits.states.get("return", ()))
        ends: list[State | None] = []
        done = int(not node.value.tests_first)
        if done:
            self.trips.add((node, 1))
            ends += self._iterate(node)
        for trip in range(_MOST_UNROLLED if node.value.geometric else 1):
            gap = self._gap(node.args[0])
            inside, outside = self._split(node.args[0])
            ends.append(outside)
            if inside:
                self.trips.add((node, min(done + trip + 1, 2)))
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
        for key in loop.value.counters & values.keys() & first.values.keys():
            old, new, more = first.values[key], values[key], max(trips - 2, 0)
            change = Span(min(0, new.low - old.low), max(0, new.high - old.high))
            values[key] = spans.calculate("+", new, spans.calculate("*", change, Span(0, more)))
        self.state, early = self._split(loop.args[0])
        if self.state:
            self.state.share = first.share
            self.trips |= {(loop, 2)} if trips > 1 else set()
        repeats, self._repeats = self._repeats, self._repeats * max(trips - 1, 1)
        broken = self._iterate(loop)
        self._repeats = repeats
        self.state, late = self._split(loop.args[0])
        return [early, late, *broken]

    def _gap(self, test: Node) -> float:
        """How far the test is, at most, from failing."""
        if test.op in ("&&", "||"):
            return (min if test.op == "&&" else max)([self._gap(part) for part in test.args])
        op, sides = comparison(test)
        state, self.state = self.state, self.state and self.state.copy()
        left, right = self.run(sides[0]), self.run(sides[1])
        self.state = state
        up, down = right.high - left.low, left.high - right.low
        if _run_together(left, right):
            up, down = right.low - left.low, left.high - right.high
        gap = {"<": up, "<=": up + 1, ">": down, ">=": down + 1}.get(op, max(up, down))
        return max(gap, 0) if math.isfinite(gap) else INFINITY


def _run_together(a: Span, b: Span) -> bool:
    """Whether they seem to be the same function of the ids, but for an offset.

    So are the counter and the bound of `for (j = start; j < start + n; j++)`.
    """
    ids = a.sources & ANY_ID
    alike = ids == b.sources & ANY_ID and a.high - a.low == b.high - b.low
    return bool(ids) and alike and not (a.sources | b.sources) & MEMORY
