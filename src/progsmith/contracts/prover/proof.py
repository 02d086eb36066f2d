"""Proves one family of launches, and states it as a contract."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from progsmith.contracts.contract import MAX_DEGREE, Contract, Requirement
from progsmith.contracts.launch import Argument
from progsmith.contracts.prover.arithmetic import limits
from progsmith.contracts.prover.effects import Program
from progsmith.contracts.prover.evaluation import random_data
from progsmith.contracts.prover.geometry import Geometry, WorkItem
from progsmith.contracts.prover.inequalities import MOST_EFFORT, Solver, TooComplex
from progsmith.contracts.prover.initialisation import check_initialised
from progsmith.contracts.prover.library import HOST_SAMPLER
from progsmith.contracts.prover.loops import Interpreter
from progsmith.contracts.prover.polynomials import ONE, SEED, ZERO, Polynomial
from progsmith.contracts.prover.races import check_races
from progsmith.contracts.prover.trace import Address, Fault, Region, Space, Trace, Unproved, Value
from progsmith.contracts.signature import Unsupported, argument_for
from progsmith.syntax import nodes, types
from progsmith.syntax.traversal import TooDeep
from progsmith.syntax.types import Symbol, Type

GROWTH = 64
"""Every contract reaches at least this multiple of its least number of work-items."""
_MOST_WORK_ITEMS, _MOST_BYTES = 1 << 24, 1 << 32
_IMAGE_AXES = {"1d": 1, "1d_array": 2, "2d": 2, "2d_array": 3, "3d": 3}
_OTHER_SIDE = Polynomial.of(8)  # of an image that has more axes than the launch


class Family(NamedTuple):
    geometry: Geometry
    values: Mapping[Symbol, Polynomial]
    """Those of the integers in each parameter that is passed by value."""
    integers: tuple[int, int]
    """The range of the integers in memory. It must suit a `char`."""


@dataclass
class Proof:
    kernel: str
    family: Family
    solver: Solver
    work_item: WorkItem
    trace: Trace
    arguments: list[tuple[Argument, tuple[Polynomial, ...], Polynomial | None]]
    """Each with its shape and its value."""

    @property
    def steps(self) -> Polynomial:
        return sum((visit.times for visit in self.trace.visits), ZERO)

    def contract(self, floats: tuple[float, float]) -> Contract:
        """No proof depends on the value of a float, so any range will do."""
        geometry = self.family.geometry
        requirements = (
            Requirement(
                argument=argument.model_copy(
                    update={"floats": floats} if _has("f", argument) else {}
                ),
                shape=tuple(side.coefficients for side in shape),
                value=value.coefficients if value else None,
            )
            for argument, shape, value in self.arguments
        )
        return Contract(
            kernel=self.kernel,
            least_n=1,
            most_n=self.solver.most_n,
            global_size=tuple(side.coefficients for side in geometry.global_size),
            local_size=geometry.local_size,
            steps=self.steps.coefficients,
            requirements=tuple(requirements),
        )


def prove(
    program: Program, kernel: nodes.FunctionDeclaration, family: Family, effort: int = MOST_EFFORT
) -> Proof:
    """Raise Unproved unless the kernel is defined under every launch of the family."""
    geometry = family.geometry
    needed_n = geometry.n_for(GROWTH * geometry.work_items(1))
    solver = Solver(needed_n, max(geometry.n_for(_MOST_WORK_ITEMS), needed_n), effort)
    return prove_with(solver, program, kernel, family)


def prove_with(
    solver: Solver, program: Program, kernel: nodes.FunctionDeclaration, family: Family
) -> Proof:
    """Do the same for the values of `n` that the solver reasons about."""
    work_item = WorkItem(solver, family.geometry, program.knows_groups)
    host = _Host(solver, program, work_item.queries)
    try:
        for declaration in program.declarations:
            if isinstance(declaration, nodes.Declaration):
                host.execute(declaration)
        host.place = kernel.span.start
        host.call(kernel, [host.argument(each.symbol, family) for each in kernel.parameters])
        check_races(solver, host.trace, work_item.ids)
        check_initialised(solver, host.trace, work_item.local_ids)
        arguments = [host.requirement(region, value) for region, value in host.arguments]
    except TooComplex:
        raise Unproved(Fault.TOO_COMPLEX, host.place) from None
    proof = Proof(kernel.symbol.name, family, solver, work_item, host.trace, arguments)
    if not _can_be_stated(proof.steps):
        host.refuse(Fault.TOO_SLOW)
    return proof


class _Host(Interpreter):
    """Makes the kernel's arguments, and afterwards tells how large they must be."""

    def __init__(
        self, solver: Solver, program: Program, queries: Mapping[str, list[Polynomial]]
    ) -> None:
        super().__init__(solver, program, queries)
        self.arguments: list[tuple[Region, Polynomial | None]] = []

    def argument(self, parameter: Symbol, family: Family) -> Value:
        try:
            argument = argument_for(parameter, "float32")
        except (Unsupported, TooDeep):
            self.refuse()
        if any(of in ("bool", "float16") for _, of, _ in argument.fields):
            self.refuse()
        is_data = argument.kind != "value" and (argument.image or _has("iu", argument))
        argument = argument.model_copy(update={"integers": family.integers} if is_data else {})
        is_local = argument.kind == "local"
        region = Region(
            Space.LOCAL if is_local else Space.GLOBAL,
            born=self.solver.atom(None),
            is_initialised=not is_local,
            is_read_only=not (argument.writable or is_local),
            argument=argument,
        )
        value = family.values.get(parameter, ONE)
        is_whole = argument.kind == "value" and _has("iu", argument)
        self.arguments.append((region, value if is_whole else None))
        if argument.kind == "sampler":
            return Polynomial.of(HOST_SAMPLER)
        if argument.kind == "value":
            return self._by_value(region, parameter.type, value)
        if argument.image:
            sides = (*family.geometry.global_size, _OTHER_SIDE, _OTHER_SIDE)
            region.sides = sides[: _IMAGE_AXES[argument.image]]
        if not is_local:
            self.widen(region, family.integers)
        return Address(region, ZERO)

    def _by_value(self, region: Region, of: Type, value: Polynomial) -> Value:
        if parts := self.parts(of):
            return [self._by_value(region, part, value) for _, part in parts]
        if not isinstance(of.plain, types.Integer | types.Enumeration):
            offset = Polynomial.of(int(self.solver.newest))  # so that the lanes differ
            return self.unknown(of.plain, partial(random_data, region, True), offset, SEED)
        if not _can_be_stated(value):
            self.refuse(Fault.OVERFLOW)
        least, most = limits(of.plain)
        self.require(value - (least if isinstance(of.plain, types.Integer) else 0), Fault.OVERFLOW)
        self.require(-value + min(most, 2**63 - 1), Fault.OVERFLOW)
        return value

    def requirement(
        self, region: Region, value: Polynomial | None
    ) -> tuple[Argument, tuple[Polynomial, ...], Polynomial | None]:
        argument, solver = region.argument, self.solver
        assert argument
        if argument.image:
            fields = ((0, self.pixels.get(region, "float32"), 4),)
            return argument.model_copy(update={"fields": fields}), region.sides, None
        if argument.kind in ("value", "sampler"):
            return argument, (), value
        ends = [ONE]
        for access in self.trace.accesses:
            if access.region is region:
                end = solver.upper(access.offset, access.path) + access.size
                if not (_can_be_stated(end) and solver.can_hold(-end + _MOST_BYTES, ())):
                    raise Unproved(Fault.TOO_LARGE, access.place)
                ends.append(end)
        stride = argument.stride
        return argument, (solver.floor(solver.highest(ends) + (stride - 1), ONE * stride),), None


def _can_be_stated(value: Polynomial) -> bool:
    return len(factors := value.coefficients) <= MAX_DEGREE and max(map(abs, factors)) < 2**63


def _has(kinds: str, argument: Argument) -> bool:
    """Tell whether it holds numbers of these kinds: `f`, `i` or `u`."""
    return any(of[0] in kinds for _, of, _ in argument.fields)
