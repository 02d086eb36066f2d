"""Objects, and the pointers into them.

An object holds typed cells, and no bytes. A pointer knows the array that it points into, so one
that leaves a member or a row is caught even if it stays within the object.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any

from progsmith.contracts.c import layout, numbers
from progsmith.contracts.c.faults import Fault, NotModelled, TooLong
from progsmith.syntax.types import Array, Floating, Integer, Pointer, Type


class Storage(Enum):
    AUTOMATIC, STATIC, ALLOCATED, INPUT = auto(), auto(), auto(), auto()


@dataclass(eq=False, slots=True)
class Block:
    """An object: a variable, a string literal, an allocation or a buffer of the caller's."""

    storage: Storage
    type: Type | None
    """A variable's own, or that of a buffer as an array. The first cast gives `void` one."""
    stop: int
    start: int = 0
    """The offsets of its two ends. A buffer's move out as far as pointers into it go."""
    name: str = ""
    room: tuple[int, int] | None = None
    """The indices between which a buffer can grow."""
    default: Callable[["Block", int, Type], Any] | None = None
    """Gives the value of a cell that has none yet. Without it, such a cell is uninitialised."""
    initial: dict[int, Any] = field(default_factory=dict)
    """What its cells held before the call, by offset."""
    cells: dict[int, Any] = field(default_factory=dict)
    """What has been written since."""
    is_alive: bool = True
    is_writable: bool = True

    def end(self) -> None:
        self.is_alive = self.is_writable = False


Address = tuple[Block, int, int, int, Any]
"""A block, an offset, the offsets between which it may move, and the type of the elements there.

This is a plain tuple for speed. The type is None while the block has none.
"""
Log = dict[tuple[Block, int], bool]
"""The cells that were touched, each with whether it was written."""

_NOWHERE = Block(Storage.STATIC, None, 0, is_writable=False)
NULL: Address = (_NOWHERE, 0, 0, 0, None)


def zero(_block: Block, _offset: int, of: Type) -> Any:
    return NULL if isinstance(of, Pointer) else 0.0 if isinstance(of, Floating) else 0


def whole(block: Block) -> Address:
    """Give the address of a variable."""
    return block, 0, 0, block.stop, block.type


def first_element(block: Block, element: Type | None) -> Address:
    """Give a pointer to the start of a buffer, whose type this settles if it has none."""
    if block.type is None and element:
        block.type = Array(element, None)
    if not isinstance(block.type, Array):
        return block, 0, 0, block.stop, None
    element = block.type.element
    if not block.room:
        return block, 0, 0, block.stop, element
    block.stop = max(block.stop, element.size)
    return block, 0, block.room[0] * element.size, block.room[1] * element.size, element


def reach(pointer: Address, step: int, size: int) -> Address:
    """Move a pointer by some bytes, to a place where `size` more must lie within its array."""
    block, offset, low, high, element = pointer
    offset += step
    if offset < low or offset + size > high or block is _NOWHERE:
        raise Fault("uses a null pointer" if block is _NOWHERE else "goes out of bounds")
    if offset + size > block.stop:
        block.stop = offset + size
    elif offset < block.start:
        block.start = offset
    return block, offset, low, high, element


def alive(pointer: Address) -> Address:
    if not pointer[0].is_alive:
        raise Fault("uses a pointer to an object that is gone")
    return pointer


def cast(pointer: Address, target: Type) -> Address:
    """Convert a pointer to one that points to `target`."""
    if pointer is NULL or not target.size:
        return pointer
    if pointer[4] is None:
        pointer = first_element(pointer[0], target)
    _, offset, low, _, element = pointer
    if target in (layout.CHAR, layout.BYTE):
        return pointer
    if (offset - low) % target.size or not (element == target or _are_twins(element, target)):
        raise Fault("points to an object as one of another type")
    return pointer


def _are_twins(one: Type, other: Type) -> bool:
    """Say whether two types differ only in their sign."""
    if not (isinstance(one, Integer) and isinstance(other, Integer)):
        return False
    return one.name.removeprefix("unsigned ") == other.name.removeprefix("unsigned ")


def _twin_conversion(source: Type, target: Type) -> Callable[[int], int]:
    if not _are_twins(source, target):
        raise NotModelled("the bytes of an object")
    return numbers.conversion(source, target) or int


def distance(one: Address, other: Address) -> int:
    if alive(one)[0] is not other[0] or one[2:4] != other[2:4] or one is NULL:
        raise Fault("orders or subtracts pointers into different arrays")
    return one[1] - other[1]


def are_equal(one: Address, other: Address) -> bool:
    if alive(one)[0] is alive(other)[0] or one is NULL or other is NULL:
        return one[0] is other[0] and one[1] == other[1]
    if not (one[0].is_writable or other[0].is_writable):
        raise Fault("compares constants, which may share their storage")
    for pointer in (one, other):  # One object's end may be another's start.
        if pointer[4] is not None:
            reach(pointer, 0, 1)
    return False


def pointers_from(blocks: Iterable[Block]) -> Iterator[tuple[Block, int, Address]]:
    """Yield each pointer that can be reached from the blocks, after its own block and offset."""
    pending = list(blocks)
    seen = set(pending)
    for block in pending:
        for offset, value in (block.initial | block.cells).items() if block.is_alive else ():
            if isinstance(value, tuple):
                yield block, offset, value
                if value[0] not in seen:
                    seen.add(value[0])
                    pending.append(value[0])


class Memory:
    """Reads and writes cells, at addresses that `reach` has checked."""

    def __init__(self) -> None:
        self.log: Log | None = None
        self.allocated: list[Block] = []
        self.steps_left = 0

    def spend(self, steps: int) -> None:
        self.steps_left -= steps
        if self.steps_left < 0:
            raise TooLong

    def load(self, place: Address, of: Type) -> Any:
        block, offset, _, _, actual = place
        if not block.is_alive:
            alive(place)
        if actual is not of and actual != of:
            return _twin_conversion(actual, of)(self.load(place, actual))
        if self.log is not None:
            self.log.setdefault((block, offset), False)
        if (value := block.cells.get(offset)) is None:
            value = block.initial.get(offset)
        if value is not None:
            return value
        if not block.default:
            raise Fault("reads uninitialised memory")
        value = block.initial[offset] = block.default(block, offset, of)
        return value

    def store(self, place: Address, of: Type, value: Any) -> None:
        block, offset, _, _, actual = place
        if not block.is_writable:
            alive(place)
            raise Fault("writes to a constant")
        if self.log is not None:
            self.log[block, offset] = True
        is_same = actual is of or actual == of
        block.cells[offset] = value if is_same else _twin_conversion(of, actual)(value)

    def load_all(self, place: Address, cells: list[tuple[int, Type]]) -> list[Any]:
        """Read several cells, each given by its distance from the place and its type."""
        self.spend(len(cells) // 2)
        return [self.load((place[0], place[1] + at, 0, 0, of), of) for at, of in cells]

    def store_all(self, place: Address, cells: list[tuple[int, Type]], values: list[Any]) -> None:
        self.spend(len(cells) // 2)
        for (at, of), value in zip(cells, values, strict=True):
            self.store((place[0], place[1] + at, 0, 0, of), of, value)
