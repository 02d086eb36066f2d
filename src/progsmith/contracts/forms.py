"""The forms that lowering adds to the syntax tree, and the lowered kernel.

Of the tree's own forms, a lowered tree keeps literals, references, binary operators, `!`, integer
casts, calls, initialiser lists, `if`, `?:`, cases and jumps. Addresses count bytes, and a vector is
one value for all its lanes. An expression's type is the scalar type in which it is computed, which
for a comparison is that of its operands.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from typing import NamedTuple

from progsmith.contracts.builtins import Semantics
from progsmith.contracts.intervals import Region
from progsmith.contracts.launch import Argument
from progsmith.syntax import nodes
from progsmith.syntax.nodes import Expression, Node, Operator, Statement, node_class
from progsmith.syntax.traversal import walk
from progsmith.syntax.types import INT, Symbol, Variable


class Query(Enum):
    """What a work-item function returns."""

    GLOBAL_ID = auto()
    LOCAL_ID = auto()
    GROUP_ID = auto()
    GLOBAL_SIZE = auto()
    LOCAL_SIZE = auto()
    NUM_GROUPS = auto()
    GLOBAL_OFFSET = auto()
    WORK_DIM = auto()


IDS = (Query.GLOBAL_ID, Query.LOCAL_ID, Query.GROUP_ID)
SIZES = (Query.GLOBAL_SIZE, Query.LOCAL_SIZE, Query.NUM_GROUPS)


@dataclass(eq=False)
class RangeVariable(Variable):
    """An id or a size along one axis. It is a variable so that a test can narrow it."""

    query: Query
    axis: int


RANGE_VARIABLES = {
    (query, axis): RangeVariable(f"get_{query.name.lower()}({axis})", INT, query, axis)
    for query in (*IDS, *SIZES)
    for axis in range(3)
}


@node_class
class RangeQuery(Expression):
    """A call of a work-item function, other than for an id along a constant axis."""

    query: Query
    arguments: tuple[Expression, ...]


@node_class
class BuiltinCall(Expression):
    builtin: Semantics
    arguments: tuple[Expression, ...]
    size: int
    """The bytes that its pointers point to."""


@node_class
class SetVariable(Expression):
    variable: Symbol
    value: Expression


@node_class
class AddressOf(Expression):
    variable: Symbol


@node_class
class Access(Expression):
    """The base of the three classes that follow."""

    address: Expression
    size: int


@node_class
class Load(Access):
    pass


@node_class
class Store(Access):
    value: Expression


@node_class
class AtomicAccess(Access):
    value: Expression
    writes: bool
    operator: Operator | None
    """ADD or SUBTRACT if it counts. Any other write is taken to store the value."""


@node_class
class RowIndex(Expression):
    """An index into one row of an array of several dimensions."""

    index: Expression
    length: int


@node_class
class Lane(Expression):
    """A part of a vector. Its index is None unless that is one known lane."""

    vector: Expression
    index: int | None


@node_class
class Sequence(Expression):
    """A block or a comma expression. Its value is that of its last statement, or else unknown."""

    statements: tuple[Statement, ...] = ()


@node_class
class LoweredLoop(Statement):
    condition: Expression
    body: Statement
    step: Statement
    tests_first: bool
    induction_variables: frozenset[Symbol]
    is_geometric: bool
    """Whether the variable that it tests is multiplied, divided or shifted."""


@node_class
class IndexedSwitch(nodes.Switch):
    values: tuple[float, ...]
    """The values of its cases."""


NOTHING = Sequence(type=INT)


def number(value: float) -> nodes.Literal:
    return nodes.Literal(value, type=INT)


def is_id(node: Node) -> bool:
    return isinstance(node, nodes.Reference) and isinstance(node.symbol, RangeVariable)


class LoweredFunction(NamedTuple):
    parameters: tuple[Symbol, ...]
    body: Statement
    depth: int
    """The levels of its syntax tree."""
    constants: tuple[int, ...]
    """The integers in its text, each as often as it occurs."""


@dataclass(frozen=True)
class Kernel:
    symbol: Symbol
    arguments: tuple[Argument, ...]
    """They have their types, but no sizes or values yet."""
    unsupported: str
    """Why its arguments cannot be made, if they cannot."""
    required_local_size: tuple[int, ...]
    functions: Mapping[Symbol, LoweredFunction]
    """The kernel itself and all that it calls."""
    globals: LoweredFunction
    """A function that initialises the program's variables."""
    array_bytes: Mapping[Region, int]
    local_shapes: Mapping[Region, tuple[int, ...]]
    """The shapes of the variables in local memory. A scalar's is empty."""

    @property
    def name(self) -> str:
        return self.symbol.name

    @cached_property
    def nodes(self) -> list[Node]:
        return [node for function in self.functions.values() for node in walk(function.body)]


@dataclass(frozen=True)
class LoweredProgram:
    kernels: tuple[Kernel, ...] = ()
    names: tuple[str, ...] = ()
    """All the names that it declares at file scope."""
    error: str = ""
    is_too_deep: bool = False
    """Whether that is the error. A device's compiler may then crash on it."""
