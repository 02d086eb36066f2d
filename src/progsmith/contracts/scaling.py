"""Carries a checked plan to other sizes. What cannot grow with the range stays as it was."""

from collections.abc import Callable
from dataclasses import replace

from progsmith.contracts.choices import with_scalars
from progsmith.contracts.launch import Launch
from progsmith.contracts.plans import Plan
from progsmith.contracts.recipes import OPEN, Outline, Recipe

_TIMED_STEPS = 1e9


class Scaling:
    def __init__(
        self, outline: Outline, make: Callable[[Recipe, int], Plan], checked: Plan, budget: int
    ) -> None:
        self._outline, self._make, self._checked, self._budget = outline, make, checked, budget

    def to(self, items: int) -> tuple[Launch, str]:
        """A launch of up to so many work-items, and why it has far fewer, if so."""
        size, reason = items, ""
        while fault := self._fault(plan := self._mended(size)):
            reason, size = reason or fault, size // 4
            is_hopeless = not plan.trace.complete and self._budget < 0
            if size < self._checked.launch.work_items or is_hopeless:
                plan = self._checked
                break
        if 2 * plan.launch.work_items > items:
            return plan.launch, ""
        if self._checked.recipe.widths != OPEN:
            return plan.launch, "its strides allow no wider range"
        return plan.launch, reason or "it cannot tell more work-items apart"

    def _plan(self, recipe: Recipe, items: int) -> Plan:
        plan = self._make(recipe, items)
        self._budget -= 2 * plan.trace.effort  # Most are simulated too.
        return plan

    def _mended(self, items: int) -> Plan:
        """Hold back the axes that a fixed stride limits, and one scalar after another."""
        checked = self._checked
        plan = self._narrowed(self._plan(replace(checked.recipe, shrink=1), items), items)
        for index in self._outline.scalars:
            if self._budget < 0 or not self._fault(plan):
                break
            if isinstance(plan.recipe.scalars[index], tuple):
                value = checked.launch.arguments[index].integers[0]
                held = self._plan(with_scalars({index: value}, plan.recipe), items)
                if not self._idles(held) and (not self._collides(held) or self._collides(plan)):
                    plan = held
        return self._narrowed(plan, items)

    def _narrowed(self, plan: Plan, items: int) -> Plan:
        """One axis grows, and the others are the widest multiple of their checked widths."""
        axes = [axis for axis in self._outline.axes if axis not in plan.recipe.dropped]
        checked = self._checked.launch.global_size
        if len(axes) < 2 or not self._collides(plan):
            return plan
        for growing in reversed(axes):
            held = [axis for axis in axes if axis != growing]
            found, factor = None, 1
            while self._budget > 0 and factor * checked[held[0]] < max(plan.launch.global_size):
                widths = tuple(
                    old or (factor * checked[axis] if axis in held else None)
                    for axis, old in enumerate(plan.recipe.widths)
                )
                if self._collides(wider := self._plan(replace(plan.recipe, widths=widths), items)):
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
        return "its rows would overlap" if self._collides(plan) else ""

    def _idles(self, plan: Plan) -> bool:
        """Whether it loses a store or a loop, or a scalar that is held back bounds the ids."""
        mine, theirs = plan.trace, self._checked.trace
        if not mine.shares.keys() >= theirs.shares.keys():
            return True
        if plan.recipe.scalars == self._checked.recipe.scalars:
            return False
        most = max(theirs.shares.values(), default=0)
        common = [(store, share) for store, share in theirs.shares.items() if 2 * share >= most]
        is_bounded = any(mine.shares[store] < 0.75 * share for store, share in common)
        return is_bounded or not mine.trips >= theirs.trips

    def _collides(self, plan: Plan) -> bool:
        """Other than the checked plan does."""
        mine, theirs = plan.trace, self._checked.trace
        if mine.leaves_rows > theirs.leaves_rows or mine.clashes.keys() - theirs.clashes.keys():
            return True
        known = {collision.region for collision in self._checked.conflicts.collisions}
        return any(collision.region not in known for collision in plan.conflicts.collisions)
