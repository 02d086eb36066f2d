"""Proves a kernel under one launch that the caller chooses, however little work it then does."""

from collections.abc import Mapping

from progsmith.contracts.contract import Contract
from progsmith.contracts.prover.effects import Program
from progsmith.contracts.prover.geometry import Geometry
from progsmith.contracts.prover.inequalities import MOST_EFFORT, Solver
from progsmith.contracts.prover.polynomials import Polynomial
from progsmith.contracts.prover.proof import Family, prove_with
from progsmith.syntax.nodes import TranslationUnit
from progsmith.syntax.traversal import deep_recursion

_INTEGERS, _FLOATS = (0, 15), (-1.0, 1.0)


@deep_recursion()
def prove_launch(
    unit: TranslationUnit,
    global_size: tuple[int, ...],
    local_size: tuple[int, ...],
    scalars: Mapping[str, int],
) -> Contract:
    """Give a contract whose only `n` is 1, or raise Unproved. An integer that is not named is 1."""
    program = Program(unit)
    kernel = program.only_kernel()
    groups = tuple(Polynomial.of(a // b) for a, b in zip(global_size, local_size, strict=True))
    values = {p.symbol: Polynomial.of(scalars.get(p.symbol.name, 1)) for p in kernel.parameters}
    solver = Solver(1, 1, MOST_EFFORT * len(program.functions))
    family = Family(Geometry(groups, local_size), values, _INTEGERS)
    return prove_with(solver, program, kernel, family).contract(_FLOATS)
