"""Carries a launch over to work-groups of another size, with the same range and values."""

import math
from dataclasses import replace

from progsmith.contracts.bounds import BoundsAnalysis
from progsmith.contracts.costs import simulated
from progsmith.contracts.launch import Launch
from progsmith.contracts.plans import Plan
from progsmith.contracts.templates import KernelSummary, Limits, sized


class Unsuitable(Exception):
    """The kernel cannot run in such work-groups. The message says why."""


def regrouped(plan: Plan, items: int, limits: Limits) -> Launch:
    """A kernel that knows of its work-group is analysed again, and its buffers may grow."""
    kernel, old = plan.kernel, plan.launch
    if items == old.group_items:
        return old
    if kernel.required_local_size:
        raise Unsuitable(f"it requires work-groups of {old.group_items}")
    launch = old.model_copy(update={"local_size": _sides(old, items)})
    if not limits.allow(launch.local_size):
        raise Unsuitable(f"a device allows no work-groups of {items}")
    if not KernelSummary(kernel).sees_groups:
        return launch
    bounds, arguments = BoundsAnalysis(kernel, launch), []
    for argument, footprint in zip(launch.arguments, bounds.footprints, strict=True):
        needed, excess = sized(argument, footprint, launch, 1, limits)
        if excess and not footprint.is_unbounded:
            raise Unsuitable(f"in groups of {items}, {argument.name} would not fit")
        arguments.append(max(argument, needed, key=lambda each: each.bytes))
    launch = launch.model_copy(update={"arguments": tuple(arguments)})
    new = replace(plan, launch=launch, bounds=bounds)
    if new.hazards > plan.hazards:
        raise Unsuitable(f"in groups of {items}, it would leave its arrays")
    if simulated(new) > simulated(plan):
        raise Unsuitable(f"in groups of {items}, it would race or read what is not written")
    return launch


def _sides(launch: Launch, items: int) -> tuple[int, ...]:
    """Spread the work-items as evenly as the range allows, over the axes that had several."""
    sides = [1] * len(launch.local_size)
    axes = [axis for axis, side in enumerate(launch.local_size) if side > 1] or [0]
    while (left := items // math.prod(sides)) > 1:
        factor = next(factor for factor in range(2, left + 1) if left % factor == 0)
        free = [axis for axis in axes if launch.global_size[axis] % (sides[axis] * factor) == 0]
        if not free:
            shape = " x ".join(map(str, launch.global_size))
            raise Unsuitable(f"its range of {shape} cannot be cut into groups of {items}")
        sides[min(free, key=sides.__getitem__)] *= factor
    return tuple(sides)
