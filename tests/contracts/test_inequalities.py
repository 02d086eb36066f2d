"""The solver's bounds, against every value that small atoms can take."""

from itertools import product

from hypothesis import given, settings
from hypothesis import strategies as st

from progsmith.contracts.prover.inequalities import Solver
from progsmith.contracts.prover.polynomials import ZERO, N, Polynomial

MOST_N = 4
small = st.integers(-5, 5)
monomials = st.lists(st.integers(0, 3), max_size=3)
polynomials = st.lists(st.tuples(small, monomials), max_size=4)


def built(terms, atoms):
    total = ZERO
    for factor, powers in terms:
        term = Polynomial.of(factor)
        for each in powers:
            term *= atoms[each]
        total += term
    return total


def value_of(polynomial, point):
    for atom, number in point.items():
        polynomial = polynomial.replaced(atom, Polynomial.of(number))
    return polynomial.constant


@settings(max_examples=150)
@given(polynomials, st.lists(polynomials, max_size=2))
def test_no_value_on_a_path_lies_outside_its_bounds(terms, facts):
    solver, n = Solver(MOST_N, MOST_N), Polynomial.of(N)
    x = solver.atom(None, (), [ZERO], [n * 2 - 1])
    y = solver.atom(None, (), [ZERO - 1], [ZERO + 1])
    z = solver.atom(None, (), [ZERO + y], [ZERO + x + 1])
    value, path = built(terms, (N, x, y, z)), tuple(built(each, (N, x, y, z)) for each in facts)
    lower, upper = solver.lower(value, path), solver.upper(value, path)
    least, most = solver.span(value)
    for size in (1, 2, MOST_N):
        for a, b in product(range(2 * size), (-1, 0, 1)):
            for c in {b, (a + b) // 2 + 1, a + 1}:
                point = {N: size, x: a, y: b, z: c}
                assert least <= (actual := value_of(value, point)) <= most
                if all(value_of(fact, point) >= 0 for fact in path):
                    assert lower.at(size) <= actual <= upper.at(size)


@given(st.lists(small, max_size=3), st.lists(st.integers(0, 5), max_size=2), st.integers(1, 5))
def test_a_quotient_never_exceeds_its_bound(above, below, constant):
    dividend, divisor = Polynomial.in_n(above), Polynomial.in_n(below) + constant
    bound = Solver(1, 50).floor(dividend, divisor)
    assert all(dividend.at(n) // divisor.at(n) <= bound.at(n) for n in range(1, 51))
