"""A plan is a launch together with what the kernel is expected to do under it."""

import math
from dataclasses import dataclass
from functools import cached_property

from progsmith.contracts.conflicts import Conflicts, find_conflicts
from progsmith.contracts.launch import Launch
from progsmith.contracts.recipes import Limits, Outline, Recipe, sized
from progsmith.contracts.spans import FIRST_ARGUMENT, MEMORY
from progsmith.contracts.tracing import Trace
from progsmith.contracts.tree import Kernel, Node

_ABOUT = 0.75


@dataclass(frozen=True)
class Plan:
    kernel: Kernel
    recipe: Recipe
    launch: Launch
    trace: Trace
    excess: float
    """By how many powers of two it wants more memory than there is. Its buffers are cut short."""

    @cached_property
    def conflicts(self) -> Conflicts:
        return find_conflicts(self.kernel, self.launch, self.trace)

    @property
    def collides(self) -> bool:
        """Whether its work-items are expected to race in global memory."""
        return bool(self.trace.clashes) or any(not c.is_local for c in self.conflicts.collisions)

    @property
    def hazards(self) -> int:
        """The arrays and buffers that it may leave."""
        early = sum(reach.first_written < 0 for reach in self.trace.reaches)
        return len(self.trace.overruns) + early

    @property
    def group_items(self) -> int:
        return math.prod(self.launch.local_size)

    @property
    def steps(self) -> float:
        return self.trace.steps * self.launch.work_items

    @property
    def stores_input(self) -> bool:
        """Whether a store may depend on something that differs between the check's two inputs."""
        varying = sum(
            FIRST_ARGUMENT << n
            for n, a in enumerate(self.launch.arguments)
            if a.floats[0] < a.floats[1] or a.integers[0] < a.integers[1]
        )
        return bool(self.trace.stored & (MEMORY | varying))

    @property
    def strays(self) -> bool:
        return bool(self.excess) or any(r.first_written < 0 for r in self.trace.reaches)

    @property
    def farthest(self) -> float:
        """How many bytes from the start of a buffer it may stray."""
        reaches = self.trace.reaches
        return max(max(r.end, -r.first_read, -r.first_written) for r in reaches)

    def storers(self, store: Node) -> float:
        """How many work-items make the store."""
        return self.trace.shares.get(store, 0) * self.launch.work_items

    def keeps(self, store: Node, other: "Plan") -> bool:
        """Whether about as many work-items make the store as under the other plan."""
        return self.storers(store) >= _ABOUT * other.storers(store)

    def coverage(self, other: "Plan") -> float:
        """The part of the other plan's stores that it keeps, or of its loops if that is less."""
        stores, trips = other.trace.shares, other.trace.trips
        return min(
            sum(self.keeps(store, other) for store in stores) / len(stores) if stores else 1,
            len(self.trace.trips & trips) / len(trips) if trips else 1,
        )


def make_plan(outline: Outline, recipe: Recipe, items: int, limits: Limits, seed: int) -> Plan:
    unsized = outline.unsized(recipe, items, limits, seed)
    trace = Trace(outline.kernel, unsized)
    arguments = [
        sized(argument, reach, unsized, recipe.slack, limits)
        for argument, reach in zip(unsized.arguments, trace.reaches, strict=True)
    ]
    launch = unsized.model_copy(update={"arguments": tuple(a for a, _ in arguments)})
    return Plan(outline.kernel, recipe, launch, trace, max((e for _, e in arguments), default=0))
