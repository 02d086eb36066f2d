"""Makes a family of launches from a few choices. Each parameter gets what its uses ask for."""

import math
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby

from progsmith.contracts.prover.geometry import Geometry
from progsmith.contracts.prover.polynomials import ONE, Atom, Monomial, N, Polynomial
from progsmith.contracts.prover.proof import Family
from progsmith.contracts.prover.uses import Role, Use, Uses

_LEAST_SIDES = {1: 256, 2: 16, 3: 8}  # of a launch, by its axes
_LARGE_N = 1024


@dataclass(frozen=True)
class Choices:
    local_size: tuple[int, ...]
    fixed_axes: tuple[int, ...] = ()
    """Those that keep their length as `n` grows."""
    is_half_used: bool = False
    """Whether the guards let only half of a shorter range pass, so that loops over it are short."""
    has_dense_loads: bool = True
    trips: int = 16
    default: int = 2
    """The value of a parameter that has no role."""
    integers: tuple[int, int] = (0, 15)

    @property
    def geometry(self) -> Geometry:
        """Every axis has at least two work-groups, so that none can hide a race."""
        least = _LEAST_SIDES[len(self.local_size)] // (1 + self.is_half_used)
        groups = (
            ONE * max(-(-least // side), 2) * (1 if axis in self.fixed_axes else N)
            for axis, side in enumerate(self.local_size)
        )
        return Geometry(tuple(groups), self.local_size)


class _Circular(Exception):
    """A value depends on itself."""


def family_for(uses: Uses, choices: Choices) -> Family:
    values = _Values(uses, choices)
    # Of several strides the first to be settled gets the largest value, and people list that last.
    found = {symbol: values.of(atom) for symbol, atom in reversed(uses.parameters.items())}
    return Family(choices.geometry, found, choices.integers)


class _Values:
    def __init__(self, uses: Uses, choices: Choices) -> None:
        self._uses, self._choices = uses, choices
        trips = max(choices.trips >> max(uses.depth - 1, 0), 2)
        self._known = {N: Polynomial.of(N), uses.trips: Polynomial.of(trips)}
        self._open: set[Atom] = set()

    def of(self, atom: Atom) -> Polynomial:
        """Give a parameter's value, or the number of values that something else takes."""
        if atom in self._uses.ranges:
            extent, step = self._uses.ranges[atom]
            return _quotient(self._extent(extent), self._extent(step))
        if atom in self._open:
            raise _Circular
        if atom not in self._known:
            self._open.add(atom)
            self._known[atom] = self._settled(sorted(self._uses.of[atom], key=lambda u: u.role))
            self._open.remove(atom)
        return self._known[atom]

    def _settled(self, uses: list[Use]) -> Polynomial:
        for role, alike in groupby(uses, lambda use: use.role):
            found = []
            for use in alike:
                with suppress(_Circular):
                    found.append(self._asked(use))
            if found and (role is not Role.LOAD_STRIDE or self._choices.has_dense_loads):
                return _largest(found) if role is Role.STORE_STRIDE else found[0]
        return Polynomial.of(self._choices.default)

    def _asked(self, use: Use) -> Polynomial:
        if use.role is Role.FLAG:
            return self._sum(use.covered)
        is_halved = use.role is Role.GUARD and self._choices.is_half_used
        return _quotient(self._extent(use.covered), self._sum(use.factor) * (1 + is_halved))

    def _product(self, monomial: Monomial) -> Polynomial:
        return math.prod(map(self.of, monomial), start=ONE)

    def _sum(self, value: Polynomial) -> Polynomial:
        return sum((self._product(m) * c for m, c in value.terms.items()), Polynomial.of(0))

    def _extent(self, value: Polynomial) -> Polynomial:
        """Give the range of the largest term that varies, or the value if none does."""
        if not any(atom in self._uses.ranges for atom in value.atoms):
            return self._sum(value)
        extents = []
        for monomial, factor in value.terms.items():
            with suppress(_Circular):
                extents += [self._product(monomial) * abs(factor)] if monomial else []
        if not extents:
            raise _Circular
        return _largest(extents)


def _largest(values: list[Polynomial]) -> Polynomial:
    return max(values, key=lambda value: value.at(_LARGE_N))


def _quotient(dividend: Polynomial, divisor: Polynomial) -> Polynomial:
    quotient = dividend.long_quotient(divisor) if divisor.terms else dividend
    return quotient if quotient.at(1) > 0 else ONE
