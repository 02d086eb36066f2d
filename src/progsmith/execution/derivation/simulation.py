"""Runs work-items in lockstep, without data, and lists their accesses to the memory they share.

A test on the data goes both ways, and a long loop is left after its first trips.
"""

from collections import defaultdict
from collections.abc import Hashable
from contextlib import suppress
from itertools import count
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from progsmith.execution.derivation import columns
from progsmith.execution.derivation.columns import UNKNOWN, Pointer, Value, blurred, is_array, truth
from progsmith.execution.derivation.flow import TooComplex
from progsmith.execution.derivation.tree import (
    ID_FUNCTIONS,
    SIZE_FUNCTIONS,
    Kernel,
    Node,
    Slot,
    deep_recursion,
    is_barrier,
)
from progsmith.execution.launch import Launch

Mask = NDArray[np.bool_] | None
"""The work-items that get to a place. None if none does."""

# In operations: for the kernel, for all its loops, for one loop, and for one that shares nothing.
_MOST_EFFORT, _LOOPS_EFFORT, _LOOP_EFFORT, _IDLE_LOOP_EFFORT = 100_000, 12_000, 3_000, 200
_LEAST_TRIPS = 2


class Access(NamedTuple):
    node: Node
    offset: Value
    size: int
    writes: bool
    mask: NDArray[np.bool_]
    phase: int
    """How many barriers came before it."""


def _some(mask: NDArray[np.bool_]) -> Mask:
    return mask if mask.any() else None


def _union(*masks: Mask) -> Mask:
    reached = [mask for mask in masks if mask is not None]
    return np.logical_or.reduce(reached) if len(reached) > 1 else next(iter(reached), None)


class Simulation:
    """`ids` has a row of global ids for each of three axes. An operation `name` is `_name`."""

    @deep_recursion()
    def __init__(self, kernel: Kernel, launch: Launch, ids: NDArray[np.int64]) -> None:
        self.accesses: dict[Hashable, list[Access]] = defaultdict(list)
        """By region. A write to an unknown offset also stands for those that were left out."""
        self.divergent = False
        """Whether only a part of a work-group reaches some barrier."""
        self.complete = True
        """Whether it was run to its end, with every trip of its loops."""
        self.effort = 0
        self._kernel, self._values = kernel, _ids_and_sizes(launch, ids)
        groups = ids // np.array([(*launch.local_size, 1, 1)[:3]]).T
        self.groups = np.unique(np.ravel_multi_index(groups, groups.max(1) + 1), False, True)[1]
        self._everyone = np.ones(ids.shape[1], bool)
        self._mask: Mask = self._everyone
        self._shared = {*kernel.local_shapes} | {
            Slot(n) for n, a in enumerate(launch.arguments) if a.writable or a.kind == "local"
        }
        self._deadline, self._phase = float(_LOOPS_EFFORT), 0
        self._assigned: list[Hashable] = []
        self._touched: list[tuple[Hashable, Access]] = []
        self._jumps: dict[str, list[Mask]] = defaultdict(list)
        self._unsure = self._unsure_jumps = 0
        self._switched: tuple[Mask, Value, tuple[float, ...]] = (None, UNKNOWN, ())
        self._calls: list[str] = []
        with np.errstate(all="ignore"), suppress(TooComplex):
            self.run(kernel.constants.body)
            self._enter(kernel.name, _arguments(launch))
        for region, access in self._touched:
            self.accesses[region].append(access)

    def run(self, node: Node) -> Value:
        op = node.op
        if self._mask is None and op not in ("sequence", "case"):
            return UNKNOWN
        self.effort += 1
        if op == "number":
            return float(node.value)
        if op == "variable":
            return self._values.get(node.value, UNKNOWN)
        if self.effort > _MOST_EFFORT:
            self.complete = False
            raise TooComplex
        if op in columns.BINARY:
            left, right = self.run(node.args[0]), self.run(node.args[1])
            return columns.calculate(op, left, right, node.integer, node.unsigned)
        if op in ("&&", "||"):
            return self._either(node)
        if op == "!":
            return 1 - truth(self.run(node.args[0]))
        result = getattr(self, f"_{op}")(node)
        return UNKNOWN if result is None else result

    def _unknown(self, node: Node) -> None:
        return None

    def _set(self, node: Node) -> Value:
        value = self.run(node.args[0])
        if node.value not in self._shared:
            self._assign(node.value, value)
        return value

    def _assign(self, key: Hashable, value: Value) -> None:
        if self._mask is not self._everyone and key in self._values:
            value = columns.select(self._mask, value, self._values[key])
        self._values[key] = value
        self._assigned.append(key)

    def _forget(self, since: int, where: Value = True) -> None:
        """Of these work-items, the variables that were assigned since then."""
        self._assigned[since:] = dict.fromkeys(self._assigned[since:])
        for key in self._assigned[since:]:
            if key in self._values:
                self._values[key] = blurred(self._values[key], where)

    def _any(self, node: Node) -> Value:
        lanes = [columns.scalar(self.run(part)) for part in node.args]
        if len(lanes) <= 16 and any(lane is not UNKNOWN for lane in lanes):
            return np.array([lane * self._everyone for lane in lanes])
        return UNKNOWN

    def _lanes(self, node: Node) -> Value:
        vector = self.run(node.args[0])
        if not is_array(vector) or vector.ndim == 1:
            return vector
        return vector[node.value] if node.value in range(len(vector)) else UNKNOWN

    def _column(self, node: Node) -> Value:
        return self.run(node.args[0])

    def _cast(self, node: Node) -> Value:
        return columns.wrapped(self.run(node.args[0]), node.value, node.unsigned)

    def _sequence(self, node: Node) -> Value:
        result = UNKNOWN
        for part in node.args:
            result = self.run(part)
        return result

    def _split(self, holds: Value) -> tuple[Mask, Mask]:
        """The work-items for which a test may hold, and those for which it may not."""
        if (mask := self._mask) is None or not is_array(holds):
            return (mask if holds != 0 else None), (mask if holds != 1 else None)
        yes, no = _some(mask & (holds != 0)), _some(mask & (holds != 1))
        return (mask if no is None else yes), (mask if yes is None else no)

    def _either(self, node: Node) -> Value:
        left, mask, is_or = truth(self.run(node.args[0])), self._mask, node.op == "||"
        self._mask = self._split(left)[is_or]
        right, self._mask = truth(self.run(node.args[1])), mask
        return np.where((left == is_or) | (right == is_or), is_or, left * right + 0 * left)[()]

    def _if(self, node: Node) -> Value:
        holds, entry = truth(self.run(node.args[0])), self._mask
        starts = self._split(holds)
        if starts[0] is None or starts[1] is None:
            return self.run(node.args[2 if starts[0] is None else 1])
        both, results, ends = _some(starts[0] & starts[1]), [], []
        self._unsure += both is not None
        for start, branch in zip(starts, node.args[1:], strict=True):
            self._mask, since = start, len(self._assigned)
            results.append(self.run(branch))
            ends.append(self._mask)
            if both is not None:
                self._forget(since, both)
        self._unsure -= both is not None
        self._rejoin(entry, *ends)
        result = columns.select(starts[0], *results)
        return result if both is None else blurred(result, both)

    def _rejoin(self, entry: Mask, *ends: Mask) -> None:
        """The mask of everyone is known by its identity, which saves work and keeps scalars."""
        mask = _union(*ends)
        self._mask = entry if entry is self._everyone and mask is not None and mask.all() else mask

    def _leave(self, node: Node) -> None:
        for part in node.args:
            self._assign(("result", self._calls[-1]), self.run(part))
        self._jumps[node.op].append(self._mask)
        self._unsure_jumps += self._unsure
        self._mask = None

    _break = _continue = _return = _leave

    def _until(self, jump: str, body: Node) -> None:
        """Run the body, and take back the work-items that left it by this jump."""
        entry, outer, self._jumps[jump] = self._mask, self._jumps[jump], []
        self.run(body)
        jumped, self._jumps[jump] = self._jumps[jump], outer
        if jumped:
            self._rejoin(entry, self._mask, *jumped)

    def _switch(self, node: Node) -> None:
        value, entry, since = (
            columns.scalar(self.run(node.args[0])),
            self._mask,
            len(self._assigned),
        )
        outer, self._switched, self._mask = self._switched, (entry, value, node.value), None
        unsure = bool(np.isnan(value).any())
        self._unsure += unsure
        self._until("break", node.args[1])
        self._unsure -= unsure
        self._switched, self._mask = outer, entry
        if unsure:
            self._forget(since)

    def _case(self, node: Node) -> None:
        entry, value, labels = self._switched
        if entry is not None:
            is_own = ~np.isin(value, labels) if node.value is None else value == node.value
            self._mask = _union(self._mask, _some(entry & (is_own | np.isnan(value))))
        self.run(node.args[0])

    def _loop(self, node: Node) -> None:
        entry, begun, deadline, jumps = self._mask, self.effort, self._deadline, self._unsure_jumps
        since, touched = len(self._assigned), len(self._touched)
        self._deadline = begun + max(min((deadline - begun) / 2, _LOOP_EFFORT), _IDLE_LOOP_EFFORT)
        outer, self._jumps["break"] = self._jumps["break"], (ends := [])
        unsure = False
        for trip in count():
            if trip or node.value.tests_first:
                self._mask, done = self._split(truth(self.run(node.args[0])))
                unsure |= self._mask is not None and done is not None and (self._mask & done).any()
                ends.append(done)
            idle = len(self._touched) == touched and self.effort - begun > _IDLE_LOOP_EFFORT
            spent = unsure or idle or self.effort > self._deadline
            if self._mask is None or (spent and trip >= _LEAST_TRIPS):
                break
            self._until("continue", node.args[1])
            self.run(node.args[2])
        if self._mask is not None:
            self.complete = False
            written = {region: a for region, a in self._touched[touched:] if a.writes}
            self._touched += [(at, a._replace(offset=UNKNOWN)) for at, a in written.items()]
        if self._mask is not None or unsure or self._unsure_jumps > jumps:
            self._forget(since)
        self._rejoin(entry, self._mask, *ends)
        self._deadline, self._jumps["break"] = deadline, outer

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
                self.divergent |= np.isin(self.groups[self._mask], self.groups[~self._mask]).any()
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
