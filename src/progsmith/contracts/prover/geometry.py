"""The index space of a family of launches, and the ids of one work-item in it."""

import math
from typing import NamedTuple

from progsmith.contracts.prover.inequalities import Solver
from progsmith.contracts.prover.polynomials import ONE, ZERO, Atom, Polynomial


class Geometry(NamedTuple):
    groups: tuple[Polynomial, ...]
    """The number of work-groups along each axis, in `n`."""
    local_size: tuple[int, ...]

    @property
    def global_size(self) -> tuple[Polynomial, ...]:
        return tuple(count * side for count, side in zip(self.groups, self.local_size, strict=True))

    def work_items(self, n: int) -> int:
        return math.prod(side.at(n) for side in self.global_size)

    def n_for(self, work_items: int) -> int:
        """Give the least power of two at which there are so many work-items."""
        return next(1 << power for power in range(64) if self.work_items(1 << power) >= work_items)


class WorkItem:
    """Any one work-item. A global id is one atom, unless the kernel knows of work-groups."""

    def __init__(self, solver: Solver, geometry: Geometry, knows_groups: bool) -> None:
        self._solver = solver
        self.ids: list[Atom] = []
        sides = [Polynomial.of(side) for side in geometry.local_size]
        sizes = {
            "get_global_size": list(geometry.global_size),
            "get_local_size": sides,
            "get_num_groups": list(geometry.groups),
            "get_work_dim": [Polynomial.of(len(sides))],
        }
        ids: dict[str, list[Polynomial]] = {"get_global_offset": []}
        if knows_groups:
            groups = ids["get_group_id"] = self._ids(geometry.groups, is_uniform=True)
            within = ids["get_local_id"] = self._ids(tuple(sides), is_uniform=False)
            ids["get_global_id"] = [
                g * s + i for g, s, i in zip(groups, sides, within, strict=True)
            ]
        else:
            ids["get_global_id"] = self._ids(geometry.global_size, is_uniform=False)
        self.local_ids = [atom for atom in self.ids if knows_groups and not atom.is_uniform]
        self.queries = {name: [*each, ONE, ONE] for name, each in sizes.items()}
        """The results of the work-item functions, by name and axis."""
        self.queries |= {name: [*each, ZERO, ZERO, ZERO] for name, each in ids.items()}

    def _ids(self, counts: tuple[Polynomial, ...], is_uniform: bool) -> list[Polynomial]:
        # The first axis comes last, since the solver bounds the latest atom first.
        found: list[Polynomial] = []
        for count in reversed(counts):
            atom = self._solver.atom(None, (), [ZERO], [count - 1])
            atom.is_uniform = is_uniform
            self.ids.append(atom)
            found.insert(0, Polynomial.of(atom))
        return found
