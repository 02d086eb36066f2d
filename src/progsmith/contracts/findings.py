"""Says what is wrong with a kernel if none of its likeliest launches works."""

from enum import IntEnum, auto
from itertools import islice
from typing import NamedTuple

from progsmith.contracts.forms import Kernel
from progsmith.contracts.intervals import ArgumentRegion
from progsmith.contracts.planning import Limits, Plan, Planner

_LAUNCHES = 3
_EFFORT = 1 / 16  # The sampler waits for it.
_MOST_STEPS = 1e7
_LEAST_FRACTION = 1 / 256  # of the work-items, that reach a store


class Defect(IntEnum):
    """Of several defects at one offset, the first in this list is reported."""

    NEGATIVE_INDEX = auto()
    DIVISION_BY_ZERO = auto()
    BUFFER_TOO_LARGE = auto()
    ARRAY_OVERRUN = auto()
    ENDLESS_LOOP = auto()
    DATA_RACE = auto()
    TOO_SLOW = auto()
    INPUT_INSENSITIVE = auto()


class Finding(NamedTuple):
    offset: int
    """It lies within the statement that is at fault."""
    defect: Defect
    argument: str = ""
    """The name of the buffer in which work-items race."""


def find_defect(kernel: Kernel) -> Finding | None:
    """Return the first defect of the likeliest launch, unless one of the next few has none."""
    first = None
    for plan in islice(Planner(kernel, Limits(), seed=0, effort=_EFFORT).plans(), _LAUNCHES):
        if not (found := findings(plan)):
            return None
        first = first or min(found)
    return first


def findings(plan: Plan) -> list[Finding]:
    """Return the defects of the kernel under one launch. The costlier checks stop at the first."""
    if not (bounds := plan.bounds).complete:
        return []
    offsets = {
        Defect.ENDLESS_LOOP: bounds.endless,
        Defect.ARRAY_OVERRUN: list(bounds.overruns),
        Defect.DIVISION_BY_ZERO: bounds.zero_divisors,
        Defect.NEGATIVE_INDEX: bounds.early_stores,
    }
    if plan.excess:
        offsets[Defect.BUFFER_TOO_LARGE] = [max(bounds.footprints, key=lambda f: f.end).offset]
    found = [Finding(offset, defect) for defect, each in offsets.items() for offset in each]
    conflicts = bounds.write_conflicts.values()
    found += [Finding(each.offset, Defect.DATA_RACE, each.argument) for each in conflicts]
    found = found or [
        Finding(race.offset, Defect.DATA_RACE, plan.launch.arguments[race.region.position].name)
        for race in plan.simulation.races
        if isinstance(race.region, ArgumentRegion) and not race.is_local
    ]
    if not found and plan.steps > _MOST_STEPS:
        return [Finding(bounds.last_store, Defect.TOO_SLOW)]
    if found or (plan.stores_input and max(bounds.store_fractions.values()) >= _LEAST_FRACTION):
        return found
    return [Finding(bounds.last_store, Defect.INPUT_INSENSITIVE)]
