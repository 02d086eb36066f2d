"""Searches for launches under which a kernel does its work soon, in bounds and without races."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from itertools import chain

from progsmith.contracts import costs
from progsmith.contracts.bounds import BoundsAnalysis
from progsmith.contracts.costs import NEGLIGIBLE, Change, Costs
from progsmith.contracts.forms import Kernel
from progsmith.contracts.intervals import FIRST_ARGUMENT
from progsmith.contracts.launch import Launch
from progsmith.contracts.plans import Plan, make_plan
from progsmith.contracts.scaling import Scaling
from progsmith.contracts.search_space import LARGE, OF_GROUP, Edit, SearchSpace, with_scalars
from progsmith.contracts.templates import CHECKED_ITEMS, KernelSummary, LaunchTemplate, Limits

__all__ = ["Limits", "Plan", "Planner"]

# A search may take so many operations, or so many passes over a long kernel, up to the last.
_EFFORT, _PASSES, _MOST_EFFORT = 200_000, 60, 1_000_000
_OVERHEAD = 100
_MOST_ROUNDS, _SLACK = 4, 8
_LARGEST_GROUP = 4096


class Planner:
    """Its plans depend on nothing but its arguments. `effort` scales the search's budget.

    `scalars` fixes arguments by name. It raises ValueError if one cannot have its value.
    """

    def __init__(
        self,
        kernel: Kernel,
        limits: Limits,
        seed: int,
        effort: float = 1,
        scalars: Mapping[str, float] | None = None,
    ) -> None:
        self._kernel, self._limits, self._seed, self._scalars = kernel, limits, seed, scalars
        self._summary = KernelSummary(kernel, scalars)
        self._space, self._costs = SearchSpace(self._summary, limits), Costs(self._summary)
        self._make = partial(make_plan, self._summary, limits=limits, seed=seed)
        self._plans: dict[LaunchTemplate, Plan] = {}
        self._simulated: set[LaunchTemplate] = set()
        self._relevant_inputs = self._effort = 0
        self._seeks_conflicts = True
        self._budget = int(effort * min(max(_EFFORT, _PASSES * len(kernel.nodes)), _MOST_EFFORT))

    def plans(self) -> Iterator[Plan]:
        """Yield different launches for the check, the likeliest first. There is at least one."""
        seen, oversized = set(), []
        first = self._improved(self._plan(self._space.first()))
        self._seeks_conflicts = False  # Other data cures none that the first search could not.
        others = map(self._plan, self._space.others(first.template))
        for plan in chain(
            [first], (self._hill_climb(other, self._budget // 2) for other in others)
        ):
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
            yield min(oversized, key=self._costs.static)

    def scaled(self, checked: Plan, items: int) -> tuple[Launch, str]:
        """Scale a plan to up to `items` work-items, and say why it has far fewer, if it has."""
        return Scaling(self._summary, self._make, checked, self._budget).to(items)

    def steadied(self, checked: Plan) -> Plan:
        """Give a plan of the same size whose buffers and loops grow no faster than they must."""
        scaling = Scaling(self._summary, self._make, checked, self._budget)
        return self._plan(scaling.steady_template())

    def with_larger_buffers(self, plan: Plan) -> Plan:
        return self._plan(replace(plan.template, slack=_SLACK))

    def adopted(self, launch: Launch) -> Plan:
        return Plan(self._kernel, LaunchTemplate(), launch, BoundsAnalysis(self._kernel, launch), 0)

    def wanted_group(self, plan: Plan) -> tuple[int, ...]:
        """Return a work-group beyond the limits that would cure the plan's faults, if any."""
        sides = (_LARGEST_GROUP,) * 3
        if self._limits.allow(sides[:1]) or not costs.misfits_group(plan):
            return ()
        limits = replace(self._limits, group_items=_LARGEST_GROUP, group_sides=sides)
        free = next(Planner(self._kernel, limits, self._seed, scalars=self._scalars).plans())
        group = free.launch.local_size
        return () if costs.simulated(free) or self._limits.allow(group) else group

    @property
    def _is_spent(self) -> bool:
        """The last resorts and the later attempts get twice what the first search does."""
        return self._effort > 3 * self._budget

    def _improved(self, start: Plan) -> Plan:
        """A narrower range, and then one with fewer axes, are the last resorts."""
        best = self._narrowed(self._hill_climb(start, self._budget), start)
        for axes in self._space.droppable(best):
            if self._is_spent:
                break
            best = self._better(best, replace(best.template, dropped=axes), Change.AXES)
        return best

    def _hill_climb(self, best: Plan, limit: int) -> Plan:
        """Change one choice at a time, for as long as that helps."""

        def attempt(
            change: Change, edits: Iterable[Edit], wanted: Callable[[Plan], object] = bool
        ) -> None:
            nonlocal best
            for edit in edits:
                if self._effort > limit * (2 if best.excess else 1) or not wanted(best):
                    break
                best = self._better(best, edit(best.template), change)

        space = self._space
        for turn in range(_MOST_ROUNDS):
            before = best
            # No work-group can be judged before the values let it reach a store.
            waits = not (turn or best.bounds.store_fractions)
            if self._seeks_conflicts and not waits:
                attempt(Change.GROUP, space.groups(), costs.misfits_group)
                attempt(
                    Change.VALUES,
                    space.scalars(OF_GROUP, self._relevant_inputs),
                    costs.misfits_group,
                )
            attempt(Change.VALUES, space.scalars(LARGE, self._relevant_inputs))
            if not waits:
                attempt(Change.GROUP, space.groups())
            attempt(Change.VALUES, space.integers())
            attempt(Change.VALUES, space.scalars(space.small, self._relevant_inputs))
            attempt(Change.SIZE, space.shrinks())
            if best is before and not waits:
                break
        return best

    def _better(self, best: Plan, template: LaunchTemplate, change: Change) -> Plan:
        """Each step is dearer than the last, and is taken only if a gain is still possible."""
        curable = 0.0
        if self._seeks_conflicts:
            curable = self._costs.curable(self._simulate(best), template, change)
        if template == best.template or self._costs.static(best, change) + curable <= NEGLIGIBLE:
            return best
        if change is Change.GROUP and not self._space.has_fit_group(template):
            return best
        plan = self._plan(template)
        gain = self._costs.static_gain(best, plan, change)
        if plan.launch == best.launch or gain + curable <= NEGLIGIBLE:
            return best
        gain += self._costs.simulated_gain(self._simulate(best), self._simulate(plan), change)
        return plan if gain > NEGLIGIBLE else best

    def _narrowed(self, wide: Plan, start: Plan) -> Plan:
        """Find the widest range in which no rows overlap: `a[y * 12 + x]` allows 12 columns."""
        if not costs.is_too_wide(self._simulate(wide)):
            return wide
        found = []
        for base in dict.fromkeys((wide.template, start.template)):
            for rising in self._space.widths(max(wide.launch.global_size)):
                for template in (replace(base, widths=widths) for widths in rising):
                    if self._is_spent:
                        break
                    if costs.is_too_wide(plan := self._simulate(self._plan(template))):
                        break
                    if self._better(wide, template, Change.WIDTHS) is plan:
                        found.append(plan)
        return min(reversed(found), key=self._costs.total, default=wide)

    def _with_input(self, plan: Plan) -> Plan:
        """A scalar that is only stored, as by a `memset`, is the kernel's input."""
        stored = plan.bounds.store_dependencies & ~plan.bounds.relevant_inputs
        data = [n for n in self._summary.scalars if stored & FIRST_ARGUMENT << n]
        if plan.stores_input or not data:
            return plan
        varied = self._plan(with_scalars(dict.fromkeys(data, "data"), plan.template))
        return plan if varied.bounds.zero_divisors else varied

    def _plan(self, template: LaunchTemplate) -> Plan:
        if template not in self._plans:
            plan = self._plans[template] = self._make(template, CHECKED_ITEMS)
            self._effort += plan.bounds.effort + _OVERHEAD
            self._relevant_inputs |= plan.bounds.relevant_inputs
            self._costs.note(plan)
        return self._plans[template]

    def _simulate(self, plan: Plan) -> Plan:
        if plan.template not in self._simulated:
            self._simulated.add(plan.template)
            self._effort += plan.simulation.effort + _OVERHEAD
        return plan
