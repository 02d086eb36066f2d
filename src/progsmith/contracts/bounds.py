"""Bounds the memory that a kernel touches under one launch, by abstract interpretation."""

import math
from dataclasses import dataclass
from functools import reduce

from progsmith.contracts import forms, intervals
from progsmith.contracts.abstract_interpreter import (
    AbstractInterpreter,
    Exits,
    TooComplex,
    is_integer,
)
from progsmith.contracts.builtins import Effect
from progsmith.contracts.forms import IDS, RANGE_VARIABLES, SIZES, BuiltinCall, Kernel, Query
from progsmith.contracts.intervals import (
    ANY_ID,
    ANYTHING,
    FIRST_ARGUMENT,
    GROUP_BITS,
    LOCAL_BITS,
    MEMORY,
    ArgumentRegion,
    Interval,
    Region,
    calculate,
    join,
)
from progsmith.contracts.launch import Launch
from progsmith.contracts.states import join_states
from progsmith.syntax import nodes
from progsmith.syntax.nodes import Expression, Node, Operator
from progsmith.syntax.traversal import are_equal, deep_recursion, visits
from progsmith.syntax.types import Symbol

_ACCUMULATING = (Operator.ADD, Operator.SUBTRACT, Operator.MULTIPLY)
_ON_IMAGES = (Effect.READ_IMAGE, Effect.WRITE_IMAGE, Effect.MEASURE_IMAGE)
_MOST_EFFORT, _MOST_PASSES = 400_000, 4


@dataclass
class Footprint:
    """The bytes of a region that are touched; for an image, the coordinates."""

    first_read: float = 0
    first_written: float = 0
    end: float = 0
    offset: int = 0
    """Where the access is that reaches furthest."""
    is_unbounded: bool = False
    """Whether some access has no bound."""


@dataclass(frozen=True)
class WriteConflict:
    """A store that several work-items make to one element, with different effects."""

    offset: int
    argument: str
    accumulates: bool


class BoundsAnalysis(AbstractInterpreter):
    """It runs when it is made. It needs only the launch's range and its arguments' values."""

    @deep_recursion()
    def __init__(self, kernel: Kernel, launch: Launch) -> None:
        super().__init__(_MOST_EFFORT + _MOST_PASSES * len(kernel.nodes))
        self._kernel, self._launch = kernel, launch
        self.footprints = [Footprint() for _ in launch.arguments]
        self.store_fractions: dict[Node, float] = {}
        """For each store to global memory that is reached, the fraction of work-items that do."""
        self.accesses: dict[Node, int] = {}
        """For each access that is reached, what its address and its being reached depend on."""
        self.written: dict[Node, Interval] = {}
        self.overruns: dict[int, bool] = {}
        """Where an array of fixed size may be left, and whether it surely is."""
        self.leaves_rows = False
        """Whether an index may run past its row in an array of several dimensions."""
        self.write_conflicts: dict[Node, WriteConflict] = {}
        self.store_dependencies = 0
        """What the stores to global memory depend on."""
        self.last_store = 0
        self.early_stores: list[int] = []
        self.complete = True
        """Whether it was followed to its end, and into every call."""
        self._varying = self._parallel = 0
        self._calls: set[Symbol] = set()
        self._set_ids()
        try:
            self.visit(kernel.globals.body)
            self._enter(kernel.symbol, list(map(self._argument, range(len(launch.arguments)))))
        except TooComplex:
            self.complete = False
        for footprint in self.footprints:
            footprint.is_unbounded |= not self.complete

    def _set_ids(self) -> None:
        """An id that is always zero depends on nothing."""
        assert self.state
        for axis in range(3):
            items, local = (
                (*s, 1, 1)[axis] for s in (self._launch.global_size, self._launch.local_size)
            )
            group_bit, local_bit = (
                GROUP_BITS[axis] * (items > local),
                LOCAL_BITS[axis] * (local > 1),
            )
            sizes = (items, local, items // local)
            bits = (group_bit | local_bit, local_bit, group_bit)
            for n, size in enumerate(sizes):
                self.state.values[RANGE_VARIABLES[IDS[n], axis]] = Interval(0, size - 1, bits[n])
                self.state.values[RANGE_VARIABLES[SIZES[n], axis]] = Interval(size, size)
            self._parallel |= group_bit
            self._varying |= group_bit | local_bit

    def _argument(self, index: int) -> Interval:
        argument = self._launch.arguments[index]
        if argument.kind != "value":
            return Interval(0, 0, 0, ArgumentRegion(index))
        integer = any(not of.startswith("float") for _, of, _ in argument.fields)
        low, high = argument.integers if integer else argument.floats
        return Interval(low, high, FIRST_ARGUMENT << index)

    def _enter(self, symbol: Symbol, args: list[Interval]) -> Interval:
        self.complete &= symbol not in self._calls
        if symbol in self._calls or not self.state:
            return ANYTHING
        function, fraction, control = (
            self._kernel.functions[symbol],
            self.state.fraction,
            self.state.control,
        )
        self.state.values.update(zip(function.parameters, args, strict=False))
        outer, self._exits, departed = self._exits, Exits(), self._departed
        self._calls.add(symbol)
        self.visit(function.body)
        self._calls.remove(symbol)
        exits, self._exits, self._departed = self._exits, outer, departed
        self.state = join_states(self.state, *exits.states.get(nodes.Return, ()))
        if self.state:
            self.state.fraction, self.state.control = fraction, control
        return reduce(join, exits.results or [ANYTHING])

    @visits(forms.AddressOf)
    def _address(self, node: forms.AddressOf) -> Interval:
        return Interval(0, 0, 0, node.variable)

    @visits(forms.RowIndex)
    def _row_index(self, node: forms.RowIndex) -> Interval:
        index = self.visit(node.index)
        self.leaves_rows |= index.high >= node.length and not index.dependencies & MEMORY
        return index

    @visits(forms.Load)
    def _load(self, node: forms.Load) -> Interval:
        return self._read(node, self.visit(node.address), node.size)

    @visits(forms.Store)
    def _store(self, node: forms.Store) -> Interval:
        address, value = self.visit(node.address), self.visit(node.value)
        self._write(node, address, node.size, value)
        self._note_write_conflict(node, address, value)
        return value

    @visits(forms.AtomicAccess)
    def _atomic(self, node: forms.AtomicAccess) -> Interval:
        address, new = self.visit(node.address), self.visit(node.value)
        old = self._read(node, address, node.size)
        if node.operator:
            updates = Interval(0, self._launch.work_items * self._repeats)
            new = calculate(node.operator, old, calculate(Operator.MULTIPLY, new, updates))
        if node.writes:
            self._write(node, address, node.size, new)
        return join(old, new).depending_on(ANY_ID | MEMORY)

    def _note_write_conflict(self, store: forms.Store, address: Interval, value: Interval) -> None:
        if not isinstance(address.region, ArgumentRegion):
            return
        argument, new = self._launch.arguments[address.region.position], store.value
        accumulates = (
            isinstance(new, nodes.Arithmetic)
            and new.operator in _ACCUMULATING
            and any(
                isinstance(part, forms.Load) and are_equal(part.address, store.address)
                for part in (new.left, new.right)
            )
        )
        # Either the address ignores a dimension, or there are more work-items than places.
        alike = self._parallel & ~(address.dependencies | self.control)
        places = (address.high - address.low) / store.size + 1
        if not self.control & ANY_ID and places < self._launch.work_items:
            alike = self._varying
        if argument.kind == "global" and alike and (accumulates or value.dependencies & alike):
            self.write_conflicts[store] = WriteConflict(
                store.span.start, argument.name, accumulates
            )

    def _read(self, node: Expression, address: Interval, size: float) -> Interval:
        self._touch(node, address, size, writes=False)
        value = self.state.values.get(address.region) if self.state else None
        if value and self._is_local(address.region):  # One place is the same to a whole group.
            value = value._replace(dependencies=value.dependencies & ~sum(LOCAL_BITS))
        if not isinstance(address.region, ArgumentRegion):
            return (value or ANYTHING).depending_on(address.dependencies)
        argument = self._launch.arguments[address.region.position]
        if argument.kind != "local":
            kinds = {of.startswith("float") for _, of, _ in argument.fields}
            bounds = argument.integers if is_integer(node) else argument.floats
            given = Interval(*bounds) if (not is_integer(node)) in kinds else ANYTHING
            value = join(value, given) if value else given
        dependencies = address.dependencies | MEMORY | FIRST_ARGUMENT << address.region.position
        return (value or ANYTHING).depending_on(dependencies)

    def _is_local(self, region: Region) -> bool:
        if isinstance(region, ArgumentRegion):
            return self._launch.arguments[region.position].kind == "local"
        return region in self._kernel.local_shapes

    def _write(self, node: Node, address: Interval, size: float, value: Interval) -> None:
        self._touch(node, address, size, writes=True)
        region, self.written[node] = address.region, join(self.written.get(node, value), value)
        if (
            self.state
            and isinstance(region, ArgumentRegion)
            and self._launch.arguments[region.position].writable
        ):
            self.store_fractions[node] = max(self.store_fractions.get(node, 0), self.state.fraction)
            self.store_dependencies |= value.dependencies | address.dependencies | self.control
            self.last_store = node.span.start
        if self.state and region is not None:
            known, value = (
                self.state.values.get(address.region),
                value.depending_on(self.state.control),
            )
            self.state.values[address.region] = join(known, value) if known else value

    def _touch(self, node: Node, address: Interval, size: float, *, writes: bool) -> None:
        self.relevant_inputs |= address.dependencies
        region = address.region
        low, end = address.low, address.high + size
        if not self.state:
            return
        self.accesses[node] = self.accesses.get(node, 0) | address.dependencies | self.control
        if isinstance(region, ArgumentRegion):
            footprint = self.footprints[region.position]
            footprint.is_unbounded |= not math.isfinite(end - low)
            if footprint.end < end < math.inf:
                footprint.end, footprint.offset = end, node.span.start
            if math.isfinite(low) and writes:
                footprint.first_written = min(footprint.first_written, low)
                self.early_stores += [node.span.start] * (low < 0)
            elif math.isfinite(low):
                footprint.first_read = min(footprint.first_read, low)
        elif (length := self._kernel.array_bytes.get(region)) and (low < 0 or end > length):
            self.overruns[node.span.start] = address.high < 0 or low + size > length

    @visits(nodes.Call)
    def _call(self, node: nodes.Call) -> Interval:
        assert isinstance(node.callee, nodes.Reference)
        return self._enter(node.callee.symbol, [self.visit(arg) for arg in node.arguments])

    @visits(forms.RangeQuery)
    def _range_query(self, node: forms.RangeQuery) -> Interval | None:
        args = [self.visit(argument) for argument in node.arguments]
        if node.query is Query.GLOBAL_OFFSET:
            return Interval(0, 0)
        if node.query is Query.WORK_DIM:
            return intervals.exactly(len(self._launch.global_size))
        if not self.state:
            return None
        axes = [axis for axis in range(3) if args[0].low <= axis <= args[0].high]
        found = [self.state.values[RANGE_VARIABLES[node.query, axis]] for axis in axes]
        return reduce(join, found or [Interval(0, 1)])

    @visits(BuiltinCall)
    def _builtin(self, node: BuiltinCall) -> Interval | None:
        args, effect = [self.visit(argument) for argument in node.arguments], node.builtin.effect
        if not self.state:
            return None
        if effect in _ON_IMAGES:
            return self._image(node, args)
        if any(arg.region is not None for arg in args):
            self._through_pointers(node, args)
            return None
        result = node.builtin.on_intervals(*args)
        for arg in args:
            result = result.depending_on(arg.dependencies)
        return intervals.wrapped(result, 8, node.type.is_unsigned) if is_integer(node) else result

    def _image(self, node: BuiltinCall, args: list[Interval]) -> Interval | None:
        if (effect := node.builtin.effect) is Effect.MEASURE_IMAGE:
            return intervals.exactly(max(self._launch.global_size))
        # A sampler keeps a read within the image.
        place = Interval(0, 0) if effect is Effect.READ_IMAGE and len(args) > 2 else args[1]
        address = place._replace(region=args[0].region)
        if effect is Effect.WRITE_IMAGE:
            self._write(node, address, 1, args[-1])
            return None
        return self._read(node, address, 1).depending_on(args[-1].dependencies)

    def _through_pointers(self, node: BuiltinCall, args: list[Interval]) -> None:
        if (effect := node.builtin.effect) in (Effect.COPY, Effect.STRIDED_COPY):
            stride = max(args[3].high, 1) if effect is Effect.STRIDED_COPY else 1
            length = node.size * args[2].high * stride
            self._write(node, args[0], length, self._read(node, args[1], length))
        elif args[-1].region is not None and effect is not Effect.READ_ONLY:
            self._write(node, args[-1], node.size, ANYTHING.depending_on(args[0].dependencies))
