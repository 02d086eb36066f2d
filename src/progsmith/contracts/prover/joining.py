"""Joins the states in which several ways through the code meet again."""

from collections.abc import Sequence
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np

from progsmith.contracts.prover.inequalities import Solver
from progsmith.contracts.prover.memory import Memory, hull
from progsmith.contracts.prover.polynomials import Atom, N, Path, Polynomial
from progsmith.contracts.prover.trace import Address, State, Value
from progsmith.syntax import nodes, types
from progsmith.syntax.types import Symbol

RESULT = Symbol("result", types.VOID)
"""Holds the value of a call or of `?:` while its states are joined."""


class Fork(NamedTuple):
    """The point at which the ways parted."""

    path: Path
    newest: Atom
    jumps: int


class Joining(Memory):
    def __init__(self, solver: Solver) -> None:
        super().__init__(solver)
        self.jumped: dict[type[nodes.Statement], list[State]] = {}
        """The states that are on their way out, by `break`, `continue` or `return`."""

    def fork(self) -> Fork:
        return Fork(self.state.path, self.solver.newest, sum(map(len, self.jumped.values())))

    def join(self, fork: Fork, states: Sequence[State | None]) -> bool:
        """Go on in one state that covers them all, and tell whether there is any."""
        if not (alive := [state for state in states if state]):
            return False
        is_whole = self.fork().jumps == fork.jumps
        self.state = reduce(partial(self._joined, fork), alive)
        if is_whole:  # Every work-item that came to the fork is here.
            self.state.path = fork.path
        return True

    def _joined(self, fork: Fork, a: State, b: State) -> State:
        pairs = enumerate(zip(a.path, b.path, strict=False))
        shared = next((n for n, (x, y) in pairs if x is not y), min(len(a.path), len(b.path)))
        is_a, is_b = (self.between(0, 1, all_hold, *each.path[shared:]) for each in (a, b))
        is_a.latest.is_uniform &= is_b.is_uniform
        choose = partial(self._chosen, is_a, fork, a.path, b.path)
        values = {key: choose(v, b.values[key]) for key, v in a.values.items() if key in b.values}
        contents = a.contents | b.contents
        contents |= {key: hull(each, contents[key]) for key, each in a.contents.items()}
        if a.phases != b.phases:
            self.trace.joined_phases.append((a.phases, b.phases))
        return State(values, contents, (*a.path[:shared], is_a + is_b - 1), a.phases)

    def _chosen(
        self, is_a: Polynomial, fork: Fork, path_a: Path, path_b: Path, a: Value, b: Value
    ) -> Value:
        choose = partial(self._chosen, is_a, fork, path_a, path_b)
        match a, b:
            case _ if a is b or a == b:
                return a
            case list(), list():
                return [choose(x, y) for x, y in zip(a, b, strict=True)]
            case Address(), Address() if a.region is b.region:
                offset = choose(a.offset, b.offset)
                assert isinstance(offset, Polynomial)
                return Address(a.region, offset)
            case Atom(), Atom():
                return self.solver.atom(np.where, (is_a, a, b))
            case Polynomial(), Polynomial():
                lows = [-high for high in self._highs(fork, (-a, path_a), (-b, path_b))]
                highs = self._highs(fork, (a, path_a), (b, path_b))
                return Polynomial.of(self.solver.atom(np.where, (is_a, a, b), lows, highs))
        return None

    def _highs(self, fork: Fork, *ways: tuple[Polynomial, Path]) -> list[Polynomial]:
        """One way's value may bound the other's, if its atoms have a value on both."""
        solver = self.solver
        highs = [solver.highest([solver.upper(value, path) for value, path in ways])]
        for (own, _), (other, path) in (ways, ways[::-1]):
            is_common = own.latest != N and self.predates(own, fork.newest, fork.path)
            if is_common and solver.holds(own - other, path):
                highs.append(own)
        return highs


def all_hold(*facts: Any) -> Any:
    return reduce(np.logical_and, [fact >= 0 for fact in facts], np.True_)
