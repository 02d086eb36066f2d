"""Searches for launches under which a kernel does its work soon, in bounds and without races."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain

from progsmith.contracts import costs
from progsmith.contracts.choices import LARGE, OF_GROUP, Choices, Edit, with_scalars
from progsmith.contracts.costs import NEGLIGIBLE, Change, Costs
from progsmith.contracts.launch import Launch
from progsmith.contracts.plans import Plan, make_plan
from progsmith.contracts.recipes import CHECKED_ITEMS, Limits, Outline, Recipe
from progsmith.contracts.scaling import Scaling
from progsmith.contracts.spans import FIRST_ARGUMENT
from progsmith.contracts.tracing import Trace
from progsmith.contracts.tree import Kernel

__all__ = ["Limits", "Plan", "Planner"]

# A search may take so many operations, or so many passes over a long kernel, up to the last.
_EFFORT, _PASSES, _MOST_EFFORT = 200_000, 60, 1_000_000
_OVERHEAD = 100
_MOST_ROUNDS, _SLACK = 4, 8
_LARGEST_GROUP = 4096


class Planner:
    """Its plans depend on nothing but its arguments. `patience` scales the search's effort."""

    def __init__(self, kernel: Kernel, limits: Limits, seed: int, patience: float = 1) -> None:
        self._kernel, self._limits, self._seed = kernel, limits, seed
        self._outline = Outline(kernel)
        self._choices, self._costs = Choices(self._outline, limits), Costs(self._outline)
        self._make = partial(make_plan, self._outline, limits=limits, seed=seed)
        self._plans: dict[Recipe, Plan] = {}
        self._simulated: set[Recipe] = set()
        self._steering = self._effort = 0
        self._seeks_conflicts = True
        self._budget = int(patience * min(max(_EFFORT, _PASSES * len(kernel.nodes)), _MOST_EFFORT))

    def plans(self) -> Iterator[Plan]:
        """Different launches for the check, the likeliest first. There is at least one."""
        seen, oversized = set(), []
        first = self._improved(self._plan(self._choices.first()))
        self._seeks_conflicts = False  # Other data cures none that the first search could not.
        others = map(self._plan, self._choices.others(first.recipe))
        for plan in chain([first], (self._climbed(other, self._budget // 2) for other in others)):
            plan = self._with_input(plan)
            if plan.launch not in seen:
                seen.add(plan.launch)
                if plan.excess:
                    oversized.append(plan)
                else:
                    yield plan
            if self._is_spent:
                break
        if len(oversized) == len(seen):
            yield min(oversized, key=self._costs.traced)

    def scaled(self, checked: Plan, items: int) -> tuple[Launch, str]:
        """The same recipe with up to `items` work-items, and why it has far fewer, if so."""
        return Scaling(self._outline, self._make, checked, self._budget).to(items)

    def roomier(self, plan: Plan) -> Plan:
        return self._plan(replace(plan.recipe, slack=_SLACK))

    def adopted(self, launch: Launch) -> Plan:
        return Plan(self._kernel, Recipe(), launch, Trace(self._kernel, launch), 0)

    def wanted_group(self, plan: Plan) -> tuple[int, ...]:
        """A work-group beyond the limits that would cure the plan's conflicts, if there is one."""
        sides = (_LARGEST_GROUP,) * 3
        if self._limits.allow(sides[:1]) or not costs.doubts_group(plan):
            return ()
        limits = replace(self._limits, group_items=_LARGEST_GROUP, group_sides=sides)
        free = next(Planner(self._kernel, limits, self._seed).plans())
        group = free.launch.local_size
        return () if costs.simulated(free) or self._limits.allow(group) else group

    @property
    def _is_spent(self) -> bool:
        """The last resorts and the later attempts get twice what the first search does."""
        return self._effort > 3 * self._budget

    def _improved(self, start: Plan) -> Plan:
        """A narrower range, and then one with fewer axes, are the last resorts."""
        best = self._narrowed(self._climbed(start, self._budget), start)
        for axes in self._choices.droppable(best):
            if self._is_spent:
                break
            best = self._better(best, replace(best.recipe, dropped=axes), Change.AXES)
        return best

    def _climbed(self, best: Plan, limit: int) -> Plan:
        """Change one choice at a time, for as long as that helps."""

        def attempt(
            change: Change, edits: Iterable[Edit], wanted: Callable[[Plan], object] = bool
        ) -> None:
            nonlocal best
            for edit in edits:
                if self._effort > limit * (2 if best.excess else 1) or not wanted(best):
                    break
                best = self._better(best, edit(best.recipe), change)

        choices = self._choices
        for turn in range(_MOST_ROUNDS):
            before = best
            # No work-group can be judged before the values let it reach a store.
            waits = not (turn or best.trace.shares)
            if self._seeks_conflicts and not waits:
                attempt(Change.GROUP, choices.groups(), costs.doubts_group)
                attempt(
                    Change.VALUES, choices.scalars(OF_GROUP, self._steering), costs.doubts_group
                )
            attempt(Change.VALUES, choices.scalars(LARGE, self._steering))
            if not waits:
                attempt(Change.GROUP, choices.groups())
            attempt(Change.VALUES, choices.integers())
            attempt(Change.VALUES, choices.scalars(choices.small, self._steering))
            attempt(Change.SIZE, choices.shrinks())
            if best is before and not waits:
                break
        return best

    def _better(self, best: Plan, recipe: Recipe, change: Change) -> Plan:
        """Each step is dearer than the last, and is taken only if a gain is still possible."""
        curable = 0.0
        if self._seeks_conflicts:
            curable = self._costs.curable(self._simulate(best), recipe, change)
        if recipe == best.recipe or self._costs.traced(best, change) + curable <= NEGLIGIBLE:
            return best
        if change is Change.GROUP and not self._choices.has_fit_group(recipe):
            return best
        plan = self._plan(recipe)
        gain = self._costs.traced_gain(best, plan, change)
        if plan.launch == best.launch or gain + curable <= NEGLIGIBLE:
            return best
        gain += self._costs.simulated_gain(self._simulate(best), self._simulate(plan), change)
        return plan if gain > NEGLIGIBLE else best

    def _narrowed(self, wide: Plan, start: Plan) -> Plan:
        """The widest range in which no rows overlap: `a[y * 12 + x]` allows 12 columns."""
        if not costs.is_too_wide(self._simulate(wide)):
            return wide
        found = []
        for base in dict.fromkeys((wide.recipe, start.recipe)):
            for rising in self._choices.widths(max(wide.launch.global_size)):
                for recipe in (replace(base, widths=widths) for widths in rising):
                    if self._is_spent:
                        break
                    if costs.is_too_wide(plan := self._simulate(self._plan(recipe))):
                        break
                    if self._better(wide, recipe, Change.WIDTHS) is plan:
                        found.append(plan)
        return min(reversed(found), key=self._costs.total, default=wide)

    def _with_input(self, plan: Plan) -> Plan:
        """A scalar that is only stored, as by a `memset`, is the kernel's input."""
        stored = plan.trace.stored & ~plan.trace.steering
        data = [n for n in self._outline.scalars if stored & FIRST_ARGUMENT << n]
        if plan.stores_input or not data:
            return plan
        varied = self._plan(with_scalars(dict.fromkeys(data, "data"), plan.recipe))
        return plan if varied.trace.zero_divisors else varied

    def _plan(self, recipe: Recipe) -> Plan:
        if recipe not in self._plans:
            plan = self._plans[recipe] = self._make(recipe, CHECKED_ITEMS)
            self._effort += plan.trace.effort + _OVERHEAD
            self._steering |= plan.trace.steering
            self._costs.note(plan)
        return self._plans[recipe]

    def _simulate(self, plan: Plan) -> Plan:
        if plan.recipe not in self._simulated:
            self._simulated.add(plan.recipe)
            self._effort += plan.conflicts.effort + _OVERHEAD
        return plan
