"""Finds data races, and local memory that is read but never written, in a simulated launch."""

import math
from collections.abc import Hashable
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from progsmith.contracts.bounds import BoundsAnalysis
from progsmith.contracts.forms import Kernel, Load, Store
from progsmith.contracts.intervals import ANY_ID, LOCAL_BITS, ArgumentRegion, Interval, Region
from progsmith.contracts.launch import Launch
from progsmith.contracts.lockstep import MemoryEvent
from progsmith.contracts.simulation import Simulation
from progsmith.syntax.nodes import Node

Integers = NDArray[np.int64]
_MOST_ITEMS = 4096
"""A larger range is sampled."""
_MOST_ENTRIES = 1 << 19
_MOST_CELLS = 16
_LOCAL = sum(LOCAL_BITS)
_PADDING = math.log2(1.25)
_ITEMS_PER_EFFORT, _ENTRIES_PER_EFFORT = 2048, 32


@dataclass(frozen=True)
class DataRace:
    """Accesses that nothing orders, by different work-items to one place. One is a store."""

    region: Region
    is_local: bool
    nodes: frozenset[Node]
    offset: int
    """Where the later access of the earliest pair is."""
    overlap: bool
    """Whether rows, planes or tiles that the stores lay out run into each other.

    A longer stride or a narrower range may cure that. It is otherwise a race: a work-item reads
    what another writes, or one store folds an axis onto itself, as in `a[i / 2]`.
    """


@dataclass
class SimulationReport:
    races: list[DataRace] = field(default_factory=list)
    unwritten: set[Node] = field(default_factory=set)
    """The loads of local memory that nothing has written."""
    divergent: bool = False
    idle: bool = False
    """Whether no work-item makes any of the stores that the intervals allow."""
    unfilled: int = 0
    """How many local arrays have more than some padding that is never written."""
    gaps: dict[Region, float] = field(default_factory=dict)
    """For each buffer, the powers of two by which its stores fall short of filling it."""
    effort: int = 0


def simulate(kernel: Kernel, launch: Launch, bounds: BoundsAnalysis) -> SimulationReport:
    ids = _followed(launch)
    run = Simulation(kernel, launch, ids)
    found = SimulationReport(divergent=run.divergent)
    made = (access.node for accesses in run.accesses.values() for access in accesses)
    found.idle = (
        run.complete
        and bool(bounds.store_fractions)
        and bounds.store_fractions.keys().isdisjoint(made)
    )
    found.effort = run.effort * (1 + ids.shape[1] // _ITEMS_PER_EFFORT)
    for region, accesses in run.accesses.items():
        is_local = (
            not isinstance(region, ArgumentRegion)
            or launch.arguments[region.position].kind == "local"
        )
        if not (is_local or any(access.writes for access in accesses)):
            continue
        # Each work-group has its own local memory, and the first stands for all.
        table = _AccessTable(
            accesses, np.flatnonzero(run.groups == 0 if is_local else run.groups >= 0)
        )
        found.effort += len(table.cell) // _ENTRIES_PER_EFFORT
        if race := _data_race(table, region, is_local, run.groups, ids, bounds):
            found.races.append(race)
        if is_local:
            found.unwritten |= table.unwritten()
            found.unfilled += table.gaps(kernel.array_bytes.get(region, 0)) > _PADDING
        elif ids.shape[1] == launch.work_items:
            found.gaps[region] = table.gaps(0) + (not table.groups_meet(run.groups))
    return found


def _followed(launch: Launch) -> Integers:
    """Choose all work-items, or else the first group and two at any distance from each other."""
    sizes, group = ((*sides, 1, 1)[:3] for sides in (launch.global_size, launch.local_size))
    if launch.work_items <= _MOST_ITEMS:
        return np.indices(sizes).reshape(3, -1)
    steps = [math.isqrt(size) for size in sizes]
    axes = [np.r_[:step, step:size:step] for size, step in zip(sizes, steps, strict=True)]
    sample = np.array(np.meshgrid(*axes, indexing="ij")).reshape(3, -1)
    beyond = (sample >= np.array([group]).T).any(axis=0)
    return np.hstack([np.indices(group).reshape(3, -1), sample[:, beyond]])


class _AccessTable:
    """An entry for each cell that a work-item touches, in the order of the cells and then of time.

    `access` and `item` say who touches it. `before` and `after` are the entries of the nearest
    writes to the same cell, or -1.
    """

    def __init__(self, accesses: list[MemoryEvent], items: Integers) -> None:
        self.accesses = accesses = accesses[: max(_MOST_ENTRIES // len(items), 1)]
        self.unit = math.gcd(*(a.size for a in accesses if isinstance(a.node, Load | Store))) or 1
        offsets = np.empty((len(accesses), len(items)))
        for row, each in zip(offsets, accesses, strict=True):
            row[:] = each.offset[items] if np.ndim(each.offset) else each.offset
        active = np.array([access.mask[items] for access in accesses])
        known, writes = np.abs(offsets) < 2.0**48, np.array([a.writes for a in accesses])
        blind = np.flatnonzero(writes & (active & ~known).any(axis=1))
        self.blind_from = blind[0] if len(blind) else len(accesses)
        """The first write to an unknown place."""
        access, column = np.nonzero(active & known)
        cell = (offsets[access, column] // self.unit).astype(np.int64)
        widths = np.clip([a.size // self.unit for a in accesses], 1, _MOST_CELLS)[access]
        entry = np.repeat(np.arange(len(cell)), widths)
        cell = cell[entry] + np.arange(len(entry)) - (np.cumsum(widths) - widths)[entry]
        order = np.argsort(cell, kind="stable")
        self.cell, self.access = cell[order], access[entry[order]]
        self.item, self.writes = items[column[entry[order]]], writes[self.access]
        places = np.flatnonzero(self.writes)
        earlier, padded = np.cumsum(self.writes) - self.writes, np.append(places, -1)
        self.before, self.after = (
            np.where((near >= 0) & (self.cell[near] == self.cell), near, -1)
            for near in (padded[earlier - 1], padded[earlier + self.writes])
        )

    def nodes(self, entries: NDArray[np.bool_] | Integers) -> set[Node]:
        return {self.accesses[n].node for n in np.unique(self.access[entries])}

    def unwritten(self) -> set[Node]:
        return self.nodes(~self.writes & (self.before < 0) & (self.access < self.blind_from))

    def groups_meet(self, groups: Integers) -> bool:
        """Tell whether two work-groups write neighbouring cells."""
        cells, owners = self.cell[self.writes], groups[self.item[self.writes]]
        return bool(((np.diff(cells) == 1) & (np.diff(owners) != 0)).any())

    def gaps(self, length: int) -> float:
        if not (written := np.count_nonzero(self.writes & (self.before < 0))):
            return 0
        return math.log2(max(self.cell[-1] - self.cell[0] + 1, length / self.unit) / written)


def _data_race(
    table: _AccessTable,
    region: Region,
    is_local: bool,
    groups: Integers,
    ids: Integers,
    bounds: BoundsAnalysis,
) -> DataRace | None:
    reads = np.flatnonzero(~table.writes)
    own = np.concatenate([np.arange(len(table.cell)), reads])
    other = np.concatenate([table.before, table.after[reads]])
    apart = (other >= 0) & (table.item[own] != table.item[other])
    own, other = own[apart], other[apart]
    phase = np.array([access.phase for access in table.accesses])[table.access]
    together = groups[table.item[own]] == groups[table.item[other]]
    ordered = together & (phase[own] != phase[other])
    value, varies = _values(table.accesses, bounds)[:, table.access]
    harmless = (value[own] == value[other]) & (
        varies[own] & np.where(together, _LOCAL, ANY_ID) == 0
    )
    own, other = own[~ordered & ~harmless], other[~ordered & ~harmless]
    if not len(own):
        return None
    axes = np.count_nonzero(ids[:, table.item[own]] != ids[:, table.item[other]], axis=0)
    folds = (table.access[own] == table.access[other]) & (axes == 1)
    overlap = bool(table.writes[own].any() and not folds.any())
    offsets = np.array([access.node.span.start for access in table.accesses])[table.access]
    earliest = int(np.maximum(offsets[own], offsets[other]).min())
    nodes = frozenset(table.nodes(own) | table.nodes(other))
    return DataRace(region, is_local, nodes, earliest, overlap)


def _values(accesses: list[MemoryEvent], bounds: BoundsAnalysis) -> Integers:
    """For each access, give a number for what it stores, and the ids on which that depends."""
    numbers: dict[Hashable, int] = {}
    rows = []
    for place, access in enumerate(accesses):
        value = bounds.written.get(access.node, Interval(0, 1, ANY_ID))
        is_constant = value.low == value.high
        key = ("constant", value.low) if is_constant else place
        rows.append(
            (
                numbers.setdefault(key, len(numbers)),
                0 if is_constant else value.dependencies & ANY_ID,
            )
        )
    return np.array(rows).T
