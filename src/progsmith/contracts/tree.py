"""The small language that kernels are lowered to. Addresses count bytes."""

import sys
from collections.abc import Hashable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from progsmith.contracts.launch import Argument

MAX_DEPTH = 2_000
"""The levels of clang's syntax tree, added up along a chain of calls."""
_FRAMES_PER_LEVEL = 16


class TooDeep(Exception):
    def __init__(self) -> None:
        super().__init__(f"it is nested more than {MAX_DEPTH:,} levels deep, progsmith's limit")


@contextmanager
def deep_recursion() -> Iterator[None]:
    """Room to recurse over any tree that was read.

    A call from Python to Python takes none of the machine's stack, but one through `map` or a
    generator does. So a recursive walk uses loops and list comprehensions.
    """
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(limit + _FRAMES_PER_LEVEL * MAX_DEPTH)
    try:
        yield
    finally:
        sys.setrecursionlimit(limit)


@dataclass(frozen=True, slots=True, eq=False)
class Node:
    """An operation. What `value` holds depends on it: a number, a variable, a name or a size.

    A node equals only itself, so it is a cheap key. No method recurses.
    """

    op: str
    args: tuple["Node", ...] = field(default=(), repr=False)
    value: Any = None
    integer: bool = True
    unsigned: bool = False
    offset: int = 0

    def walk(self) -> Iterator["Node"]:
        """Each node once, after its operands. `a[i] += x` has two ways to one address."""
        seen, pending = set(), [(self, False)]
        while pending:
            node, opened = pending.pop()
            if opened:
                yield node
            elif node not in seen:
                seen.add(node)
                pending += [(node, True), *((arg, False) for arg in node.args)]

    def spelled_like(self, other: "Node") -> bool:
        pending = [(self, other)]
        while pending:
            a, b = pending.pop()
            if (a.op, a.value, len(a.args)) != (b.op, b.value, len(b.args)):
                return False
            pending += zip(a.args, b.args, strict=True) if a is not b else ()
        return True

    def __reduce__(self) -> tuple[Any, ...]:
        places = {node: place for place, node in enumerate(self.walk())}
        rows = [
            (n.op, [places[arg] for arg in n.args], n.value, n.integer, n.unsigned, n.offset)
            for n in places
        ]
        return _unflattened, (rows,)


def _unflattened(rows: list[tuple[Any, ...]]) -> Node:
    nodes: list[Node] = []
    for op, places, *rest in rows:
        nodes.append(Node(op, tuple(nodes[place] for place in places), *rest))
    return nodes[-1]


def number(value: float) -> Node:
    return Node("number", value=value)


NOTHING = Node("sequence")
UNKNOWN = Node("unknown")
ID_FUNCTIONS = ("get_global_id", "get_local_id", "get_group_id")
SIZE_FUNCTIONS = ("get_global_size", "get_local_size", "get_num_groups")


def is_id(node: Node) -> bool:
    """An id is a variable, keyed by its function and its dimension, so that tests narrow it."""
    return node.op == "variable" and isinstance(node.value, tuple)


def is_barrier(node: Node) -> bool:
    return node.op == "call" and node.value[0] in ("barrier", "work_group_barrier")


class Loop(NamedTuple):
    """The value of a loop, whose operands are its test, its body and its step."""

    counters: frozenset[Hashable]
    """The variables that build on themselves."""
    geometric: bool
    """Whether the one that is tested is scaled."""
    tests_first: bool


@dataclass(frozen=True)
class Slot:
    """The region of memory that an argument points to. A variable's region is its key."""

    index: int


@dataclass(frozen=True)
class Function:
    parameters: tuple[Hashable, ...]
    body: Node
    depth: int
    numbers: tuple[int, ...]
    """The whole numbers that it states, each as often as it does."""


@dataclass(frozen=True)
class Kernel:
    name: str
    arguments: tuple[Argument, ...]
    """Their types. Sizes and values are not chosen yet."""
    unsupported: str
    """Why its arguments cannot be made, if so."""
    required_local_size: tuple[int, ...]
    functions: Mapping[str, Function]
    """Itself and all that it calls."""
    constants: Function
    """Initialises the program's variables."""
    array_bytes: Mapping[Hashable, int]
    local_shapes: Mapping[Hashable, tuple[int, ...]]
    """Of the variables in local memory. A scalar's is empty."""

    @cached_property
    def nodes(self) -> list[Node]:
        return list(self.walk())

    def walk(self) -> Iterator[Node]:
        for function in self.functions.values():
            yield from function.body.walk()

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "nodes"}


@dataclass(frozen=True)
class Program:
    kernels: tuple[Kernel, ...] = ()
    names: tuple[str, ...] = ()
    """All that it declares at file scope."""
    error: str = ""
    is_too_deep: bool = False
    """Whether that is the error. A device's compiler may then crash on it."""
