"""Follows a kernel under one launch, and notes what memory it touches."""

import math
from collections.abc import Hashable
from dataclasses import dataclass

from progsmith.contracts import spans
from progsmith.contracts.flow import Exits, Flow, TooComplex
from progsmith.contracts.launch import Launch
from progsmith.contracts.narrowing import merged
from progsmith.contracts.spans import (
    ANY_ID,
    ANYTHING,
    FIRST_ARGUMENT,
    GROUP_BITS,
    LOCAL_BITS,
    MEMORY,
    Span,
    calculate,
    join,
)
from progsmith.contracts.tree import (
    ID_FUNCTIONS,
    SIZE_FUNCTIONS,
    Kernel,
    Node,
    Slot,
    deep_recursion,
)

_MOST_EFFORT, _MOST_PASSES = 400_000, 4


@dataclass
class Reach:
    """The bytes of a region that are touched; for an image, the coordinates."""

    first_read: float = 0
    first_written: float = 0
    end: float = 0
    offset: int = 0
    """Where the access is that reaches furthest."""
    vague: bool = False
    """Whether some access has no bound."""


@dataclass(frozen=True)
class Clash:
    """A store that several work-items make to one element, with different effects."""

    offset: int
    argument: str
    accumulates: bool


class Trace(Flow):
    """Of the launch, it uses the sizes of the range and the values of the arguments."""

    @deep_recursion()
    def __init__(self, kernel: Kernel, launch: Launch) -> None:
        super().__init__(_MOST_EFFORT + _MOST_PASSES * len(kernel.nodes))
        self._kernel, self._launch = kernel, launch
        self.reaches = [Reach() for _ in launch.arguments]
        self.shares: dict[Node, float] = {}
        """For each store to global memory that is reached, the part of the work-items that do."""
        self.accesses: dict[Node, int] = {}
        """For each access that is reached, what its address and its being reached depend on."""
        self.written: dict[Node, Span] = {}
        self.overruns: dict[int, bool] = {}
        """Where an array of fixed size may be left, and whether it surely is."""
        self.leaves_rows = False
        """Whether an index may run past its row in an array of several dimensions."""
        self.clashes: dict[Node, Clash] = {}
        self.stored = 0
        """What the stores to global memory depend on."""
        self.last_store = 0
        self.early_stores: list[int] = []
        self.complete = True
        """Whether it was followed to its end, and into every call."""
        self._varying = self._parallel = 0
        self._calls: set[str] = set()
        self._set_ids()
        try:
            self.run(kernel.constants.body)
            self._enter(kernel.name, list(map(self._argument, range(len(launch.arguments)))))
        except TooComplex:
            self.complete = False
        for reach in self.reaches:
            reach.vague |= not self.complete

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
                self.state.values[ID_FUNCTIONS[n], axis] = Span(0, size - 1, bits[n])
                self.state.values[SIZE_FUNCTIONS[n], axis] = Span(size, size)
            self._parallel |= group_bit
            self._varying |= group_bit | local_bit

    def _argument(self, index: int) -> Span:
        argument = self._launch.arguments[index]
        if argument.kind != "value":
            return Span(0, 0, 0, Slot(index))
        integer = any(not of.startswith("float") for _, of, _ in argument.fields)
        low, high = argument.integers if integer else argument.floats
        return Span(low, high, FIRST_ARGUMENT << index)

    def _enter(self, name: str, args: list[Span]) -> Span:
        self.complete &= name not in self._calls
        if name in self._calls or not self.state:
            return ANYTHING
        function, share, control = (
            self._kernel.functions[name],
            self.state.share,
            self.state.control,
        )
        self.state.values.update(zip(function.parameters, args, strict=False))
        outer, self._exits, departed = self._exits, Exits(), self._departed
        self._calls.add(name)
        self.run(function.body)
        self._calls.remove(name)
        exits, self._exits, self._departed = self._exits, outer, departed
        self.state = merged(self.state, *exits.states.get("return", ()))
        if self.state:
            self.state.share, self.state.control = share, control
        result, *others = exits.results or [ANYTHING]
        for other in others:
            result = join(result, other)
        return result

    def _address(self, node: Node) -> Span:
        return Span(0, 0, 0, node.value)

    def _column(self, node: Node) -> Span:
        index = self.run(node.args[0])
        self.leaves_rows |= index.high >= node.value and not index.sources & MEMORY
        return index

    def _load(self, node: Node) -> Span:
        return self._read(node, self.run(node.args[0]), node.value)

    def _store(self, node: Node) -> Span:
        address, value = self.run(node.args[0]), self.run(node.args[1])
        self._write(node, address, node.value, value)
        self._note_clash(node, address, value)
        return value

    def _atomic(self, node: Node) -> Span:
        (size, effect), address, new = node.value, self.run(node.args[0]), self.run(node.args[1])
        old = self._read(node, address, size)
        if effect in ("+", "-"):
            total = calculate("*", new, Span(0, self._launch.work_items * self._repeats))
            new = calculate(effect, old, total)
        if effect:
            self._write(node, address, size, new)
        return join(old, new).on(ANY_ID | MEMORY)

    def _note_clash(self, store: Node, address: Span, value: Span) -> None:
        if not isinstance(address.region, Slot):
            return
        argument, new = self._launch.arguments[address.region.index], store.args[1]
        accumulates = new.op in ("+", "-", "*") and any(
            part.op == "load" and part.args[0].spelled_like(store.args[0]) for part in new.args
        )
        # Either the address ignores a dimension, or there are more work-items than places.
        alike = self._parallel & ~(address.sources | self.control)
        places = (address.high - address.low) / store.value + 1
        if not self.control & ANY_ID and places < self._launch.work_items:
            alike = self._varying
        if argument.kind == "global" and alike and (accumulates or value.sources & alike):
            self.clashes[store] = Clash(store.offset, argument.name, accumulates)

    def _read(self, node: Node, address: Span, size: float) -> Span:
        self._touch(node, address, size, writes=False)
        value = self.state.values.get(address.region) if self.state else None
        if value and self._is_local(address.region):  # One place is the same to a whole group.
            value = value._replace(sources=value.sources & ~sum(LOCAL_BITS))
        if not isinstance(address.region, Slot):
            return (value or ANYTHING).on(address.sources)
        argument = self._launch.arguments[address.region.index]
        if argument.kind != "local":
            kinds = {of.startswith("float") for _, of, _ in argument.fields}
            bounds = argument.integers if node.integer else argument.floats
            given = Span(*bounds) if (not node.integer) in kinds else ANYTHING
            value = join(value, given) if value else given
        sources = address.sources | MEMORY | FIRST_ARGUMENT << address.region.index
        return (value or ANYTHING).on(sources)

    def _is_local(self, region: Hashable) -> bool:
        if isinstance(region, Slot):
            return self._launch.arguments[region.index].kind == "local"
        return region in self._kernel.local_shapes

    def _write(self, node: Node, address: Span, size: float, value: Span) -> None:
        self._touch(node, address, size, writes=True)
        region, self.written[node] = address.region, join(self.written.get(node, value), value)
        if (
            self.state
            and isinstance(region, Slot)
            and self._launch.arguments[region.index].writable
        ):
            self.shares[node] = max(self.shares.get(node, 0), self.state.share)
            self.stored |= value.sources | address.sources | self.control
            self.last_store = node.offset
        if self.state and region is not None:
            known, value = self.state.values.get(address.region), value.on(self.state.control)
            self.state.values[address.region] = join(known, value) if known else value

    def _touch(self, node: Node, address: Span, size: float, *, writes: bool) -> None:
        self.steering |= address.sources
        region: Hashable = address.region
        low, end = address.low, address.high + size
        if not self.state:
            return
        self.accesses[node] = self.accesses.get(node, 0) | address.sources | self.control
        if isinstance(region, Slot):
            reach = self.reaches[region.index]
            reach.vague |= not math.isfinite(end - low)
            if reach.end < end < math.inf:
                reach.end, reach.offset = end, node.offset
            if math.isfinite(low) and writes:
                reach.first_written = min(reach.first_written, low)
                self.early_stores += [node.offset] * (low < 0)
            elif math.isfinite(low):
                reach.first_read = min(reach.first_read, low)
        elif (length := self._kernel.array_bytes.get(region)) and (low < 0 or end > length):
            self.overruns[node.offset] = address.high < 0 or low + size > length

    def _call(self, node: Node) -> Span | None:
        (name, size), args = node.value, [self.run(arg) for arg in node.args]
        if name in self._kernel.functions:
            return self._enter(name, args)
        if not self.state:
            return None
        if name in ID_FUNCTIONS or name in SIZE_FUNCTIONS:
            axes = [
                self.state.values[name, n] for n in range(3) if args[0].low <= n <= args[0].high
            ]
            return join(join(axes[0], axes[len(axes) // 2]), axes[-1]) if axes else Span(0, 1)
        if name == "get_global_offset":
            return Span(0, 0)
        if name == "get_work_dim":
            return Span(*[len(self._launch.global_size)] * 2)
        if "_image" in name:
            return self._image(node, name, args)
        if any(arg.region is not None for arg in args):
            return self._through_pointers(node, name, size, args)
        result = spans.builtin(name, args)
        return spans.wrapped(result, 8, node.unsigned) if node.integer else result

    def _image(self, node: Node, name: str, args: list[Span]) -> Span | None:
        if name.startswith("get_image"):
            return Span(*[max(self._launch.global_size)] * 2)
        # A sampler keeps a read within the image.
        place = Span(0, 0) if name.startswith("read") and len(args) > 2 else args[1]
        address = place._replace(region=args[0].region)
        if name.startswith("write"):
            self._write(node, address, 1, args[-1])
            return None
        return self._read(node, address, 1).on(args[-1].sources)

    def _through_pointers(self, node: Node, name: str, size: int, args: list[Span]) -> Span | None:
        if name.startswith("async_work_group"):
            length = size * args[2].high * (max(args[3].high, 1) if "strided" in name else 1)
            self._write(node, args[0], length, self._read(node, args[1], length))
        elif args[-1].region is not None and name not in ("printf", "wait_group_events"):
            self._write(node, args[-1], size, ANYTHING.on(args[0].sources))  # as `sincos` does
        return None
