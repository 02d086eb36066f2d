"""Runs the work-items of a launch, and lists their accesses to the memory that they share."""

from collections import defaultdict
from contextlib import suppress

import numpy as np
from numpy.typing import NDArray

from progsmith.contracts import concrete, forms
from progsmith.contracts.abstract_interpreter import TooComplex
from progsmith.contracts.builtins import Effect
from progsmith.contracts.concrete import UNKNOWN, PointerValue, Value, is_array, unknown_where
from progsmith.contracts.forms import IDS, RANGE_VARIABLES, SIZES, Kernel, Query
from progsmith.contracts.intervals import ArgumentRegion, Region
from progsmith.contracts.launch import Launch
from progsmith.contracts.lockstep import LockstepInterpreter, MemoryEvent
from progsmith.syntax import nodes
from progsmith.syntax.nodes import Node
from progsmith.syntax.traversal import deep_recursion, visits
from progsmith.syntax.types import Floating, Symbol


class Simulation(LockstepInterpreter):
    """`ids` has a row of global ids for each of three axes, and a column for each work-item."""

    @deep_recursion()
    def __init__(self, kernel: Kernel, launch: Launch, ids: NDArray[np.int64]) -> None:
        buffers = {
            ArgumentRegion(n)
            for n, a in enumerate(launch.arguments)
            if a.writable or a.kind == "local"
        }
        super().__init__(
            ids.shape[1], _ids_and_sizes(launch, ids), {*buffers, *kernel.local_shapes}
        )
        self._kernel, self._phase = kernel, 0
        places = ids // np.array([(*launch.local_size, 1, 1)[:3]]).T
        self.groups = np.ravel_multi_index(places, places.max(axis=1) + 1)
        """The number of each work-item's group."""
        self.divergent = False
        """Whether only a part of a work-group reaches some barrier."""
        self.accesses: dict[Region, list[MemoryEvent]] = defaultdict(list)
        """A write to an unknown offset also stands for those that were left out."""
        with np.errstate(all="ignore"), suppress(TooComplex):
            self.visit(kernel.globals.body)
            self._enter(kernel.symbol, _arguments(launch))
        for region, access in self._touched:
            self.accesses[region].append(access)

    def _enter(self, symbol: Symbol, args: list[Value]) -> Value:
        if symbol in self._calls:
            return UNKNOWN
        function, jumps = self._kernel.functions[symbol], self._unsure_jumps
        self._values.update(zip(function.parameters, args, strict=False))
        self._calls.append(symbol)
        self._until(nodes.Return, function.body)
        result = self._values.pop(self._calls.pop(), UNKNOWN)
        unsure, self._unsure_jumps = self._unsure_jumps > jumps, jumps
        return unknown_where(result) if unsure else result

    @visits(forms.AddressOf)
    def _address(self, node: forms.AddressOf) -> PointerValue:
        return PointerValue(node.variable, 0.0)

    @visits(forms.Load)
    def _load(self, node: forms.Load) -> Value:
        address = self.visit(node.address)
        self._touch(node, address, node.size, writes=False)
        if isinstance(address, PointerValue) and not isinstance(node.type, Floating):
            # This may be a field of an argument, whose value is known.
            return concrete.scalar(self._values.get(address.region, UNKNOWN))
        return UNKNOWN

    @visits(forms.Store)
    def _store(self, node: forms.Store) -> Value:
        address, value = self.visit(node.address), self.visit(node.value)
        self._touch(node, address, node.size, writes=True)
        return value

    @visits(forms.AtomicAccess)
    def _atomic(self, node: forms.AtomicAccess) -> None:
        address, _ = self.visit(node.address), self.visit(node.value)
        self._touch(node, unknown_where(address), 1, writes=True)

    def _touch(self, node: Node, address: Value, size: int, *, writes: bool) -> None:
        if not isinstance(address, PointerValue) or self._mask is None:
            return
        if address.region in self._shared:
            offset = concrete.scalar(address.offset)
            access = MemoryEvent(node, offset, size, writes, self._mask, self._phase)
            self._touched.append((address.region, access))
        elif writes:
            self._values[address.region] = UNKNOWN

    @visits(nodes.Call)
    def _call(self, node: nodes.Call) -> Value:
        assert isinstance(node.callee, nodes.Reference)
        return self._enter(node.callee.symbol, [self.visit(arg) for arg in node.arguments])

    @visits(forms.RangeQuery)
    def _range_query(self, node: forms.RangeQuery) -> Value:
        args = [self.visit(argument) for argument in node.arguments]
        if node.query is Query.GLOBAL_OFFSET:
            return 0.0
        if not args or is_array(args[0]):
            return UNKNOWN
        return self._values.get(RANGE_VARIABLES.get((node.query, args[0])))

    @visits(forms.BuiltinCall)
    def _builtin(self, node: forms.BuiltinCall) -> Value:
        args, effect = [self.visit(argument) for argument in node.arguments], node.builtin.effect
        if effect is Effect.BARRIER and self._mask is not None:
            self._phase += 1
            if self._mask is not self._everyone:
                waiting, absent = self.groups[self._mask], self.groups[~self._mask]
                self.divergent |= bool(np.isin(waiting, absent).any())
        elif not (pointers := [arg for arg in args if isinstance(arg, PointerValue)]):
            return node.builtin.on_values(*args)
        elif effect not in (Effect.READ_IMAGE, Effect.MEASURE_IMAGE):
            self._touch(node, unknown_where(pointers[0]), 1, writes=True)
        return UNKNOWN


def _ids_and_sizes(launch: Launch, ids: NDArray[np.int64]) -> dict[Region, Value]:
    values: dict[Region, Value] = {}
    for axis, own in enumerate(ids.astype(float)):
        items, local = ((*s, 1, 1)[axis] for s in (launch.global_size, launch.local_size))
        for n, (place, size) in enumerate(
            [(own, items), (own % local, local), (own // local, items // local)]
        ):
            values[RANGE_VARIABLES[IDS[n], axis]] = place if size > 1 else 0.0
            values[RANGE_VARIABLES[SIZES[n], axis]] = float(size)
    return values


def _arguments(launch: Launch) -> list[Value]:
    values: list[Value] = []
    for index, argument in enumerate(launch.arguments):
        low, high = argument.integers
        is_known = low == high and any("int" in of for _, of, _ in argument.fields)
        is_value = argument.kind == "value"
        values.append(
            (float(low) if is_known else UNKNOWN)
            if is_value
            else PointerValue(ArgumentRegion(index), 0.0)
        )
    return values
