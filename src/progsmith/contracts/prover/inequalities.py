"""Bounds polynomials, by putting a bound in the place of one atom after another."""

from collections.abc import Callable, Iterable, Sequence
from math import comb
from typing import Any

from progsmith.contracts.prover.polynomials import ONE, SEED, Atom, N, Path, Polynomial

MOST_EFFORT = 40_000


class TooComplex(Exception):
    """Going on would take too long."""


class Solver:
    """Makes atoms, and reasons about them for every `n` from 1 to `most_n`."""

    def __init__(self, needed_n: int, most_n: int, effort: int = MOST_EFFORT) -> None:
        """`most_n` falls where that makes a claim true, but never below `needed_n`."""
        self.needed_n, self.most_n = needed_n, most_n
        self.newest, self._effort_left = SEED, effort

    def spend(self, effort: int = 1) -> None:
        self._effort_left -= effort
        if self._effort_left < 0:
            raise TooComplex

    def atom(
        self,
        compute: Callable[..., Any] | None,
        arguments: Sequence[Polynomial | Atom] = (),
        lows: Sequence[Polynomial] = (),
        highs: Sequence[Polynomial] = (),
    ) -> Atom:
        """Make one that is as uniform as its arguments. An integer needs both kinds of bound."""
        atom = self.newest = Atom(self.newest + 1)
        atom.compute, atom.arguments = compute, tuple(arguments)
        atom.is_uniform = all(each.is_uniform for each in arguments)
        if lows:
            atom.lows, atom.highs = tuple(lows), tuple(highs)
            atom.least = max([self.span(low)[0] for low in lows])
            atom.most = min([self.span(high)[1] for high in highs])
        return atom

    def span(self, value: Polynomial) -> tuple[int, int]:
        """Give quick bounds that are numbers, by interval arithmetic."""
        least = most = 0
        for monomial, factor in value.terms.items():
            low = high = factor
            for atom in monomial:
                a, b = (1, self.most_n) if atom == N else (atom.least, atom.most)
                corners = (low * a, low * b, high * a, high * b)
                low, high = min(corners), max(corners)
            least, most = least + low, most + high
        return least, most

    def extremes(self, value: Polynomial, path: Path) -> tuple[int, int]:
        """Give closer bounds that are numbers."""
        return self.least(self.lower(value, path)), -self.least(-self.upper(value, path))

    def holds(self, value: Polynomial, path: Path = ()) -> bool:
        """Tell whether the value is certain not to be negative."""
        least, most = self.span(value)
        return least >= 0 or (most >= 0 and self.least(self.lower(value, path)) >= 0)

    def can_hold(self, value: Polynomial, path: Path) -> bool:
        """Tell the same, giving up the largest sizes if that helps."""
        if self.span(value)[0] >= 0:
            return True
        lower, before = self.lower(value, path), self.most_n
        while self.least(lower) < 0:
            if self.most_n // 2 < self.needed_n:
                self.most_n = before
                return False
            self.most_n //= 2
        return True

    def least(self, value: Polynomial) -> int:
        """Give a number that a polynomial in `n` alone never falls below."""
        factors, width = value.coefficients, self.most_n - 1
        if len(factors) == 1:
            return factors[0]
        # As a polynomial in n - 1, each term is least at one end of the range.
        shifted = [
            sum([comb(high, power) * factors[high] for high in range(power, len(factors))])
            for power in range(len(factors))
        ]
        return shifted[0] + sum([min(f, 0) * width**p for p, f in enumerate(shifted) if p])

    def lower(self, value: Polynomial, path: Path) -> Polynomial:
        return value if value.latest == N else -self.upper(-value, path)

    def upper(self, value: Polynomial, path: Path) -> Polynomial:
        """Give a polynomial in `n` alone that the value never exceeds."""
        if (atom := value.latest) == N:
            return value
        self.spend()
        factor, rest = value.split(atom)
        if self.holds(factor, path):
            sign, bounds = 1, atom.highs
        elif self.holds(-factor, path):
            sign, bounds = -1, atom.lows
        else:
            return self.upper(rest, path) + self.span(value - rest)[1]
        weaker = [factor * bound + rest for bound in bounds]
        for fact in path:
            if fact.latest == atom:
                own, others = fact.split(atom)
                step = own * -sign
                if step.latest == N and self.holds(step - 1):  # sign * atom <= others / step
                    multiple, left = (factor * sign).divided(step)
                    if left.terms:
                        multiple, others = factor * sign, self.floor(self.upper(others, path), step)
                    weaker.append(multiple * others + rest)
        found = [self.upper(each, path) for each in weaker]
        return min(found, key=lambda f: max(f.at(1), f.at(self.most_n))) if found[1:] else found[0]

    def floor(self, dividend: Polynomial, divisor: Polynomial) -> Polynomial:
        """Bound a quotient, rounded down, from above. Both are in `n`; the divisor is positive."""
        if divisor == ONE:
            return dividend
        quotient = dividend.long_quotient(divisor)
        rest = dividend - quotient * divisor
        more = max(rest.at(n) // divisor.at(n) for n in (1, self.most_n))
        if self.least(divisor * (more + 1) - rest) < 1:
            more = max(-self.least(-rest), 0) // max(self.least(divisor), 1)
        return quotient + more

    def highest(self, bounds: Iterable[Polynomial]) -> Polynomial:
        """Give a polynomial in `n` that none of these exceeds."""
        best, *others = bounds
        for other in others:
            if self.least(other - best) >= 0:
                best = other
            elif self.least(best - other) < 0:
                best, other = sorted((best, other), key=lambda each: -each.at(self.most_n))
                best -= self.least(best - other)
        return best

    def lowest(self, bounds: Iterable[Polynomial]) -> Polynomial:
        return -self.highest([-bound for bound in bounds])
