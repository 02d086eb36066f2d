"""Finds races by following a few work-items one by one.

Of the addresses that an access in a loop runs through, the lowest stands for all.
"""

from dataclasses import dataclass
from itertools import product

from progsmith.execution.derivation.spans import ANY_ID, MEMORY, Span
from progsmith.execution.derivation.tracing import Slot, Trace
from progsmith.execution.derivation.tree import ID_FUNCTIONS, Kernel, Node
from progsmith.execution.launch import Launch

_IDS_BY_DIMENSIONS = {0: 1, 1: 6, 2: 3, 3: 2}


@dataclass(frozen=True)
class _Access:
    place: tuple[Slot, float]
    offset: int
    written: Span | None
    group: tuple[int, ...]


class _Item(Trace):
    def __init__(self, kernel: Kernel, launch: Launch, ids: tuple[int, ...]) -> None:
        self._ids = ids
        self._group = tuple(own // side for own, side in zip(ids, launch.local_size, strict=True))
        self.accesses: list[_Access] = []
        super().__init__(kernel, launch)

    def _set_ids(self) -> None:
        super()._set_ids()
        assert self.state
        for axis, (own, local) in enumerate(zip(self._ids, self._launch.local_size, strict=True)):
            for name, value in zip(ID_FUNCTIONS, (own, own % local, own // local), strict=True):
                self.state.values[name, axis] = Span(value, value, ANY_ID)

    def _read(self, node: Node, address: Span, size: float) -> Span:
        self._note(node, address, None)
        return super()._read(node, address, size)

    def _write(self, node: Node, address: Span, size: float, value: Span) -> None:
        self._note(node, address, value)
        super()._write(node, address, size, value)

    def _note(self, node: Node, address: Span, written: Span | None) -> None:
        slot = address.region
        is_known = address.low == address.high or not address.sources & MEMORY
        if (
            is_known
            and node.op != "call"
            and isinstance(slot, Slot)
            and self._launch.arguments[slot.index].writable
        ):
            self.accesses.append(_Access((slot, address.low), node.offset, written, self._group))


def first_race(kernel: Kernel, launch: Launch) -> tuple[int, str] | None:
    """Where the earliest race is complete, and its argument. A barrier may order a group."""
    waits = any(node.op == "call" and "barrier" in node.value[0] for node in kernel.walk())
    count = _IDS_BY_DIMENSIONS[sum(side > 1 for side in launch.global_size)]
    earlier: dict[tuple[Slot, float], set[_Access]] = {}
    races = []
    sides = zip(launch.global_size, launch.local_size, strict=True)
    for ids in product(*(_followed(count, *side) for side in sides)):
        accesses = set(_Item(kernel, launch, ids).accesses)
        races += [
            (max(own.offset, other.offset), launch.arguments[own.place[0].index].name)
            for own in accesses
            for other in earlier.get(own.place, ())
            if _conflict(own.written, other.written) and not (waits and own.group == other.group)
        ]
        for access in accesses:
            earlier.setdefault(access.place, set()).add(access)
    return min(races, default=None)


def _followed(count: int, items: int, group: int) -> list[int]:
    """The first ids of a dimension, and the first of its second work-group."""
    return sorted(
        {own for own in (*range(count), *range(group, group + count // 2)) if own < items}
    )


def _conflict(one: Span | None, other: Span | None) -> bool:
    """Two reads never do, nor two writes of the same value."""
    if one and other:
        return one != other or (one.low < one.high and bool(one.sources & ANY_ID))
    return bool(one or other)
