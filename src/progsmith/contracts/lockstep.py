"""Runs statements for many work-items at once, without data.

A test on the data goes both ways, and of a long loop only some trips are run.
"""

from collections import defaultdict
from collections.abc import Collection, Hashable
from itertools import count
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from progsmith.contracts import columns
from progsmith.contracts.columns import (
    UNKNOWN,
    Value,
    blurred,
    calculate,
    is_array,
    truth,
)
from progsmith.contracts.flow import TooComplex
from progsmith.contracts.tree import Node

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


class Lockstep:
    """Control flow and arithmetic. An operation `name` is the method `_name`."""

    def __init__(
        self, items: int, values: dict[Hashable, Value], shared: Collection[Hashable]
    ) -> None:
        """`shared` are the regions that work-items may write and others see."""
        self.effort = 0
        self.complete = True
        """Whether it was run to its end, with every trip of its loops."""
        self._values, self._shared = values, shared
        self._everyone = np.ones(items, bool)
        self._mask: Mask = self._everyone
        self._deadline = float(_LOOPS_EFFORT)
        self._assigned: list[Hashable] = []
        self._touched: list[tuple[Hashable, Access]] = []
        self._jumps: dict[str, list[Mask]] = defaultdict(list)
        # The tests on the data that enclose this place, and the jumps that were made within such.
        self._unsure = self._unsure_jumps = 0
        self._switched: tuple[Mask, Value, tuple[float, ...]] = (None, UNKNOWN, ())
        self._calls: list[str] = []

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
            return calculate(op, left, right, node.integer, node.unsigned)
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
        entry, deadline, jumps = self._mask, self._deadline, self._unsure_jumps
        since, touched = len(self._assigned), len(self._touched)
        allowance = max(min((deadline - self.effort) / 2, _LOOP_EFFORT), _IDLE_LOOP_EFFORT)
        outer, self._jumps["break"] = self._jumps["break"], []
        history = self._trips(node, allowance)
        if is_cut := self._mask is not None:
            self.complete = False
            written = {region: a for region, a in self._touched[touched:] if a.writes}
            self._touched += [(at, a._replace(offset=UNKNOWN)) for at, a in written.items()]
            is_bounded = node.args[0].op in ("<", "<=", ">", ">=")  # A leap cannot pass its end.
            if is_bounded and len(self._touched) > touched and len(history) > _LEAST_TRIPS + 1:
                self._leaps(node, history, allowance / 2)
        if is_cut or self._unsure_jumps > jumps:
            self._forget(since)
        self._rejoin(entry, self._mask, *self._jumps["break"])
        self._deadline, self._jumps["break"] = deadline, outer

    def _trips(self, loop: Node, allowance: float) -> list[dict[Hashable, Value]]:
        """Run the first trips, and give the counters as they were before each test."""
        begun, touched, history = self.effort, len(self._touched), []
        self._deadline, unsure = begun + allowance, False
        for trip in count():
            history.append({key: self._values.get(key, UNKNOWN) for key in loop.value.counters})
            if trip or loop.value.tests_first:
                unsure |= self._test(loop)
            idle = len(self._touched) == touched and self.effort - begun > _IDLE_LOOP_EFFORT
            spent = unsure or idle or self.effort > self._deadline
            if self._mask is None or (spent and trip >= _LEAST_TRIPS):
                break
            self._trip(loop)
        return history

    def _leaps(self, loop: Node, history: list[dict[Hashable, Value]], allowance: float) -> None:
        """Run every nth trip after the first n. Then two of the trips are at any distance."""
        leaps = {
            key: calculate("*", columns.step(*(h[key] for h in history[-3:])), len(history) - 2.0)
            for key in loop.value.counters
        }
        self._deadline, unsure = self.effort + allowance, False
        while self._mask is not None and not unsure and self.effort < self._deadline:
            self._trip(loop)
            for key, leap in leaps.items():
                self._assign(key, calculate("+", self._values.get(key, UNKNOWN), leap))
            unsure = self._test(loop)

    def _test(self, loop: Node) -> bool:
        """Let out the work-items that may be done. True if for some it depends on the data."""
        self._mask, done = self._split(truth(self.run(loop.args[0])))
        self._jumps["break"].append(done)
        unsure = self._mask is not None and done is not None and bool((self._mask & done).any())
        self._unsure_jumps += unsure
        return unsure

    def _trip(self, loop: Node) -> None:
        self._until("continue", loop.args[1])
        self.run(loop.args[2])
