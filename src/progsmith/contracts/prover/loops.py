"""Executes loops: all trips at once if a counter bounds them, and else one trip after another.

For all trips at once, it guesses how each variable changes from trip to trip, executes the trip
with an unknown number, and checks that the guesses hold at its end. Only that check must be right,
and that the guesses hold before the first trip.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

from progsmith.contracts.prover.arithmetic import limits, same
from progsmith.contracts.prover.effects import MEMORY
from progsmith.contracts.prover.joining import all_hold
from progsmith.contracts.prover.memory import ANY_INTEGER, hull
from progsmith.contracts.prover.polynomials import ONE, ZERO, Atom, N, Path, Polynomial
from progsmith.contracts.prover.statements import Statements
from progsmith.contracts.prover.trace import Address, Fault, Loop, Region, State, Value
from progsmith.syntax import nodes
from progsmith.syntax.nodes import Break, Continue, Expression, Return, Statement
from progsmith.syntax.types import INT, Symbol, Type

_MOST_UNROLLED, _MOST_GUESSED_TRIPS = 33, 1024
_CAREFUL_GUESSES, _MOST_GUESSES = 2, 6
_ALWAYS = nodes.Literal(1, type=INT)


class Step(NamedTuple):
    """Each trip adds something between these bounds, which the loop does not change."""

    low: Polynomial
    high: Polynomial


class Within(NamedTuple):
    """The value stays between these bounds."""

    low: Polynomial
    high: Polynomial


@dataclass
class Invariant:
    entry: State
    newest: Atom
    """The last atom from before the loop."""
    changed: list[Symbol]
    guesses: dict[Symbol, Step | Within] = field(default_factory=dict)
    """For the integers and pointers among them. Other values are forgotten."""
    contents: dict[Region, tuple[int, int]] = field(default_factory=dict)


class Parts(NamedTuple):
    whole: Statement
    condition: Expression
    body: Statement
    step: Expression | None


class Interpreter(Statements):
    def loop(self, node: nodes.For | nodes.While | nodes.DoWhile) -> bool:
        step = None
        if isinstance(node, nodes.For):
            step = node.step
            if node.start:
                self.execute(node.start)
        parts = Parts(node, node.condition or _ALWAYS, node.body, step)

        def run() -> list[State | None]:
            if isinstance(node, nodes.DoWhile) and not self._trip(parts):
                return []
            return self._all_at_once(parts) or self._unrolled(parts)

        return self.until(Break, run)

    def _test(self, loop: Parts) -> tuple[State | None, State | None]:
        self.place = loop.whole.span.start
        return self.split(loop.condition)

    def _trip(self, loop: Parts) -> bool:
        if not self.until(Continue, lambda: [self.end_of(loop.body)]):
            return False
        self.place = loop.whole.span.start
        if loop.step:
            self.visit(loop.step)
        return True

    def _unrolled(self, loop: Parts) -> list[State | None]:
        ends = []
        for _ in range(_MOST_UNROLLED):
            inside, outside = self._test(loop)
            ends.append(outside)
            if inside:
                self.state = inside
            if not (inside and self._trip(loop)):
                return ends
        return self.refuse(Fault.ENDLESS)

    def _all_at_once(self, loop: Parts) -> list[State | None]:
        """Give the state after the loop, or nothing if no counter bounds its trips."""
        effects, entry = self.program.effects, self.state
        if loop.condition in effects and effects[loop.condition].writes:
            return []
        writes = effects[loop.whole].writes - {MEMORY}
        changed = [variable for variable in entry.values if variable in writes]
        invariant = Invariant(entry, self.solver.newest, changed, contents=entry.contents.copy())
        trace, jumped = self.trace, self.jumped

        def start_again() -> None:
            self.state, self.trace = entry.given(), trace.copy()
            self.jumped = {jump: states.copy() for jump, states in jumped.items()}

        start_again()
        self._guess_steps(loop, invariant)
        for attempt in range(_MOST_GUESSES):
            start_again()
            trips = self._guess_trips(loop, invariant)
            start_again()
            if trips is None:
                return []
            if end := self._any_trip(loop, invariant, trips, attempt):
                return [end]
        return self.refuse(Fault.TOO_COMPLEX)

    def _guess_steps(self, loop: Parts, invariant: Invariant) -> None:
        """Suppose that each trip adds what the first does. The head of a `for` shows that."""
        if loop.step:
            self.visit(loop.step)
        elif inside := self._test(loop)[0]:
            self.state = inside
            self._trip(loop)
        for variable in invariant.changed:
            old, new = (
                _number(each.values.get(variable)) for each in (invariant.entry, self.state)
            )
            if old is not None:
                step = ZERO if new is None or self._is_replaced(variable, loop) else new - old
                invariant.guesses[variable] = self._step(step, invariant)

    def _step(self, step: Polynomial, invariant: Invariant) -> Step:
        if self.predates(step, invariant.newest, invariant.entry.path):
            return Step(step, step)
        return Step(*self._bounds(step, self.state.path))

    def _bounds(self, value: Polynomial, path: Path) -> Within:
        return Within(self.solver.lower(value, path), self.solver.upper(value, path))

    def _guess_trips(self, loop: Parts, invariant: Invariant) -> Polynomial | None:
        counter = self.solver.atom(None, (), [ZERO], [Polynomial.of(_MOST_GUESSED_TRIPS)])
        self.state = self._before_trip(invariant, Polynomial.of(counter), invariant.entry)
        inside = self._test(loop)[0]
        return self._most_trips(counter, inside.path) if inside else None

    def _most_trips(self, counter: Atom, path: Path) -> Polynomial | None:
        """Find a fact that each trip takes nearer to failing."""
        solver, found = self.solver, []
        for fact in path:
            factor, gap = fact.split(counter)
            if factor.terms and solver.holds((pace := solver.lower(-factor, path)) - 1):
                trips = solver.floor(solver.upper(gap, path), pace) + 1
                found.append(solver.highest([trips, ONE]))
        return min(found, key=lambda trips: trips.at(solver.most_n), default=None)

    def _any_trip(
        self, loop: Parts, invariant: Invariant, trips: Polynomial, attempt: int
    ) -> State | None:
        """Give the state after the loop if the invariant holds, and else weaken it."""
        entry, fork, barriers = invariant.entry, self.fork(), len(self.trace.barriers)
        returns, outer = len(self.jumped.get(Return, ())), self.times
        counter = self.solver.atom(None, (), [ZERO], [trips])
        self.times = outer * (trips + 1)  # The test may call a function.
        self.state = self._before_trip(invariant, Polynomial.of(counter), entry)
        head, inside = self.state.given(), self._test(loop)[0]
        most = inside and self._most_trips(counter, inside.path)
        if not (inside and most and self.solver.holds(trips - most)):
            self.refuse(Fault.ENDLESS)
        tested, entered = inside.path[len(entry.path) :], trips - counter - 1
        self.state, self.times = inside.given(entered), outer * trips
        back = self.state if self._trip(loop) else None
        self.times, self.place = outer, loop.whole.span.start
        if back:
            if self._weaken(loop, invariant, head, attempt):
                return None
            if len(self.trace.barriers) > barriers:
                if not all(fact.is_uniform for fact in back.path):
                    self.refuse(Fault.DIVERGENT_BARRIER)
                self.trace.joined_phases.append((entry.phases, back.phases))
        is_regular = self.fork().jumps == fork.jumps and self._only_fall(tested, counter)
        self.trace.loops.append(Loop(counter, trips, self.place, entered, is_regular))
        end = self._after(invariant, self.trace.loops[-1], tested, back)
        for left in self.jumped.get(Return, [])[returns:]:
            likely = -self.between(0, 1, all_hold, *left.path)
            end.path += (self._varying(likely, Within(-ONE, ZERO)),)  # It has not returned.
        return end

    def _only_fall(self, facts: Path, counter: Atom) -> bool:
        """Tell whether facts that hold for one trip must have held for all before it."""
        factors = [fact.split(counter)[0] for fact in facts]
        return all(fact.latest <= counter for fact in facts) and all(
            factor.latest == N and self.solver.holds(-factor) for factor in factors
        )

    def _after(self, invariant: Invariant, loop: Loop, tested: Path, back: State | None) -> State:
        def is_made(trip: Polynomial) -> bool:
            facts = (fact.replaced(loop.counter, trip) for fact in tested)
            return loop.is_regular and all(
                self.solver.holds(f, invariant.entry.path) for f in facts
            )

        made = loop.trips
        if not is_made(made - 1):
            made = self._varying(made, Within(ZERO, made))
            made.latest.is_uniform = loop.is_regular and all(fact.is_uniform for fact in tested)
        end = self._before_trip(invariant, made, back or invariant.entry)
        if back and is_made(ZERO):
            for variable in invariant.changed:
                if invariant.entry.values[variable] is None:
                    end.values[variable] = self._forgotten(back.values[variable], variable.type)
        return end

    def _before_trip(self, invariant: Invariant, trip: Polynomial, like: State) -> State:
        """Give the state after so many trips. Its likely values are those of `like`."""
        state = invariant.entry.given()
        state.contents = invariant.contents.copy()
        for variable in invariant.changed:
            value, likely = state.values[variable], like.values.get(variable)
            start, guess = _number(value), invariant.guesses.get(variable)
            if start is None or guess is None:
                state.values[variable] = self._forgotten(value, variable.type, likely)
                continue
            example = _number(likely) or start
            if isinstance(guess, Within):
                number = self._varying(example, guess)
            elif guess.low == guess.high:
                number = start + guess.low * trip
            else:
                added = Within(guess.low * trip, guess.high * trip)
                number = start + self._varying(example - start, added)
            moved = Address(value.region, number) if isinstance(value, Address) else number
            state.values[variable] = moved
        return state

    def _varying(self, likely: Polynomial, bounds: Within) -> Polynomial:
        atom = self.solver.atom(same, [likely], [bounds.low], [bounds.high])
        atom.is_uniform = False
        return Polynomial.of(atom)

    def _forgotten(self, value: Value, of: Type, likely: Value = None) -> Value:
        if isinstance(value, list):
            likes = likely if isinstance(likely, list) else value
            each = zip(value, self.parts(of), likes, strict=True)
            return [self._forgotten(part, kind, like) for part, (_, kind), like in each]
        if not isinstance(value, Polynomial | Atom):
            return None
        result = self.unknown(of.plain, same, likely if isinstance(likely, type(value)) else value)
        (result.latest if isinstance(result, Polynomial) else result).is_uniform = False
        return result

    def _weaken(self, loop: Parts, invariant: Invariant, head: State, attempt: int) -> bool:
        """Weaken each guess that the trip has broken, and tell whether there was one."""
        back, is_careful, is_broken = self.state, attempt < _CAREFUL_GUESSES, False
        if not all(_is_alike(head.values[each], back.values[each]) for each in invariant.changed):
            self.refuse()
        for variable, guess in invariant.guesses.items():
            old, new = (_number(state.values[variable]) or ZERO for state in (head, back))
            seen = new - old if isinstance(guess, Step) else new
            if self.holds(seen - guess.low) and self.holds(guess.high - seen):
                continue
            if not is_careful:
                if isinstance(head.values[variable], Address):
                    self.refuse(Fault.TOO_COMPLEX)
                guess = Within(*map(Polynomial.of, limits(variable.type.plain)))
            elif self._is_replaced(variable, loop):
                start = _number(invariant.entry.values[variable]) or ZERO
                # The start must lie within them even where no trip is made, or none to its end.
                first, later = (
                    self._bounds(start, invariant.entry.path),
                    self._bounds(new, back.path),
                )
                lows, highs = zip(first, later, strict=True)
                guess = Within(self.solver.lowest(lows), self.solver.highest(highs))
            else:
                guess = self._step(seen, invariant)
            invariant.guesses[variable], is_broken = guess, True
        for region, bounds in back.contents.items():
            known = invariant.contents.get(region)
            if region.born <= invariant.newest and hull(bounds, known or bounds) != known:
                wider = hull(bounds, known or bounds) if is_careful else ANY_INTEGER
                invariant.contents[region], is_broken = wider, True
        return is_broken

    def _is_replaced(self, variable: Symbol, loop: Parts) -> bool:
        effects = self.program.effects
        return any(variable in effects[p].replaces for p in (loop.body, loop.step) if p in effects)


def _number(value: Value) -> Polynomial | None:
    if isinstance(value, Address):
        return value.offset
    return value if isinstance(value, Polynomial) else None


def _is_alike(before: Value, after: Value) -> bool:
    """Tell whether all that had a value still has one, and a pointer still has its region."""
    if isinstance(before, list) and isinstance(after, list):
        return all(map(_is_alike, before, after))
    if isinstance(before, Address) and isinstance(after, Address):
        return before.region is after.region
    return before is None or type(before) is type(after)
