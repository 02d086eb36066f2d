"""A plan is a launch together with what the kernel is expected to do under it."""

from dataclasses import dataclass
from functools import cached_property

from progsmith.contracts.bounds import BoundsAnalysis
from progsmith.contracts.forms import Kernel
from progsmith.contracts.intervals import FIRST_ARGUMENT, MEMORY
from progsmith.contracts.launch import Launch
from progsmith.contracts.races import SimulationReport, simulate
from progsmith.contracts.templates import KernelSummary, LaunchTemplate, Limits, sized
from progsmith.syntax.nodes import Node

_ABOUT = 0.75


@dataclass(frozen=True)
class Plan:
    kernel: Kernel
    template: LaunchTemplate
    launch: Launch
    bounds: BoundsAnalysis
    excess: float
    """By how many powers of two it wants more memory than there is. Its buffers are cut short."""

    @cached_property
    def simulation(self) -> SimulationReport:
        return simulate(self.kernel, self.launch, self.bounds)

    @property
    def has_race(self) -> bool:
        """Whether its work-items are expected to race in global memory."""
        return bool(self.bounds.write_conflicts) or any(
            not c.is_local for c in self.simulation.races
        )

    @property
    def hazards(self) -> int:
        """The number of arrays and buffers that it may overrun."""
        early = sum(each.first_written < 0 for each in self.bounds.footprints)
        return len(self.bounds.overruns) + early

    @property
    def steps(self) -> float:
        return self.bounds.steps * self.launch.work_items

    @property
    def stores_input(self) -> bool:
        """Whether a store may depend on something that differs between the check's two inputs."""
        varying = sum(
            FIRST_ARGUMENT << n
            for n, a in enumerate(self.launch.arguments)
            if a.floats[0] < a.floats[1] or a.integers[0] < a.integers[1]
        )
        return bool(self.bounds.store_dependencies & (MEMORY | varying))

    @property
    def leaves_buffers(self) -> bool:
        return bool(self.excess) or any(r.first_written < 0 for r in self.bounds.footprints)

    @property
    def farthest(self) -> float:
        """How many bytes from the start of a buffer it may reach."""
        footprints = self.bounds.footprints
        return max(max(r.end, -r.first_read, -r.first_written) for r in footprints)

    def storers(self, store: Node) -> float:
        """Return how many work-items make the store."""
        return self.bounds.store_fractions.get(store, 0) * self.launch.work_items

    def keeps(self, store: Node, other: "Plan") -> bool:
        """Tell whether about as many work-items make the store as under the other plan."""
        return self.storers(store) >= _ABOUT * other.storers(store)

    def coverage(self, other: "Plan") -> float:
        """Return the fraction of the other's stores that it keeps, or of its loops if less."""
        stores, trips = other.bounds.store_fractions, other.bounds.trips
        return min(
            sum(self.keeps(store, other) for store in stores) / len(stores) if stores else 1,
            len(self.bounds.trips & trips) / len(trips) if trips else 1,
        )


def make_plan(
    summary: KernelSummary, template: LaunchTemplate, items: int, limits: Limits, seed: int
) -> Plan:
    unsized = summary.unsized(template, items, limits, seed)
    bounds = BoundsAnalysis(summary.kernel, unsized)
    arguments = [
        sized(argument, footprint, unsized, template.slack, limits)
        for argument, footprint in zip(unsized.arguments, bounds.footprints, strict=True)
    ]
    launch = unsized.model_copy(update={"arguments": tuple(a for a, _ in arguments)})
    return Plan(summary.kernel, template, launch, bounds, max((e for _, e in arguments), default=0))
