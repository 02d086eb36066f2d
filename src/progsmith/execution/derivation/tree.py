"""The small language that kernels are lowered to. Addresses count bytes."""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from progsmith.execution.launch import Argument


@dataclass(frozen=True, slots=True)
class Node:
    """An operation. What `value` holds depends on it: a number, a variable, a name or a size."""

    op: str
    args: tuple["Node", ...] = ()
    value: Any = None
    integer: bool = True
    unsigned: bool = False
    offset: int = field(default=0, compare=False)

    def walk(self) -> Iterator["Node"]:
        pending = [self]
        while pending:
            node = pending.pop()
            yield node
            pending += node.args


def number(value: float) -> Node:
    return Node("number", value=value)


NOTHING = Node("sequence")
UNKNOWN = Node("unknown")
ID_FUNCTIONS = ("get_global_id", "get_local_id", "get_group_id")
SIZE_FUNCTIONS = ("get_global_size", "get_local_size", "get_num_groups")


def is_id(node: Node) -> bool:
    """An id is a variable, keyed by its function and its dimension, so that tests narrow it."""
    return node.op == "variable" and isinstance(node.value, tuple)


@dataclass(frozen=True)
class Function:
    parameters: tuple[Hashable, ...]
    body: Node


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
    constants: Node
    """Initialises the program's variables."""
    array_bytes: Mapping[Hashable, int]

    def walk(self) -> Iterator[Node]:
        for function in self.functions.values():
            yield from function.body.walk()


@dataclass(frozen=True)
class Program:
    kernels: tuple[Kernel, ...] = ()
    names: tuple[str, ...] = ()
    """All that it declares at file scope."""
    error: str = ""
