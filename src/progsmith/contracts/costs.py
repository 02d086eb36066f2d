"""What is wrong with a plan, as numbers, and what a change to it gains.

Idle code weighs most: a fault must not be cured by skipping the code that has it.
"""

import math
from enum import Enum, auto

from progsmith.contracts.choices import LEAST_ITEMS
from progsmith.contracts.plans import Plan
from progsmith.contracts.recipes import (
    CHECKED_BYTES,
    CHECKED_ITEMS,
    OPEN,
    Outline,
    Recipe,
)
from progsmith.contracts.spans import FIRST_ARGUMENT
from progsmith.contracts.tree import Node

NEGLIGIBLE = 0.5
_CHECKED_STEPS = 3e7
_RARE = 1 / 32
"""Of the work-items, for a store."""


class Change(Enum):
    """What differs between two plans. Each kind earns only some of the gains."""

    VALUES = auto()
    GROUP = auto()
    AXES = auto()
    WIDTHS = auto()
    SIZE = auto()


class Costs:
    def __init__(self, outline: Outline) -> None:
        nodes = outline.kernel.nodes
        self._stores: set[Node] = set()
        self._accesses = sum(node.op in ("load", "store", "atomic") for node in nodes)
        # `do { ... } while (0)` is no loop.
        self._loops = {node for node in nodes if node.op == "loop" and node.args[0].value != 0}
        self._counts_groups = any(name == "get_group_id" for name, _ in outline.ids)

    def note(self, plan: Plan) -> None:
        """Which stores go to global memory is known only once some plan reaches them."""
        self._stores |= plan.trace.shares.keys()

    def total(self, plan: Plan) -> float:
        return self.traced(plan) + simulated(plan)

    def traced(self, plan: Plan, change: Change = Change.VALUES) -> float:
        """All that the intervals tell, but for races."""
        trace = plan.trace
        slow = math.log2(max(plan.steps / _CHECKED_STEPS, 1))
        large = math.log2(max(plan.launch.bytes / CHECKED_BYTES, 1))
        oversized = 20 + min(plan.excess, 40) if plan.excess else 0
        early = sum(reach.first_read < 0 for reach in trace.reaches)
        faults = 10 * (min(plan.hazards, 3) + bool(trace.zero_divisors)) + early
        faults += 5 * (trace.leaves_rows and change is not Change.SIZE)
        narrow = 8.0 * bool(plan.recipe.dropped)
        if plan.recipe.widths != OPEN:
            narrow += 1 + math.log2(max(CHECKED_ITEMS / plan.launch.work_items, 1))
        return self._idle(plan, change) + faults + oversized + min(5 * slow, 60) + large + narrow

    def traced_gain(self, best: Plan, plan: Plan, change: Change) -> float:
        # Where several tests bar the way, to get past the first is a step.
        nearer = change is Change.VALUES and plan.trace.tests > best.trace.tests
        return self.traced(best, change) - self.traced(plan, change) + nearer

    def curable(self, best: Plan, recipe: Recipe, change: Change) -> float:
        """The most that a simulation could find in favour of the recipe."""
        if change is Change.GROUP:
            return simulated(best) + self._gaps(best, best)
        if change is not Change.VALUES:
            return simulated(best)
        pairs = enumerate(zip(best.recipe.scalars, recipe.scalars, strict=True))
        changed = sum(FIRST_ARGUMENT << index for index, (old, new) in pairs if old != new)
        if not changed:  # The simulation knows nothing of the data.
            return _races(best) if best.trace.clashes else 0
        nodes = _colliding(best) | best.conflicts.unwritten
        matters = any(best.trace.accesses.get(node, 0) & changed for node in nodes)
        return simulated(best) if matters or _misfit(best) else 0

    def simulated_gain(self, best: Plan, plan: Plan, change: Change) -> float:
        """A change is charged with each conflict that it adds, but earns only those it cures.

        To leave out the code that has a conflict cures nothing. Fewer work-items cure an overlap,
        since a stride says how many fit, but not a race.
        """
        mine, theirs, stores = plan.trace, best.trace, _colliding(best)
        keeps_code = mine.accesses.keys() >= theirs.accesses.keys() and mine.trips >= theirs.trips
        honest = keeps_code or change is Change.GROUP
        as_many = all(plan.keeps(store, best) for store in stores)
        enough = all(plan.keeps(s, best) or plan.storers(s) >= LEAST_ITEMS for s in stores)
        if change is Change.AXES:
            honest = as_many = enough = not plan.collides
        terms = (
            (_races, honest and as_many),
            (_overlaps, honest and enough and change is not Change.SIZE),
            (_misfit, honest),
        )
        gains = ((term(best) - term(plan), earns) for term, earns in terms)
        gain = sum(gain if earns else min(gain, 0) for gain, earns in gains)
        if change is Change.GROUP and plan.group_items > best.group_items:
            gain += self._gaps(best, plan) - self._gaps(plan, best)
        return gain

    def _idle(self, plan: Plan, change: Change) -> float:
        shares = plan.trace.shares.values()
        idle = 200 * (1 - len(shares) / len(self._stores)) if shares else 200
        reached = sum(node.op != "call" for node in plan.trace.accesses)
        idle += 40 * (1 - reached / self._accesses) if self._accesses else 0
        idle += 80 * self._loops_short_of(1, plan)
        # A smaller range always has fewer idle work-items, which earns it nothing.
        if change is Change.VALUES and shares:
            idle += 12 * math.log2(0.5 / min(max(*shares, 2**-13), 0.5))
            idle += 8 * sum(share < _RARE for share in shares) / len(shares)
            idle += 10 * self._loops_short_of(2, plan)
        return idle

    def _loops_short_of(self, trips: int, plan: Plan) -> float:
        short = sum((loop, trips) not in plan.trace.trips for loop in self._loops)
        return short / len(self._loops) if self._loops else 0

    def _gaps(self, plan: Plan, other: Plan) -> float:
        """Gaps in a buffer call for a larger work-group only if the kernel counts in groups."""
        found = plan.conflicts
        known = [gap for region, gap in found.gaps.items() if region in other.conflicts.gaps]
        return 2 * found.unfilled + 1.5 * sum(known) * self._counts_groups


def simulated(plan: Plan) -> float:
    return _races(plan) + _overlaps(plan) + _misfit(plan)


def doubts_group(plan: Plan) -> bool:
    """Whether the kernel's own arrays or barriers speak against the work-group."""
    found = plan.conflicts
    collides = any(collision.is_local for collision in found.collisions)
    return bool(collides or found.unwritten or found.divergent or plan.trace.overruns)


def is_too_wide(plan: Plan) -> bool:
    return plan.trace.leaves_rows or bool(_overlaps(plan))


def _colliding(plan: Plan) -> set[Node]:
    return {*plan.trace.clashes}.union(*(each.nodes for each in plan.conflicts.collisions))


def _races(plan: Plan) -> float:
    regions = sum(not collision.overlap for collision in plan.conflicts.collisions)
    return 10 * min(max(regions, len(plan.trace.clashes)), 3)


def _overlaps(plan: Plan) -> float:
    regions = sum(collision.overlap for collision in plan.conflicts.collisions)
    return 25 + 2 * regions if regions else 0


def _misfit(plan: Plan) -> float:
    """The signs of a work-group or a value that the kernel was not written for."""
    found = plan.conflicts
    return 25 * bool(found.unwritten) + 10 * found.divergent + 100 * found.idle
