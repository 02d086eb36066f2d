"""OpenCL's operations on scalars. An integer is exact or has bounds, and a float is unknown."""

import operator
from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np

from progsmith.contracts.prover.inequalities import Solver
from progsmith.contracts.prover.polynomials import ONE, ZERO, Atom, N, Path, Polynomial
from progsmith.contracts.prover.trace import (
    Division,
    Fault,
    Scalar,
    State,
    Trace,
    Unproved,
    implies,
)
from progsmith.syntax.nodes import Operator
from progsmith.syntax.operations import ARITHMETIC, COMPARISONS
from progsmith.syntax.types import Bool, Floating, Integer, Type

_MOST_TERMS, _MOST_DEGREE = 24, 6
OPERATIONS = ARITHMETIC | COMPARISONS | {Operator.DIVIDE: operator.truediv}

Outcome = Path | None
"""The facts under which a test comes out one way, or None if it never does."""


def limits(of: Type) -> tuple[int, int]:
    if isinstance(of, Bool):
        return 0, 1
    bits = 8 * of.size
    return (0, 2**bits - 1) if of.is_unsigned else (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1)


def same(value: Any) -> Any:
    return value


class Arithmetic:
    """Types are plain and scalar here. Each method raises Unproved if its result is undefined."""

    def __init__(self, solver: Solver) -> None:
        self.solver, self.trace, self.state = solver, Trace(), State()
        self.place = 0

    def refuse(self, fault: Fault = Fault.NOT_MODELLED) -> NoReturn:
        raise Unproved(fault, self.place)

    def holds(self, value: Polynomial) -> bool:
        return self.solver.holds(value, self.state.path)

    def require(self, value: Polynomial, fault: Fault) -> None:
        if not self.solver.can_hold(value, self.state.path):
            self.refuse(fault)

    def extremes(self, value: Polynomial) -> tuple[int, int]:
        return self.solver.extremes(value, self.state.path)

    def predates(self, value: Polynomial, newest: Atom, path: Path) -> bool:
        """Tell whether it had a value at the point that had this newest atom and this path.

        A division is used again wherever its facts hold, but its bounds are true only there.
        """
        atoms = value.atoms
        return value.latest <= newest and all(
            implies(path, each.path)
            for each in self.trace.divisions
            if each.quotient in atoms or each.remainder in atoms
        )

    def between(
        self, low: int, high: int, compute: Callable[..., Any], *arguments: Scalar
    ) -> Polynomial:
        bounds = [Polynomial.of(low)], [Polynomial.of(high)]
        return Polynomial.of(self.solver.atom(compute, arguments, *bounds))

    def unknown(self, of: Type, compute: Callable[..., Any], *arguments: Scalar) -> Scalar:
        """Give a function of the arguments that may have any value of its type."""
        if isinstance(of, Integer | Bool):
            return self.between(*limits(of), compute, *arguments)
        if not isinstance(of, Floating) or of.size < 4:  # Few devices have `half`.
            self.refuse()
        return self.solver.atom(compute, arguments)

    def convert(self, value: Scalar, to: Type) -> Scalar:
        if isinstance(to, Bool):
            return self.truth(Operator.NOT_EQUAL, value, ZERO)
        if isinstance(value, Polynomial) and isinstance(to, Integer):
            return self._wrapped(value, to)
        return self.unknown(to, same, value)

    def _fits(self, value: Polynomial, of: Type) -> bool:
        (low, high), (least, most) = limits(of), self.solver.span(value)
        can_hold, path = self.solver.can_hold, self.state.path
        return (least >= low or can_hold(value - low, path)) and (
            most <= high or can_hold(-value + high, path)
        )

    def _wrapped(self, value: Polynomial, to: Type) -> Polynomial:
        if self._fits(value, to):
            return value
        (low, high), period = limits(to), 2 ** (8 * to.size)
        first, last = ((end - low) // period for end in self.extremes(value))
        if first == last:
            return value - first * period
        mask = period - 1 if to.size < 8 else -1
        return self.between(low, high, lambda x: x & mask, value)

    def _result(self, value: Polynomial, of: Type) -> Polynomial:
        if not isinstance(of, Integer):  # The compiler chooses the range of an enumeration.
            self.refuse()
        if len(value.terms) > _MOST_TERMS or max(map(len, value.terms), default=0) > _MOST_DEGREE:
            value = self.between(*self.solver.span(value), same, value)
        if of.is_unsigned:
            return self._wrapped(value, of)
        return value if self._fits(value, of) else self.refuse(Fault.OVERFLOW)

    def calculate(self, op: Operator, a: Scalar, b: Scalar, of: Type) -> Scalar:
        if not (isinstance(a, Polynomial) and isinstance(b, Polynomial)):
            return self.unknown(of, OPERATIONS[op], a, b)
        match op:
            case Operator.ADD | Operator.MULTIPLY:
                return self._result(OPERATIONS[op](a, b), of)
            case Operator.SUBTRACT:
                return self._result(self._difference(a, b), of)
            case Operator.DIVIDE | Operator.REMAINDER:
                return self._divide(a, b, of)[op is Operator.REMAINDER]
            case Operator.SHIFT_LEFT | Operator.SHIFT_RIGHT:
                return self._shift(a, b, of, is_left=op is Operator.SHIFT_LEFT)
        return self._bitwise(op, a, b, of)

    def _difference(self, a: Polynomial, b: Polynomial) -> Polynomial:
        """People often write a remainder as `i - i / w * w`."""
        result = a - b
        for each in self.trace.divisions:
            if b.latest == each.quotient and implies(self.state.path, each.path):
                other = result - each.dividend + each.divisor * each.quotient + each.remainder
                result = min(result, other, key=lambda value: len(value.terms))
        return result

    def _divide(self, a: Polynomial, b: Polynomial, of: Type) -> tuple[Polynomial, Polynomial]:
        if not self.holds(b - 1):
            self.require(-b - 1, Fault.ZERO_DIVISOR)
            self.require(a - limits(of)[0] - 1, Fault.OVERFLOW)
            quotient, remainder = self._divide(a, -b, of)
            return -quotient, remainder
        if self.holds(a):
            return self._divide_naturals(a, b)
        if self.holds(-a):
            quotient, remainder = self._divide_naturals(-a, b)
            return -quotient, -remainder
        (low, high), (least, most) = self.extremes(a), self.extremes(b)
        least = max(least, 1)
        quotient = self.between(low // least, high // least, np.floor_divide, a, b)
        return quotient, self.between(1 - most, most - 1, np.fmod, a, b)

    def _divide_naturals(self, a: Polynomial, b: Polynomial) -> tuple[Polynomial, Polynomial]:
        if a.constant is not None and b.constant:
            return Polynomial.of(a.constant // b.constant), Polynomial.of(a.constant % b.constant)
        whole, rest = a.divided(b) if b.latest == N else (ZERO, a)
        if whole.terms and not self.holds(rest):
            whole, rest = ZERO, a
        if self.holds(b - rest - 1):
            return whole, rest
        division = self._division(rest, b)
        return whole + division.quotient, Polynomial.of(division.remainder)

    def _division(self, a: Polynomial, b: Polynomial) -> Division:
        solver, path = self.solver, self.state.path
        for known in self.trace.divisions:
            if known.dividend == a and known.divisor == b and implies(path, known.path):
                return known
        least_b = solver.lower(b, path)
        most = solver.floor(solver.upper(a, path), least_b if solver.holds(least_b - 1) else ONE)
        least = max(solver.span(a)[0], 0) // max(solver.span(b)[1], 1)
        quotient = solver.atom(np.floor_divide, (a, b), [Polynomial.of(least)], [most])
        remainder = solver.atom(np.remainder, (a, b), [ZERO], [b - 1])
        quotient.is_exact = remainder.is_exact = True
        self.trace.divisions.append(Division(a, b, quotient, remainder, path))
        return self.trace.divisions[-1]

    def _shift(self, a: Polynomial, b: Polynomial, of: Type, *, is_left: bool) -> Polynomial:
        (first, last), bits = self.extremes(b), 8 * of.size
        if first == last:  # OpenCL masks the count.
            first = last = first % bits
            power = Polynomial.of(2**first)
        else:
            first, last = (first, last) if 0 <= first <= last < bits else (0, bits - 1)
            power = self.between(2**first, 2**last, lambda count: 1 << (count % bits), b)
        if is_left:
            self.require(a, Fault.OVERFLOW)
            return self._result(a * power, of)
        if self.holds(a):
            return self._divide_naturals(a, power)[0]
        low, high = self.extremes(a)
        return self.between(min(low >> first, -1), max(high >> first, 0), np.floor_divide, a, power)

    def _bitwise(self, op: Operator, a: Polynomial, b: Polynomial, of: Type) -> Polynomial:
        compute = OPERATIONS[op]
        if a.constant is not None and b.constant is not None:
            return Polynomial.of(compute(a.constant, b.constant))
        a, b = (a, b) if a.constant is None else (b, a)
        natural = [each for each in (a, b) if self.holds(each)]
        if op is Operator.BIT_AND and natural:
            if natural[1:] and (mask := b.constant) is not None and mask & (mask + 1) == 0:
                return self._divide_naturals(a, b + 1)[1]
            atom = self.solver.atom(compute, (a, b), [ZERO], natural)
            atom.is_exact = True
            return Polynomial.of(atom)
        ends = (*self.extremes(a), *self.extremes(b))
        top, (low, high) = 2 ** max(end.bit_length() for end in ends), limits(of)
        low = 0 if natural[1:] else max(-top, low)
        result = self.between(low, min(top - 1, high), compute, a, b)
        result.latest.is_exact = True
        return result

    def smaller(self, a: Polynomial, b: Polynomial) -> Polynomial:
        if self.holds(b - a):
            return a
        if self.holds(a - b):
            return b
        low = self.solver.lowest([self.solver.lower(each, self.state.path) for each in (a, b)])
        atom = self.solver.atom(np.minimum, (a, b), [low], (a, b))
        atom.is_exact = True
        return Polynomial.of(atom)

    def larger(self, a: Polynomial, b: Polynomial) -> Polynomial:
        return -self.smaller(-a, -b)

    def compare(self, op: Operator, a: Scalar, b: Scalar) -> tuple[Outcome, Outcome]:
        """Give the facts under which the comparison holds, and those under which it does not."""
        if not (isinstance(a, Polynomial) and isinstance(b, Polynomial)):
            return self._at_least(self.between(0, 1, OPERATIONS[op], a, b) - 1)
        match op:
            case Operator.LESS | Operator.GREATER_EQUAL:
                yes, no = self._at_least(a - b)
            case Operator.GREATER | Operator.LESS_EQUAL:
                yes, no = self._at_least(b - a)
            case _:
                yes, no = self._is_zero(a - b)
        return (
            (no, yes) if op in (Operator.LESS, Operator.GREATER, Operator.NOT_EQUAL) else (yes, no)
        )

    def _at_least(self, value: Polynomial) -> tuple[Outcome, Outcome]:
        if self.holds(value):
            return (), None
        opposite = -value - 1
        return (None, ()) if self.holds(opposite) else ((value,), (opposite,))

    def _is_zero(self, value: Polynomial) -> tuple[Outcome, Outcome]:
        for one in (value, -value):
            if self.holds(one):
                zero, positive = self._at_least(-one)
                return (*zero, one) if zero else zero, positive
        differs = self.between(0, 1, operator.ne, value, ZERO)
        differs.latest.is_exact = True
        return (value, -value), (differs - 1,)

    def truth(self, op: Operator, a: Scalar, b: Scalar) -> Polynomial:
        """Give a comparison as 1 or 0."""
        holds, fails = self.compare(op, a, b)
        if holds is None or fails is None:
            return ZERO if holds is None else ONE
        return self.between(0, 1, OPERATIONS[op], a, b)
