"""Shows that local and private memory is written before it is read.

These arrays are small, so the places that are certainly written can be listed. A write that is
earlier in the text is enough, whichever work-item makes it: without a barrier it would be a race.
"""

import math
from collections.abc import Container, Iterable, Sequence

import numpy as np

from progsmith.contracts.prover.evaluation import Array, Points
from progsmith.contracts.prover.inequalities import Solver
from progsmith.contracts.prover.polynomials import Atom, Path, Polynomial
from progsmith.contracts.prover.trace import Access, Fault, Space, Trace, Unproved, implies

_MOST_POINTS, _MOST_BYTES, _LARGEST_VALUE = 1 << 16, 1 << 20, 1 << 40
_POINTS_IN_A_STEP = 256


@np.errstate(all="ignore")
def check_initialised(solver: Solver, trace: Trace, local_ids: Sequence[Atom]) -> None:
    writes: list[Access] = []
    for access in trace.accesses:
        if access.region.is_initialised:
            continue
        if access.writes and not access.atomic:
            writes.append(access)
            continue
        earlier = [write for write in writes if write.region is access.region]
        if not any(_is_own(write, access) for write in earlier):
            _Listing(solver, trace, local_ids, access).require_covered(earlier)


def _is_own(write: Access, read: Access) -> bool:
    return (
        write.offset == read.offset and write.size >= read.size and implies(read.path, write.path)
    )


class _Listing:
    def __init__(
        self, solver: Solver, trace: Trace, local_ids: Sequence[Atom], read: Access
    ) -> None:
        self._solver, self._read = solver, read
        self._is_local = read.region.space is Space.LOCAL
        self._any = {*local_ids, *(loop.counter for loop in trace.loops)}
        ended = (loop for loop in trace.loops if loop.is_regular and loop.entered not in read.path)
        self._every = {*(local_ids if self._is_local else ()), *(loop.counter for loop in ended)}
        """The atoms of which every value has occurred by the time of the read."""

    def require_covered(self, writes: Sequence[Access]) -> None:
        read = self._read
        first, last = self._solver.extremes(read.offset, read.path)
        if last > _MOST_BYTES:
            raise Unproved(Fault.TOO_LARGE, read.place)
        is_missing = np.zeros(max(last, 0) + read.size, bool)
        known = tuple(fact for fact in read.path if self._free([fact], self._any) is not None)
        if (offsets := self._offsets(read.offset, known, self._any)) is None:
            is_missing[max(first, 0) :] = True
        else:
            is_missing[_bytes(offsets, read.size, len(is_missing))] = True
        for write in writes:
            path = tuple(fact for fact in write.path if not self._is_given(fact))
            if (offsets := self._offsets(write.offset, path, self._every)) is not None:
                is_missing[_bytes(offsets, write.size, len(is_missing))] = False
        if is_missing.any():
            raise Unproved(Fault.UNINITIALISED, read.place)

    def _is_given(self, fact: Polynomial) -> bool:
        """Tell whether a fact holds for the writer because it does for the reader."""
        return fact in self._read.path and (fact.is_uniform or not self._is_local)

    def _free(
        self, values: Iterable[Polynomial | Atom], allowed: Container[Atom]
    ) -> set[Atom] | None:
        """Give the allowed atoms from which the values follow exactly, if they do."""
        found: set[Atom] = set()
        for value in values:
            self._solver.spend()
            if isinstance(value, Atom) or max(map(abs, self._solver.span(value))) > _LARGEST_VALUE:
                return None
            for atom in value.atoms:
                if atom in allowed:
                    found.add(atom)
                elif not atom.is_exact or (more := self._free(atom.arguments, allowed)) is None:
                    return None
                else:
                    found |= more
        return found

    def _offsets(self, offset: Polynomial, path: Path, allowed: Container[Atom]) -> Array | None:
        if (found := self._free([offset, *path], allowed)) is None:
            return None
        atoms = sorted(found)
        if (count := math.prod(atom.most + 1 for atom in atoms)) > _MOST_POINTS:
            return None
        self._solver.spend(count // _POINTS_IN_A_STEP)
        grid = np.ix_(*(np.arange(atom.most + 1) for atom in atoms))
        points = Points(dict(zip(atoms, grid, strict=True)))
        offsets, is_reached = np.broadcast_arrays(points[offset], points.reach(path))
        return np.unique(offsets[is_reached])


def _bytes(offsets: Array, size: int, end: int) -> Array:
    places = (offsets[:, None] + np.arange(size)).ravel()
    return np.asarray(places[(places >= 0) & (places < end)])
