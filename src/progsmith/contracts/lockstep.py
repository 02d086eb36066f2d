"""Interprets control flow and arithmetic for many work-items in lockstep, without their data.

A test on the data goes both ways, and of a long loop only some trips are run.
"""

from collections import defaultdict
from collections.abc import Collection
from itertools import count
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from progsmith.contracts import concrete, forms
from progsmith.contracts.abstract_interpreter import ENTERED_WHEN_DEAD, TooComplex
from progsmith.contracts.concrete import UNKNOWN, Value, calculate, is_array, truth, unknown_where
from progsmith.contracts.forms import NOTHING, LoweredLoop
from progsmith.contracts.intervals import Region
from progsmith.syntax import nodes
from progsmith.syntax.nodes import Break, Continue, Node, Operator, Return
from progsmith.syntax.traversal import Visitor, visits
from progsmith.syntax.types import Symbol

Mask = NDArray[np.bool_] | None
"""The work-items that get to a place. None if none does."""

# In operations: for the kernel, for all its loops, for one loop, and for one that shares nothing.
_MOST_EFFORT, _LOOPS_EFFORT, _LOOP_EFFORT, _IDLE_LOOP_EFFORT = 100_000, 12_000, 3_000, 200
_LEAST_TRIPS = 2
_EQUALITIES = (Operator.EQUAL, Operator.NOT_EQUAL)


class MemoryEvent(NamedTuple):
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


class LockstepInterpreter(Visitor[Value]):
    """A subclass adds memory and calls."""

    def __init__(self, items: int, values: dict[Region, Value], shared: Collection[Region]) -> None:
        """`shared` are the regions that work-items may write and others see."""
        self.effort = 0
        self.complete = True
        """Whether it was run to its end, with every trip of its loops."""
        self._values, self._shared = values, shared
        self._everyone = np.ones(items, bool)
        self._mask: Mask = self._everyone
        self._deadline = float(_LOOPS_EFFORT)
        self._assigned: list[Region] = []
        self._touched: list[tuple[Region, MemoryEvent]] = []
        self._jumps: dict[type[Node], list[Mask]] = defaultdict(list)
        # The tests on the data that enclose this place, and the jumps that were made within such.
        self._unsure = self._unsure_jumps = 0
        self._switched: tuple[Mask, Value, tuple[float, ...]] = (None, UNKNOWN, ())
        self._calls: list[Symbol] = []

    def visit(self, node: Node) -> Value:
        if self._mask is None and not isinstance(node, ENTERED_WHEN_DEAD):
            return UNKNOWN
        self.effort += 1
        if self.effort > _MOST_EFFORT:
            self.complete = False
            raise TooComplex
        result = self.methods[type(node)](self, node)
        return UNKNOWN if result is None else result

    @visits(nodes.Literal)
    def _literal(self, node: nodes.Literal) -> Value:
        return float(node.value)

    @visits(nodes.Reference)
    def _reference(self, node: nodes.Reference) -> Value:
        return self._values.get(node.symbol)

    @visits(nodes.Arithmetic, nodes.Comparison)
    def _binary(self, node: nodes.Binary) -> Value:
        return calculate(node.operator, self.visit(node.left), self.visit(node.right), node.type)

    @visits(nodes.Unary)
    def _not(self, node: nodes.Unary) -> Value:
        return 1 - truth(self.visit(node.operand))

    @visits(forms.SetVariable)
    def _set_variable(self, node: forms.SetVariable) -> Value:
        value = self.visit(node.value)
        if node.variable not in self._shared:
            self._assign(node.variable, value)
        return value

    def _assign(self, key: Region, value: Value) -> None:
        if self._mask is not self._everyone and key in self._values:
            value = concrete.select(self._mask, value, self._values[key])
        self._values[key] = value
        self._assigned.append(key)

    def _forget(self, since: int, where: Value = True) -> None:
        """For these work-items, forget the variables that were assigned since then."""
        self._assigned[since:] = dict.fromkeys(self._assigned[since:])
        for key in self._assigned[since:]:
            if key in self._values:
                self._values[key] = unknown_where(self._values[key], where)

    @visits(nodes.InitialiserList)
    def _vector(self, node: nodes.InitialiserList) -> Value:
        lanes = [concrete.scalar(self.visit(element)) for element in node.elements]
        if len(lanes) <= 16 and any(lane is not UNKNOWN for lane in lanes):
            return np.array([lane * self._everyone for lane in lanes])
        return UNKNOWN

    @visits(forms.Lane)
    def _lane(self, node: forms.Lane) -> Value:
        vector = self.visit(node.vector)
        if not is_array(vector) or vector.ndim == 1:
            return vector
        return vector[node.index] if node.index in range(len(vector)) else UNKNOWN

    @visits(forms.RowIndex)
    def _row_index(self, node: forms.RowIndex) -> Value:
        return self.visit(node.index)

    @visits(nodes.Cast)
    def _cast(self, node: nodes.Cast) -> Value:
        return concrete.wrapped(self.visit(node.operand), node.type.size, node.type.is_unsigned)

    @visits(forms.Sequence)
    def _sequence(self, node: forms.Sequence) -> Value:
        result = UNKNOWN
        for statement in node.statements:
            result = self.visit(statement)
        return result

    def _split(self, holds: Value) -> tuple[Mask, Mask]:
        """Return the work-items for which a test may hold, and those for which it may not."""
        if (mask := self._mask) is None or not is_array(holds):
            return (mask if holds != 0 else None), (mask if holds != 1 else None)
        yes, no = _some(mask & (holds != 0)), _some(mask & (holds != 1))
        return (mask if no is None else yes), (mask if yes is None else no)

    @visits(nodes.Logical)
    def _logical(self, node: nodes.Logical) -> Value:
        left, mask, is_or = truth(self.visit(node.left)), self._mask, node.operator is Operator.OR
        self._mask = self._split(left)[is_or]
        right, self._mask = truth(self.visit(node.right)), mask
        return np.where((left == is_or) | (right == is_or), is_or, left * right + 0 * left)[()]

    @visits(nodes.If, nodes.Conditional)
    def _if(self, node: nodes.If | nodes.Conditional) -> Value:
        holds, entry = truth(self.visit(node.condition)), self._mask
        starts, branches = self._split(holds), (node.then, node.otherwise or NOTHING)
        if starts[0] is None or starts[1] is None:
            return self.visit(branches[starts[0] is None])
        both, results, ends = _some(starts[0] & starts[1]), [], []
        self._unsure += both is not None
        for start, branch in zip(starts, branches, strict=True):
            self._mask, since = start, len(self._assigned)
            results.append(self.visit(branch))
            ends.append(self._mask)
            if both is not None:
                self._forget(since, both)
        self._unsure -= both is not None
        self._rejoin(entry, *ends)
        result = concrete.select(starts[0], *results)
        return result if both is None else unknown_where(result, both)

    def _rejoin(self, entry: Mask, *ends: Mask) -> None:
        """The mask of everyone is known by its identity, which saves work and keeps scalars."""
        mask = _union(*ends)
        self._mask = entry if entry is self._everyone and mask is not None and mask.all() else mask

    @visits(Break, Continue, Return)
    def _jump(self, node: Node) -> None:
        if isinstance(node, Return) and node.value:  # A function's own symbol holds its result.
            self._assign(self._calls[-1], self.visit(node.value))
        self._jumps[type(node)].append(self._mask)
        self._unsure_jumps += self._unsure
        self._mask = None

    def _until(self, jump: type[Node], body: Node) -> None:
        """Run the body, and take back the work-items that left it by this jump."""
        entry, outer, self._jumps[jump] = self._mask, self._jumps[jump], []
        self.visit(body)
        jumped, self._jumps[jump] = self._jumps[jump], outer
        if jumped:
            self._rejoin(entry, self._mask, *jumped)

    @visits(forms.IndexedSwitch)
    def _switch(self, node: forms.IndexedSwitch) -> None:
        value = concrete.scalar(self.visit(node.selector))
        entry, since = self._mask, len(self._assigned)
        outer, self._switched, self._mask = self._switched, (entry, value, node.values), None
        unsure = bool(np.isnan(value).any())
        self._unsure += unsure
        self._until(Break, node.body)
        self._unsure -= unsure
        self._switched, self._mask = outer, entry
        if unsure:
            self._forget(since)

    @visits(nodes.Case)
    def _case(self, node: nodes.Case) -> None:
        entry, value, labels = self._switched
        if entry is not None:
            is_own = ~np.isin(value, labels) if node.value is None else value == node.value
            self._mask = _union(self._mask, _some(entry & (is_own | np.isnan(value))))
        self.visit(node.body)

    @visits(LoweredLoop)
    def _loop(self, node: LoweredLoop) -> None:
        entry, deadline, jumps = self._mask, self._deadline, self._unsure_jumps
        since, touched = len(self._assigned), len(self._touched)
        allowance = max(min((deadline - self.effort) / 2, _LOOP_EFFORT), _IDLE_LOOP_EFFORT)
        outer, self._jumps[Break] = self._jumps[Break], []
        history = self._trips(node, allowance)
        if is_cut := self._mask is not None:
            self.complete = False
            written = {region: a for region, a in self._touched[touched:] if a.writes}
            self._touched += [(at, a._replace(offset=UNKNOWN)) for at, a in written.items()]
            # Skipping trips cannot miss the end of a loop whose test is an inequality.
            test = node.condition
            is_bounded = isinstance(test, nodes.Comparison) and test.operator not in _EQUALITIES
            if is_bounded and len(self._touched) > touched and len(history) > _LEAST_TRIPS + 1:
                self._sample_trips(node, history, allowance / 2)
        if is_cut or self._unsure_jumps > jumps:
            self._forget(since)
        self._rejoin(entry, self._mask, *self._jumps[Break])
        self._deadline, self._jumps[Break] = deadline, outer

    def _trips(self, loop: LoweredLoop, allowance: float) -> list[dict[Symbol, Value]]:
        """Run the first trips, and give the induction variables as they were before each test."""
        begun, touched, history = self.effort, len(self._touched), []
        self._deadline, unsure = begun + allowance, False
        for trip in count():
            history.append(
                {key: self._values.get(key, UNKNOWN) for key in loop.induction_variables}
            )
            if trip or loop.tests_first:
                unsure |= self._test(loop)
            idle = len(self._touched) == touched and self.effort - begun > _IDLE_LOOP_EFFORT
            spent = unsure or idle or self.effort > self._deadline
            if self._mask is None or (spent and trip >= _LEAST_TRIPS):
                break
            self._trip(loop)
        return history

    def _sample_trips(
        self, loop: LoweredLoop, history: list[dict[Symbol, Value]], allowance: float
    ) -> None:
        """Run every nth trip after the first n. Then two of the trips are at any distance."""
        strides = {
            key: concrete.step(*(trip[key] for trip in history[-3:])) * (len(history) - 2.0)
            for key in loop.induction_variables
        }
        self._deadline, unsure = self.effort + allowance, False
        while self._mask is not None and not unsure and self.effort < self._deadline:
            self._trip(loop)
            for key, stride in strides.items():
                self._assign(key, calculate(Operator.ADD, self._values.get(key, UNKNOWN), stride))
            unsure = self._test(loop)

    def _test(self, loop: LoweredLoop) -> bool:
        """Let out the work-items that may be done, and tell if that depends on the data."""
        self._mask, done = self._split(truth(self.visit(loop.condition)))
        self._jumps[Break].append(done)
        unsure = self._mask is not None and done is not None and bool((self._mask & done).any())
        self._unsure_jumps += unsure
        return unsure

    def _trip(self, loop: LoweredLoop) -> None:
        self._until(Continue, loop.body)
        self.visit(loop.step)
