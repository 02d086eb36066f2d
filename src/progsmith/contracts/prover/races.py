"""Shows that two accesses to one place come from one work-item, or have a barrier between them.

An offset such as `y * width + x` is taken apart as a number is into its digits: if `x` stays below
`width`, two such offsets are equal only where both `x` and `y` are.
"""

from collections.abc import Iterator, Sequence
from itertools import combinations_with_replacement

from progsmith.contracts.prover.inequalities import Solver
from progsmith.contracts.prover.polynomials import ONE, ZERO, Atom, N, Polynomial
from progsmith.contracts.prover.trace import Access, Fault, Region, Space, Trace, Unproved, implies
from progsmith.syntax.graphs import reachable


def check_races(solver: Solver, trace: Trace, ids: Sequence[Atom]) -> None:
    """`ids` tell the work-items apart, and the uniform ones among them the work-groups."""
    groups = [atom for atom in ids if atom.is_uniform]
    for a, b in sorted(_rivals(trace), key=lambda pair: max(pair[0].place, pair[1].place)):
        solver.spend()
        is_local = a.region.space is Space.LOCAL
        is_fenced = b.phase not in _concurrent(trace, a.phase, is_local)
        if is_fenced and is_local:
            continue
        given, wanted = groups if is_local else (), groups if is_fenced else ids
        ways = dict.fromkeys(
            [(a.offset, b.offset), (_by_digits(solver, trace, a), _by_digits(solver, trace, b))]
        )
        if not any(_Collision(solver, trace, a, b, given).implies(wanted, *way) for way in ways):
            raise Unproved(Fault.LOCAL_RACE if is_local else Fault.RACE, max(a.place, b.place))


def _rivals(trace: Trace) -> Iterator[tuple[Access, Access]]:
    """Yield the pairs that might race. An access is paired with itself too."""
    written = {each.region for each in trace.accesses if each.writes}
    distinct: dict[Region, list[Access]] = {}
    for access in sorted(trace.accesses, key=lambda each: not each.writes):
        if access.region in written and access.region.space is not Space.PRIVATE:
            known = distinct.setdefault(access.region, [])
            if not any(_covers(other, access) for other in known):
                known.append(access)
    for accesses in distinct.values():
        for a, b in combinations_with_replacement(accesses, 2):
            if a.writes and not (a.atomic and a.atomic == b.atomic):
                yield a, b


def _covers(a: Access, b: Access) -> bool:
    is_alike = (a.offset, a.size, a.phase, a.atomic) == (b.offset, b.size, b.phase, b.atomic)
    return is_alike and implies(b.path, a.path)


def _concurrent(trace: Trace, phase: int, is_local: bool) -> set[int]:
    pairs = [
        {each.local if is_local else each.shared for each in two} for two in trace.joined_phases
    ]
    return reachable([phase], lambda one: [other for two in pairs if one in two for other in two])


def _by_digits(solver: Solver, trace: Trace, access: Access) -> Polynomial:
    """Under `if (i % 4 == 0)`, write `i` as `4 * (i / 4)`."""
    offset, path = access.offset, access.path
    for each in trace.divisions:
        atom, remainder = each.dividend.latest, Polynomial.of(each.remainder)
        if each.dividend == Polynomial.of(atom) and any(f.latest == each.remainder for f in path):
            offset = offset.replaced(atom, each.divisor * each.quotient + remainder)
    return offset


class _Collision:
    """Supposes that two work-items touch one byte, and finds the atoms on which they must agree."""

    def __init__(
        self, solver: Solver, trace: Trace, a: Access, b: Access, given: Sequence[Atom]
    ) -> None:
        self._solver, self._a, self._b = solver, a, b
        self._agreed = {N, *given}
        self._divisions = [
            each
            for each in trace.divisions
            if implies(a.path, each.path) and implies(b.path, each.path)
        ]

    def implies(self, wanted: Sequence[Atom], a: Polynomial, b: Polynomial) -> bool:
        """Tell whether they agree on all these atoms, or cannot touch one byte at all."""
        window = Polynomial.of(1 - self._a.size), Polynomial.of(self._b.size - 1)
        both = [fact for fact in self._a.path if fact in self._b.path]
        equal = [fact for fact in both if -fact in both]
        count = 0
        while count < len(self._agreed):
            count = len(self._agreed)
            if not self._solve(a, b, *window):
                return True
            if all(map(self._is_settled, wanted)):
                return True
            for each in self._divisions:
                parts = (each.quotient, each.remainder, *each.divisor.atoms)
                if each.dividend not in equal and all(map(self._is_settled, parts)):
                    equal.append(each.dividend)
            for value in equal:
                self._solve(value, value, ZERO, ZERO)
        return False

    def _is_agreed(self, atom: Atom) -> bool:
        if atom.is_exact:  # A hash function has few atoms, but very many ways through them.
            self._solver.spend()
        inputs = (a for each in atom.arguments if isinstance(each, Polynomial) for a in each.atoms)
        return atom in self._agreed or (atom.is_exact and all(map(self._is_agreed, inputs)))

    def _is_settled(self, atom: Atom) -> bool:
        """They also agree on an atom that their paths pin to one value."""
        if not self._is_agreed(atom) and any(fact.latest == atom for fact in self._a.path):
            value = Polynomial.of(atom)
            if self._difference(value, value) == (ZERO, ZERO):
                self._agreed.add(atom)
        return self._is_agreed(atom)

    def _difference(self, a: Polynomial, b: Polynomial) -> tuple[Polynomial, Polynomial]:
        lower, upper, first, second = self._solver.lower, self._solver.upper, self._a, self._b
        least = lower(a, first.path) - upper(b, second.path)
        return least, upper(a, first.path) - lower(b, second.path)

    def _solve(self, a: Polynomial, b: Polynomial, low: Polynomial, high: Polynomial) -> bool:
        """Learn from `low <= a - b <= high`, and tell whether that is possible."""
        solver = self._solver
        common = Polynomial(
            {
                m: c
                for m, c in a.terms.items()
                if b.terms.get(m) == c and all(map(self._is_agreed, m))
            }
        )
        a, b = a - common, b - common
        least, most = self._difference(a, b)
        if solver.holds(least - high - 1) or solver.holds(low - most - 1):
            return False
        for stride in self._strides(a, b):
            (upper_a, lower_a), (upper_b, lower_b) = a.divided(stride), b.divided(stride)
            least, most = self._difference(lower_a, lower_b)
            first, last = -solver.floor(most - low, stride), solver.floor(high - least, stride)
            if solver.holds(first - last - 1):
                return False
            if first != last:
                continue
            atom, shift = upper_a.latest, stride * first
            varying = upper_a - upper_a.strides().get((), ZERO)
            is_single = varying in (Polynomial.of(atom), -Polynomial.of(atom))
            if is_single and upper_a - upper_b == first:
                self._agreed.add(atom)
            elif stride != ONE and not self._solve(upper_a, upper_b, first, first):
                return False
            return self._solve(lower_a, lower_b, low - shift, high - shift)
        return True

    def _strides(self, a: Polynomial, b: Polynomial) -> list[Polynomial]:
        """List the positive coefficients of their atoms, the largest first."""
        found = [s for each in (a, b) for monomial, s in each.strides().items() if monomial]
        sizes = dict.fromkeys(stride if stride.at(1) > 0 else -stride for stride in found)
        positive = [stride for stride in sizes if self._solver.holds(stride - 1)]
        return sorted(positive, key=lambda stride: -stride.at(self._solver.most_n))
