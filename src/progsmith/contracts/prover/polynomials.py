"""Polynomials with integer coefficients, in values that are known only by their bounds."""

from collections.abc import Callable, Iterable
from typing import Any, Self


class Atom(int):
    """A value that is not a polynomial in earlier ones. As a number, it is its place among them."""

    lows: "tuple[Polynomial, ...]" = ()
    highs: "tuple[Polynomial, ...]" = ()
    """An integer's bounds, in earlier atoms. A float has none."""
    least = most = 0
    """Its bounds for every `n`."""
    is_uniform = True
    """Whether the work-items of a group agree on it."""
    compute: Callable[..., Any] | None = None
    arguments: "tuple[Polynomial | Atom, ...]" = ()
    """With NumPy, `compute` gives a likely value from these."""
    is_exact = False
    """Whether it is that value for certain."""


N, SEED = Atom(1), Atom(2)
"""The parameter of the family of launches, and the choice of the input data."""

Monomial = tuple[Atom, ...]
"""A product, in rising order."""


class Polynomial:
    __slots__ = ("latest", "terms")

    def __init__(self, terms: dict[Monomial, int]) -> None:
        """No coefficient may be zero."""
        self.terms, latest = terms, N
        for monomial in terms:  # Most of the prover's time is spent in this class.
            if monomial and monomial[-1] > latest:
                latest = monomial[-1]
        self.latest = latest

    @classmethod
    def of(cls, value: int) -> Self:
        """Make one of a number or an atom."""
        return cls(_terms(value))

    @classmethod
    def in_n(cls, coefficients: Iterable[int]) -> Self:
        return cls({(N,) * power: each for power, each in enumerate(coefficients) if each})

    @property
    def constant(self) -> int | None:
        """Its value, if it has no atoms."""
        return self.terms.get((), 0) if len(self.terms) == (() in self.terms) else None

    @property
    def atoms(self) -> list[Atom]:
        return [*dict.fromkeys(atom for monomial in self.terms for atom in monomial)]

    @property
    def is_uniform(self) -> bool:
        return all(atom.is_uniform for monomial in self.terms for atom in monomial)

    @property
    def coefficients(self) -> tuple[int, ...]:
        """Those of a polynomial in `n` alone, from the constant up."""
        found = [0]
        for monomial, factor in self.terms.items():
            found += [0] * (len(monomial) + 1 - len(found))
            found[len(monomial)] = factor
        return tuple(found)

    def at(self, n: int) -> int:
        """Evaluate a polynomial in `n` alone."""
        return sum([factor * n ** len(monomial) for monomial, factor in self.terms.items()])

    def __eq__(self, other: object) -> bool:
        return self.terms == other.terms if isinstance(other, Polynomial) else False

    def __hash__(self) -> int:
        return hash(frozenset(self.terms.items()))

    def __repr__(self) -> str:
        products = ("*".join([str(c), *(f"x{a}" for a in m)]) for m, c in self.terms.items())
        return " + ".join(products) or "0"

    def __add__(self, other: "Polynomial | int") -> "Polynomial":
        return self._plus(_terms(other), 1)

    def __sub__(self, other: "Polynomial | int") -> "Polynomial":
        return self._plus(_terms(other), -1)

    def __neg__(self) -> "Polynomial":
        return Polynomial({monomial: -factor for monomial, factor in self.terms.items()})

    def __mul__(self, other: "Polynomial | int") -> "Polynomial":
        terms: dict[Monomial, int] = {}
        for right, b in _terms(other).items():
            for left, a in self.terms.items():
                monomial = tuple(sorted(left + right)) if left and right else left or right
                if total := terms.pop(monomial, 0) + a * b:
                    terms[monomial] = total
        return Polynomial(terms)

    def _plus(self, other: dict[Monomial, int], sign: int) -> "Polynomial":
        if not other:
            return self
        terms = self.terms.copy()
        for monomial, factor in other.items():
            if total := terms.pop(monomial, 0) + sign * factor:
                terms[monomial] = total
        return Polynomial(terms)

    def split(self, atom: Atom) -> "tuple[Polynomial, Polynomial]":
        """Give the factor and the rest for which this is `factor * atom + rest`."""
        factor, rest = {}, {}
        for monomial, coefficient in self.terms.items():
            if atom in monomial:
                at = monomial.index(atom)
                factor[monomial[:at] + monomial[at + 1 :]] = coefficient
            else:
                rest[monomial] = coefficient
        return Polynomial(factor), Polynomial(rest)

    def replaced(self, atom: Atom, value: "Polynomial") -> "Polynomial":
        factor, rest = self.split(atom)
        return factor.replaced(atom, value) * value + rest if factor.terms else self

    def strides(self) -> "dict[Monomial, Polynomial]":
        """Give the coefficient, a polynomial in `n`, of each product of other atoms."""
        found: dict[Monomial, dict[Monomial, int]] = {}
        for monomial, factor in self.terms.items():
            power = monomial.count(N)
            found.setdefault(monomial[power:], {})[monomial[:power]] = factor
        return {monomial: Polynomial(terms) for monomial, terms in found.items()}

    def divided(self, divisor: "Polynomial") -> "tuple[Polynomial, Polynomial]":
        """Give `whole` and `rest`, for which this is `whole * divisor + rest`.

        The divisor is in `n` alone. `whole` takes the terms whose strides are multiples of it.
        """
        if divisor == ONE:
            return self, ZERO
        whole: dict[Monomial, int] = {}
        for monomial, stride in self.strides().items():
            if (quotient := stride.long_quotient(divisor)) * divisor == stride:
                whole |= {power + monomial: factor for power, factor in quotient.terms.items()}
        return (result := Polynomial(whole)), self - result * divisor

    def long_quotient(self, divisor: "Polynomial") -> "Polynomial":
        """Divide polynomials in `n` alone, rounding each coefficient up."""
        rest, (*lower, leading) = list(self.coefficients), divisor.coefficients
        quotient = [0] * (len(rest) - len(lower))
        for power in reversed(range(len(quotient))):
            quotient[power] = -(-rest[power + len(lower)] // leading)
            for offset, factor in enumerate(lower):
                rest[power + offset] -= quotient[power] * factor
        return Polynomial.in_n(quotient)


def _terms(value: Polynomial | int) -> dict[Monomial, int]:
    if isinstance(value, Polynomial):
        return value.terms
    return {(value,): 1} if isinstance(value, Atom) else {(): value} if value else {}


ZERO, ONE = Polynomial.of(0), Polynomial.of(1)

Path = tuple[Polynomial, ...]
"""A point is reached if, and only if, none of these facts is negative."""
