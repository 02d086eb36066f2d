"""Carries a checked plan to other sizes. What cannot grow with the range stays as it was."""

from collections.abc import Callable
from dataclasses import replace

from progsmith.contracts.launch import Launch
from progsmith.contracts.plans import Plan
from progsmith.contracts.search_space import with_scalars
from progsmith.contracts.templates import OPEN, KernelSummary, LaunchTemplate

_TIMED_STEPS = 1e9
_PROBED_ITEMS, _HELD = 1 << 16, 16


class Scaling:
    def __init__(
        self,
        summary: KernelSummary,
        make: Callable[[LaunchTemplate, int], Plan],
        checked: Plan,
        budget: int,
    ) -> None:
        self._summary, self._make, self._checked, self._budget = summary, make, checked, budget

    def to(self, items: int) -> tuple[Launch, str]:
        """Return a launch of up to so many work-items, and why it has far fewer, if it has."""
        size, reason = items, ""
        while fault := self._fault(plan := self._repaired(size)):
            reason, size = reason or fault, size // 4
            is_hopeless = not plan.bounds.complete and self._budget < 0
            if size < self._checked.launch.work_items or is_hopeless:
                plan = self._checked
                break
        if 2 * plan.launch.work_items > items:
            return plan.launch, ""
        if self._checked.template.widths != OPEN:
            return plan.launch, "its strides allow no wider range"
        return plan.launch, reason or "it cannot tell more work-items apart"

    def steady_template(self) -> LaunchTemplate:
        """Hold back each scalar that needlessly makes a work-item's share of the job grow.

        A host that adds rows to a matrix leaves their length alone.
        """
        checked = self._checked
        plan = self._plan(replace(checked.template, shrink=1), _PROBED_ITEMS)
        for index in self._summary.scalars * 2:  # One stride may hide what another adds.
            if not isinstance(plan.template.scalars[index], tuple):
                continue
            for value in sorted({_HELD, checked.launch.arguments[index].integers[0]}):
                if self._budget < 0 or not _outgrows(plan, checked, 2):
                    break
                held = self._plan(with_scalars({index: value}, plan.template), _PROBED_ITEMS)
                is_sound = held.hazards <= checked.hazards and not self._idles(held)
                if is_sound and _outgrows(plan, held, 1.1) and not self._adds_race(held):
                    plan = held
                    break
        return replace(plan.template, shrink=checked.template.shrink)

    def _plan(self, template: LaunchTemplate, items: int) -> Plan:
        plan = self._make(template, items)
        self._budget -= 2 * plan.bounds.effort  # Most are simulated too.
        return plan

    def _repaired(self, items: int) -> Plan:
        """Hold back the axes that a fixed stride limits, and one scalar after another."""
        checked = self._checked
        plan = self._narrowed(self._plan(replace(checked.template, shrink=1), items), items)
        for index in self._summary.scalars:
            if self._budget < 0 or not self._fault(plan):
                break
            if isinstance(plan.template.scalars[index], tuple):
                value = checked.launch.arguments[index].integers[0]
                held = self._plan(with_scalars({index: value}, plan.template), items)
                if not self._idles(held) and (not self._adds_race(held) or self._adds_race(plan)):
                    plan = held
        return self._narrowed(plan, items)

    def _narrowed(self, plan: Plan, items: int) -> Plan:
        """One axis grows, and the others are the widest multiple of their checked widths."""
        axes = [axis for axis in self._summary.axes if axis not in plan.template.dropped]
        checked = self._checked.launch.global_size
        if len(axes) < 2 or not self._adds_race(plan):
            return plan
        for growing in reversed(axes):
            held = [axis for axis in axes if axis != growing]
            found, factor = None, 1
            while self._budget > 0 and factor * checked[held[0]] < max(plan.launch.global_size):
                widths = tuple(
                    old or (factor * checked[axis] if axis in held else None)
                    for axis, old in enumerate(plan.template.widths)
                )
                if self._adds_race(
                    wider := self._plan(replace(plan.template, widths=widths), items)
                ):
                    break
                found, factor = wider, 2 * factor
            if found:
                return found
        return plan

    def _fault(self, plan: Plan) -> str:
        if plan.excess:
            return "its buffers would not fit"
        if plan.hazards > self._checked.hazards:
            return "it would leave its arrays"
        if self._idles(plan):
            return "it would skip its work"
        if plan.steps > _TIMED_STEPS:
            return "it would run for too long"
        return "its rows would overlap" if self._adds_race(plan) else ""

    def _idles(self, plan: Plan) -> bool:
        """Tell whether it loses a store or a loop, or a scalar that is held back bounds the ids."""
        mine, theirs = plan.bounds, self._checked.bounds
        if not mine.store_fractions.keys() >= theirs.store_fractions.keys():
            return True
        if plan.template.scalars == self._checked.template.scalars:
            return False
        most = max(theirs.store_fractions.values(), default=0)
        common = [
            (store, share) for store, share in theirs.store_fractions.items() if 2 * share >= most
        ]
        is_bounded = any(mine.store_fractions[store] < 0.75 * share for store, share in common)
        return is_bounded or not mine.trips >= theirs.trips

    def _adds_race(self, plan: Plan) -> bool:
        """Tell whether it has a race or an overlap that the checked plan has not."""
        mine, theirs = plan.bounds, self._checked.bounds
        if (
            mine.leaves_rows > theirs.leaves_rows
            or mine.write_conflicts.keys() - theirs.write_conflicts.keys()
        ):
            return True
        known = {race.region for race in self._checked.simulation.races}
        return any(race.region not in known for race in plan.simulation.races)


def _outgrows(plan: Plan, other: Plan, factor: float) -> bool:
    """Tell whether a work-item's steps, or its share of some buffer, are so many times greater."""
    scale = factor * plan.launch.work_items / other.launch.work_items
    pairs = zip(plan.bounds.footprints, other.bounds.footprints, strict=True)
    is_larger = any(mine.end > scale * max(theirs.end, 1) for mine, theirs in pairs)
    return is_larger or plan.bounds.steps > factor * other.bounds.steps
