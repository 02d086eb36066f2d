"""Estimates whether a proved kernel does real work under its least launch, and fits a device.

It evaluates the proof's trace for each work-item, on two random inputs and one random trip of each
loop. A mistake here costs a dull benchmark, and never an undefined one.
"""

import math
from collections.abc import Iterator
from itertools import groupby

import numpy as np

from progsmith.contracts.prover.effects import Program
from progsmith.contracts.prover.evaluation import FLOAT_RANGES, Array, Points, random_data
from progsmith.contracts.prover.memory import scalars
from progsmith.contracts.prover.polynomials import SEED, Atom, N, Polynomial
from progsmith.contracts.prover.proof import Proof
from progsmith.contracts.prover.trace import Fault, Region, Space, Unproved
from progsmith.syntax import nodes
from progsmith.syntax.graphs import reachable
from progsmith.syntax.nodes import Statement
from progsmith.syntax.types import Qualifier

LEAST_REACHED, MOST_TRIPS = 0.7, 64
_MOST_STEPS, _MOST_GROWN_STEPS = 4096, 1e9  # of one work-item, and of a whole grown launch
_MOST_BYTES = {"global": 1 << 26, "constant": 1 << 16, "local": 1 << 15, "private": 1 << 12}
_LEAST_STORING, _LEAST_FINITE, _LEAST_POINTS = 1 / 16, 0.9, 512
_BRANCHES = (nodes.If, nodes.For, nodes.While, nodes.DoWhile, nodes.Switch)


def check_cost(program: Program, proof: Proof) -> None:
    trace, n = proof.trace, proof.solver.needed_n
    if long := [loop for loop in trace.loops if loop.trips.at(1) > MOST_TRIPS]:
        raise Unproved(Fault.TOO_SLOW, min(loop.place for loop in long))
    steps, items = proof.steps, proof.family.geometry.work_items(n)
    if steps.at(1) > _MOST_STEPS or steps.at(n) * items > _MOST_GROWN_STEPS:
        raise Unproved(Fault.TOO_SLOW, max((loop.place for loop in trace.loops), default=0))
    left = _MOST_BYTES.copy()
    for variable in program.variables:
        spaces = variable.type.qualifiers & (Qualifier.LOCAL | Qualifier.CONSTANT)
        left[(spaces.name or "private").lower()] -= variable.type.size
    for argument, shape, _ in proof.arguments:
        if argument.kind in left:
            left[argument.kind] -= shape[0].at(n) * argument.stride
    if min(left.values()) < 0:
        ends = {a.place: proof.solver.upper(a.offset, a.path).at(n) for a in trace.accesses}
        raise Unproved(Fault.TOO_LARGE, max(ends, key=ends.__getitem__, default=0))


@np.errstate(all="ignore")
def working_floats(program: Program, proof: Proof) -> tuple[float, float]:
    """Give the first range of floats on which the kernel does real work, or raise Unproved."""
    free, faults = _free_atoms(proof), []
    for number, floats in enumerate(FLOAT_RANGES):
        points = Points(free | {SEED: np.array([[2 * number], [2 * number + 1]])})
        try:
            _check_reached(program, proof, points)
            _check_stores(proof, points)
            return floats
        except Unproved as fault:
            faults.append(fault)
    raise max(faults, key=lambda fault: fault.offset)


def _free_atoms(proof: Proof) -> dict[Atom, Array]:
    ids, random = proof.work_item.ids, np.random.default_rng(0)
    counts = [atom.highs[0].at(1) + 1 for atom in ids]
    size = max(math.prod(counts), _LEAST_POINTS)
    free = dict(
        zip(ids, np.unravel_index(np.arange(size) % math.prod(counts), counts), strict=True)
    )
    for loop in proof.trace.loops:
        # The first trip is the likeliest to be made.
        free[loop.counter] = random.integers(loop.trips.at(1), size=size) * (
            random.random(size) < 0.8
        )
    return free | {N: np.ones(size, np.int64)}


def statements_of(program: Program) -> list[Statement]:
    """List those that are executed, in the order of the text."""
    bodies = (function.body for function in program.functions.values())
    return sorted((each for body in bodies for each in _within(body)), key=lambda s: s.span.start)


def _within(node: Statement | None) -> Iterator[Statement]:
    match node:
        case nodes.Compound(parts):
            pass
        case nodes.Case(body=body) | nodes.Hinted(body=body) | nodes.Label(body=body):
            parts = (body,)
        case None:
            parts = ()
        case _:
            yield node
            parts = tuple(
                getattr(node, name) for name in ("then", "otherwise", "body") if hasattr(node, name)
            )
    for part in parts:
        yield from _within(part)


def _check_reached(program: Program, proof: Proof, points: Points) -> None:
    reached = {visit.statement for visit in proof.trace.visits if points.reach(visit.path).any()}
    statements = statements_of(program)
    if len(reached.intersection(statements)) >= LEAST_REACHED * len(statements):
        return
    runs = (
        list(run) for is_reached, run in groupby(statements, reached.__contains__) if not is_reached
    )
    start = max(runs, key=len)[0].span.start
    tests = (each.span.start for each in reached if isinstance(each, _BRANCHES))
    raise Unproved(Fault.NOT_REACHED, max((at for at in tests if at < start), default=start))


def _is_selected(proof: Proof, value: Polynomial | Atom) -> bool:
    """Tell whether the input picks a loop's counter, as for a minimum. One trip cannot show it."""

    def atoms(each: Polynomial | Atom) -> list[Atom]:
        return each.atoms if isinstance(each, Polynomial) else [each]

    if not (isinstance(value, Polynomial) and proof.trace.loops):
        return False
    sources = reachable(atoms(value), lambda atom: [a for x in atom.arguments for a in atoms(x)])
    return SEED in sources and any(loop.counter in sources for loop in proof.trace.loops)


def _check_stores(proof: Proof, points: Points) -> None:
    # The likely values do not show what atomics leave in local memory, so they count as results.
    writes = (each for each in proof.trace.accesses if each.writes)
    stores = [each for each in writes if each.atomic or each.region.space is Space.GLOBAL]
    nobody = np.zeros((2, len(points[N])), bool)
    storing, is_sensitive, unfinite = nobody, False, None
    overwritten: dict[tuple[Region, Polynomial], Array] = {}
    for store in reversed(stores):
        later = overwritten.get(key := (store.region, store.offset), nobody)
        if not store.atomic:
            overwritten[key] = later | points.reach(store.path)
        offsets, lasts = points[store.offset], points.reach(store.path) & ~later
        for lane in scalars(store.stored):
            assert isinstance(lane, Polynomial | Atom)
            before = random_data(store.region, isinstance(lane, Atom), offsets, points[SEED])
            values = offsets + points[lane] if store.atomic else points[lane]
            changes = lasts if store.atomic else lasts & (values != before.astype(values.dtype))
            storing = storing | changes
            if (np.isfinite(values) & changes).sum() < _LEAST_FINITE * changes.sum():
                unfinite = store
            first, second = np.where(lasts, values, -1)
            is_sensitive |= bool((changes.any(axis=0) & (first != second)).any())
            is_sensitive = is_sensitive or (bool(changes.any()) and _is_selected(proof, lane))
    last = max((each.place for each in stores or proof.trace.accesses), default=0)
    if not storing.any() or (storing.mean() < _LEAST_STORING and not proof.trace.barriers):
        raise Unproved(Fault.IDLE, last)
    if unfinite:
        raise Unproved(Fault.NOT_FINITE, unfinite.place)
    if not is_sensitive:
        raise Unproved(Fault.INSENSITIVE, last)
