"""The cost function of the search: what is wrong with a plan, and what a change to it gains.

Idle code weighs most: a fault must not be cured by skipping the code that has it.
"""

import math
from enum import Enum, auto

from progsmith.contracts.forms import Access, LoweredLoop, Query
from progsmith.contracts.intervals import FIRST_ARGUMENT
from progsmith.contracts.plans import Plan
from progsmith.contracts.search_space import LEAST_ITEMS
from progsmith.contracts.templates import (
    CHECKED_BYTES,
    CHECKED_ITEMS,
    OPEN,
    KernelSummary,
    LaunchTemplate,
)
from progsmith.syntax.nodes import Literal, Node

NEGLIGIBLE = 0.5
_CHECKED_STEPS = 3e7
_RARE = 1 / 32
"""A store is rare if a smaller fraction of the work-items make it."""


class Change(Enum):
    """What differs between two plans. Each kind earns only some of the gains."""

    VALUES = auto()
    GROUP = auto()
    AXES = auto()
    WIDTHS = auto()
    SIZE = auto()


class Costs:
    def __init__(self, summary: KernelSummary) -> None:
        nodes = summary.kernel.nodes
        self._stores: set[Node] = set()
        self._accesses = sum(isinstance(node, Access) for node in nodes)
        self._loops = set(filter(_can_repeat, nodes))
        self._counts_groups = any(query is Query.GROUP_ID for query, _ in summary.ids)

    def note(self, plan: Plan) -> None:
        """Which stores go to global memory is known only once some plan reaches them."""
        self._stores |= plan.bounds.store_fractions.keys()

    def total(self, plan: Plan) -> float:
        return self.static(plan) + simulated(plan)

    def static(self, plan: Plan, change: Change = Change.VALUES) -> float:
        """Return the cost of all that the bounds analysis finds, but for races."""
        bounds = plan.bounds
        slow = math.log2(max(plan.steps / _CHECKED_STEPS, 1))
        large = math.log2(max(plan.launch.bytes / CHECKED_BYTES, 1))
        oversized = 20 + min(plan.excess, 40) if plan.excess else 0
        early = sum(each.first_read < 0 for each in bounds.footprints)
        faults = 10 * (min(plan.hazards, 3) + bool(bounds.zero_divisors)) + early
        faults += 5 * (bounds.leaves_rows and change is not Change.SIZE)
        narrow = 8.0 * bool(plan.template.dropped)
        if plan.template.widths != OPEN:
            narrow += 1 + math.log2(max(CHECKED_ITEMS / plan.launch.work_items, 1))
        return self._idle(plan, change) + faults + oversized + min(5 * slow, 60) + large + narrow

    def static_gain(self, best: Plan, plan: Plan, change: Change) -> float:
        # Where several tests bar the way, to get past the first is a step.
        nearer = change is Change.VALUES and plan.bounds.tests > best.bounds.tests
        return self.static(best, change) - self.static(plan, change) + nearer

    def curable(self, best: Plan, template: LaunchTemplate, change: Change) -> float:
        """Return the most that a simulation could find in favour of the template."""
        if change is Change.GROUP:
            return simulated(best) + self._gaps(best, best)
        if change is not Change.VALUES:
            return simulated(best)
        pairs = enumerate(zip(best.template.scalars, template.scalars, strict=True))
        changed = sum(FIRST_ARGUMENT << index for index, (old, new) in pairs if old != new)
        if not changed:  # The simulation knows nothing of the data.
            return _races(best) if best.bounds.write_conflicts else 0
        nodes = _racing(best) | best.simulation.unwritten
        matters = any(best.bounds.accesses.get(node, 0) & changed for node in nodes)
        return simulated(best) if matters or _misfit(best) else 0

    def simulated_gain(self, best: Plan, plan: Plan, change: Change) -> float:
        """A change is charged with each conflict that it adds, but earns only those it cures.

        To leave out the code that has a conflict cures nothing. Fewer work-items cure an overlap,
        since a stride says how many fit, but not a race.
        """
        mine, theirs, stores = plan.bounds, best.bounds, _racing(best)
        keeps_code = mine.accesses.keys() >= theirs.accesses.keys() and mine.trips >= theirs.trips
        is_fair = keeps_code or change is Change.GROUP
        as_many = all(plan.keeps(store, best) for store in stores)
        enough = all(plan.keeps(s, best) or plan.storers(s) >= LEAST_ITEMS for s in stores)
        if change is Change.AXES:
            is_fair = as_many = enough = not plan.has_race
        terms = (
            (_races, is_fair and as_many),
            (_overlaps, is_fair and enough and change is not Change.SIZE),
            (_misfit, is_fair),
        )
        gains = ((term(best) - term(plan), earns) for term, earns in terms)
        gain = sum(gain if earns else min(gain, 0) for gain, earns in gains)
        if change is Change.GROUP and plan.launch.group_items > best.launch.group_items:
            gain += self._gaps(best, plan) - self._gaps(plan, best)
        return gain

    def _idle(self, plan: Plan, change: Change) -> float:
        fractions = plan.bounds.store_fractions.values()
        idle = 200 * (1 - len(fractions) / len(self._stores)) if fractions else 200
        reached = sum(isinstance(node, Access) for node in plan.bounds.accesses)
        idle += 40 * (1 - reached / self._accesses) if self._accesses else 0
        idle += 80 * self._loops_short_of(1, plan)
        # A smaller range always has fewer idle work-items, which earns it nothing.
        if change is Change.VALUES and fractions:
            idle += 12 * math.log2(0.5 / min(max(*fractions, 2**-13), 0.5))
            idle += 8 * sum(fraction < _RARE for fraction in fractions) / len(fractions)
            idle += 10 * self._loops_short_of(2, plan)
        return idle

    def _loops_short_of(self, trips: int, plan: Plan) -> float:
        short = sum((loop, trips) not in plan.bounds.trips for loop in self._loops)
        return short / len(self._loops) if self._loops else 0

    def _gaps(self, plan: Plan, other: Plan) -> float:
        """Gaps in a buffer call for a larger work-group only if the kernel counts in groups."""
        found = plan.simulation
        known = [gap for region, gap in found.gaps.items() if region in other.simulation.gaps]
        return 2 * found.unfilled + 1.5 * sum(known) * self._counts_groups


def simulated(plan: Plan) -> float:
    return _races(plan) + _overlaps(plan) + _misfit(plan)


def misfits_group(plan: Plan) -> bool:
    """Tell whether the kernel's own arrays or barriers speak against the work-group."""
    found = plan.simulation
    has_race = any(race.is_local for race in found.races)
    return bool(has_race or found.unwritten or found.divergent or plan.bounds.overruns)


def is_too_wide(plan: Plan) -> bool:
    return plan.bounds.leaves_rows or bool(_overlaps(plan))


def _can_repeat(node: Node) -> bool:
    """`do { ... } while (0)` is no loop."""
    match node:
        case LoweredLoop(Literal(0)):
            return False
    return isinstance(node, LoweredLoop)


def _racing(plan: Plan) -> set[Node]:
    return {*plan.bounds.write_conflicts}.union(*(each.nodes for each in plan.simulation.races))


def _races(plan: Plan) -> float:
    regions = sum(not race.overlap for race in plan.simulation.races)
    return 10 * min(max(regions, len(plan.bounds.write_conflicts)), 3)


def _overlaps(plan: Plan) -> float:
    regions = sum(race.overlap for race in plan.simulation.races)
    return 25 + 2 * regions if regions else 0


def _misfit(plan: Plan) -> float:
    """Weigh the signs of a work-group or a value that the kernel was not written for."""
    found = plan.simulation
    return 25 * bool(found.unwritten) + 10 * found.divergent + 100 * found.idle
