"""Runs the work-items of a launch, and lists their accesses to the memory that they share."""

from collections import defaultdict
from collections.abc import Hashable
from contextlib import suppress

import numpy as np
from numpy.typing import NDArray

from progsmith.contracts import columns
from progsmith.contracts.columns import UNKNOWN, Pointer, Value, blurred, is_array
from progsmith.contracts.flow import TooComplex
from progsmith.contracts.launch import Launch
from progsmith.contracts.lockstep import Access, Lockstep
from progsmith.contracts.tree import (
    ID_FUNCTIONS,
    SIZE_FUNCTIONS,
    Kernel,
    Node,
    Slot,
    deep_recursion,
    is_barrier,
)


class Simulation(Lockstep):
    """`ids` has a row of global ids for each of three axes, and a column for each work-item."""

    @deep_recursion()
    def __init__(self, kernel: Kernel, launch: Launch, ids: NDArray[np.int64]) -> None:
        slots = {Slot(n) for n, a in enumerate(launch.arguments) if a.writable or a.kind == "local"}
        super().__init__(ids.shape[1], _ids_and_sizes(launch, ids), {*slots, *kernel.local_shapes})
        self._kernel, self._phase = kernel, 0
        places = ids // np.array([(*launch.local_size, 1, 1)[:3]]).T
        self.groups = np.ravel_multi_index(places, places.max(axis=1) + 1)
        """The number of each work-item's group."""
        self.divergent = False
        """Whether only a part of a work-group reaches some barrier."""
        self.accesses: dict[Hashable, list[Access]] = defaultdict(list)
        """By region. A write to an unknown offset also stands for those that were left out."""
        with np.errstate(all="ignore"), suppress(TooComplex):
            self.run(kernel.constants.body)
            self._enter(kernel.name, _arguments(launch))
        for region, access in self._touched:
            self.accesses[region].append(access)

    def _enter(self, name: str, args: list[Value]) -> Value:
        if name in self._calls:
            return UNKNOWN
        function, jumps = self._kernel.functions[name], self._unsure_jumps
        self._values.update(zip(function.parameters, args, strict=False))
        self._calls.append(name)
        self._until("return", function.body)
        result = self._values.pop(("result", self._calls.pop()), UNKNOWN)
        unsure, self._unsure_jumps = self._unsure_jumps > jumps, jumps
        return blurred(result) if unsure else result

    def _address(self, node: Node) -> Pointer:
        return Pointer(node.value, 0.0)

    def _load(self, node: Node) -> Value:
        address = self.run(node.args[0])
        self._touch(node, address, node.value, writes=False)
        if isinstance(address, Pointer) and node.integer:  # A field of an argument, say.
            return columns.scalar(self._values.get(address.region, UNKNOWN))
        return UNKNOWN

    def _store(self, node: Node) -> Value:
        address, value = self.run(node.args[0]), self.run(node.args[1])
        self._touch(node, address, node.value, writes=True)
        return value

    def _atomic(self, node: Node) -> None:
        address, _ = self.run(node.args[0]), self.run(node.args[1])
        self._touch(node, blurred(address), 1, writes=True)

    def _touch(self, node: Node, address: Value, size: int, *, writes: bool) -> None:
        if not isinstance(address, Pointer) or self._mask is None:
            return
        if address.region in self._shared:
            offset = columns.scalar(address.offset)
            access = Access(node, offset, size, writes, self._mask, self._phase)
            self._touched.append((address.region, access))
        elif writes:
            self._values[address.region] = UNKNOWN

    def _call(self, node: Node) -> Value:
        name, args = node.value[0], [self.run(arg) for arg in node.args]
        if name in self._kernel.functions:
            return self._enter(name, args)
        if is_barrier(node) and self._mask is not None:
            self._phase += 1
            if self._mask is not self._everyone:
                waiting, absent = self.groups[self._mask], self.groups[~self._mask]
                self.divergent |= bool(np.isin(waiting, absent).any())
        elif name in ID_FUNCTIONS or name in SIZE_FUNCTIONS:
            return None if is_array(args[0]) else self._values.get((name, args[0]))
        elif name == "get_global_offset":
            return 0.0
        elif not (pointers := [arg for arg in args if isinstance(arg, Pointer)]):
            return columns.builtin(name, args)
        elif not name.startswith(("read_image", "get_image")):  # It writes, as `sincos` does.
            self._touch(node, blurred(pointers[0]), 1, writes=True)
        return None


def _ids_and_sizes(launch: Launch, ids: NDArray[np.int64]) -> dict[Hashable, Value]:
    values: dict[Hashable, Value] = {}
    for axis, own in enumerate(ids.astype(float)):
        items, local = ((*s, 1, 1)[axis] for s in (launch.global_size, launch.local_size))
        for n, (place, size) in enumerate(
            [(own, items), (own % local, local), (own // local, items // local)]
        ):
            values[ID_FUNCTIONS[n], axis] = place if size > 1 else 0.0
            values[SIZE_FUNCTIONS[n], axis] = float(size)
    return values


def _arguments(launch: Launch) -> list[Value]:
    values: list[Value] = []
    for index, argument in enumerate(launch.arguments):
        low, high = argument.integers
        is_known = low == high and any("int" in of for _, of, _ in argument.fields)
        is_value = argument.kind == "value"
        values.append(
            (float(low) if is_known else UNKNOWN) if is_value else Pointer(Slot(index), 0.0)
        )
    return values
