"""Works out what evaluating an expression reads, writes and does.

A set of locations is an integer. Its low bits stand for whole address spaces. Each local variable
has one bit above those, or one for each of its lanes, fields or elements.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from progsmith.syntax import nodes, types
from progsmith.syntax.nodes import Expression, UnaryOperator, written
from progsmith.syntax.traversal import children
from progsmith.syntax.types import Qualifier, Symbol
from progsmith.tidying.dialects import Dialect

LOCAL, GLOBAL, OTHER = 1, 2, 4  # The first two are also the values of OpenCL's fence flags.
MEMORY = LOCAL | GLOBAL | OTHER
_MOST_PARTS = 64
_READ_ONLY = Qualifier.CONST | Qualifier.CONSTANT
_LANES = {name: lane for names in ("xyzw", "rgba") for lane, name in enumerate(names)}
_PLACES = (nodes.Reference, nodes.Subscript, nodes.MemberAccess, nodes.Swizzle)


@dataclass(slots=True)
class Footprint:
    reads: int = 0
    writes: int = 0
    overwrites: int = 0
    """What it is sure to write in full."""
    escapes: int = 0
    """The variables whose addresses it takes."""
    mentions: int = 0
    stores: int = 0
    """How many of its assignments go to memory that is no local variable."""
    acts: bool = False
    """Whether it does something that is not modelled, as a call or a volatile access may."""

    @property
    def is_pure(self) -> bool:
        return not (self.writes or self.acts)

    def add(self, other: "Footprint") -> None:
        self.reads |= other.reads
        self.writes |= other.writes
        self.escapes |= other.escapes
        self.mentions |= other.mentions
        self.stores += other.stores
        self.acts |= other.acts


@dataclass
class Callee:
    """Summarises one of the program's own functions for its callers."""

    reads: int = MEMORY
    acts: bool = True
    dropped: set[int] = field(default_factory=set)
    """The positions of the parameters that it does not need."""
    is_pinned: bool = False
    """Whether it must keep them all the same, because of how it is called."""


class _Place(NamedTuple):
    parts: int = 0
    variable: int = 0
    is_exact: bool = False
    space: int = 0
    is_volatile: bool = False


class Footprints:
    """Knows the variables of one function."""

    def __init__(self, dialect: Dialect, callees: Mapping[Symbol, Callee]) -> None:
        self._dialect, self._callees = dialect, callees
        self.variables: dict[Symbol, int] = {}
        self.buffers: dict[Symbol, int] = {}
        """The local memory of those parameters through which alone it is reached."""
        self._parameters: set[Symbol] = set()
        self._next_bit = MEMORY + 1
        self._memory: dict[int, _Place] = {}

    def new_bits(self, count: int = 1) -> int:
        first, self._next_bit = self._next_bit, self._next_bit << count
        return self._next_bit - first

    def declare(self, symbol: Symbol, *, is_parameter: bool = False) -> int:
        match symbol.type.plain:
            case types.Vector(length=length) | types.Array(length=int(length)):
                parts = length
            case types.Record(is_union=False, fields=fields):
                parts = len(fields)
            case _:
                parts = 1
        if is_parameter:
            self._parameters.add(symbol)
        self.variables[symbol] = self.new_bits(parts if 0 < parts <= _MOST_PARTS else 1)
        return self.variables[symbol]

    def of(self, *expressions: Expression) -> Footprint:
        footprint = Footprint()
        for expression in expressions:
            self._evaluate(expression, footprint, True)
        return footprint

    def of_address(self, target: Expression) -> Footprint:
        self._locate(target, footprint := Footprint(), True)
        return footprint

    def _evaluate(self, node: Expression, into: Footprint, is_certain: bool) -> None:
        if isinstance(node, nodes.Literal):
            return
        if isinstance(node, _PLACES) or _is_dereference(node):
            place = self._locate(node, into, is_certain)
            if self._is_array(node):
                into.escapes |= place.variable
            else:
                self._read(place, into)
            return
        match node:
            case nodes.Assignment(target, value, operator):
                self._evaluate(value, into, is_certain)
                self._write(target, into, is_certain, also_reads=operator is not None)
            case nodes.Increment(target):
                self._write(target, into, is_certain, also_reads=True)
            case nodes.Call():
                self._call(node, into, is_certain)
            case nodes.Unary(UnaryOperator.ADDRESS, operand):
                place = self._locate(operand, into, is_certain)
                into.escapes |= place.variable
            case nodes.Macro(_, expansion):
                self._evaluate(expansion, into, False)
            case nodes.SizeOf(_, Expression() as operand, size) if size is not None:
                into.mentions |= self.of(operand).mentions
            case _:
                may_skip = isinstance(node, nodes.Logical | nodes.Conditional | nodes.SizeOf)
                for child in children(node):
                    assert isinstance(child, Expression)
                    self._evaluate(child, into, is_certain and not may_skip)

    def _read(self, place: _Place, into: Footprint) -> None:
        into.reads |= place.parts | place.space
        into.acts |= place.is_volatile

    def _write(self, node: Expression, into: Footprint, is_certain: bool, also_reads: bool) -> None:
        place = self._locate(node, into, is_certain)
        if also_reads:
            self._read(place, into)
        into.writes |= (place.parts | place.space) or OTHER
        into.overwrites |= place.parts if place.is_exact and is_certain else 0
        into.stores += not place.parts
        into.acts |= place.is_volatile

    def _call(self, call: nodes.Call, into: Footprint, is_certain: bool) -> None:
        symbol = call.callee.symbol if isinstance(call.callee, nodes.Reference) else None
        if not isinstance(symbol, types.Function):
            self._evaluate(call.callee, into, is_certain)
            callee = Callee()
        else:
            callee = self._callees.get(symbol) or self._library_function(symbol)
        for position, argument in enumerate(call.arguments):
            if position not in callee.dropped:
                self._evaluate(argument, into, is_certain)
            elif not self.of(argument).is_pure:
                callee.is_pinned = True
        into.reads |= callee.reads
        if callee.acts:
            into.acts, into.writes = True, into.writes | callee.reads

    def _library_function(self, function: Symbol) -> Callee:
        signature = function.type.plain
        assert isinstance(signature, types.FunctionType)
        targets = [target for each in signature.parameters or () if (target := pointee(each))]
        may_write = any(not target.qualifiers & _READ_ONLY for target in targets)
        is_void = signature.result.plain == types.VOID
        acts = may_write or is_void or not self._dialect.may_be_pure(function.name)
        reads = sum({self._memory_of(target).space for target in targets})
        if acts and not reads:  # It reaches an image, a stream or other hidden state.
            reads = GLOBAL | OTHER
        return Callee(reads, acts)

    def _locate(self, node: Expression, into: Footprint, is_certain: bool) -> _Place:
        """Evaluate what says where an lvalue is, and give that place."""
        if isinstance(node, nodes.Reference):
            return self._named(node.symbol, into)
        if isinstance(node, nodes.Subscript):
            self._evaluate(node.index, into, is_certain)
        if isinstance(node, nodes.Subscript | nodes.MemberAccess | nodes.Swizzle):
            base = written(node.base)
        elif isinstance(node, nodes.Unary) and _is_dereference(node):
            base = written(node.operand)
        else:
            self._evaluate(node, into, is_certain)
            return _Place()
        if self._is_array(base) or not (target := pointee(base.type)):
            whole = self._locate(base, into, is_certain)
            parts = _selected(node, base, whole.variable) if type(base) is nodes.Reference else 0
            is_volatile = whole.is_volatile or self._memory_of(node.type).is_volatile
            is_exact = bool(parts) and whole.is_exact
            return _Place(parts or whole.parts, whole.variable, is_exact, whole.space, is_volatile)
        self._evaluate(base, into, is_certain)
        memory = self._memory_of(target)
        if isinstance(base, nodes.Reference) and (buffer := self.buffers.get(base.symbol)):
            return memory._replace(parts=buffer, variable=buffer)
        return (
            memory._replace(is_volatile=True) if self._memory_of(node.type).is_volatile else memory
        )

    def _named(self, symbol: Symbol, into: Footprint) -> _Place:
        if not isinstance(symbol, types.Variable):
            return _Place()
        memory = self._memory_of(symbol.type)
        if not (bits := self.variables.get(symbol)):
            return memory
        into.mentions |= bits
        if symbol in self._parameters and isinstance(symbol.type.plain, types.Array):
            return _Place(bits, bits, True)  # The qualifiers are those of its elements.
        return _Place(bits, bits, True, memory.space & LOCAL, memory.is_volatile)

    def _memory_of(self, of: types.Type) -> _Place:
        """Give the place of an unknown object of this type."""
        if (place := self._memory.get(id(of))) is None:  # The tree keeps its types alive.
            qualifiers = of.qualifiers
            spaces = {Qualifier.LOCAL: LOCAL, Qualifier.GLOBAL: GLOBAL, Qualifier.CONSTANT: 0}
            space = next((spaces[each] for each in spaces if each in qualifiers), OTHER)
            is_volatile = Qualifier.VOLATILE in qualifiers or isinstance(of.plain, types.Atomic)
            place = self._memory[id(of)] = _Place(space=space, is_volatile=is_volatile)
        return place

    def _is_array(self, node: Expression) -> bool:
        """A parameter that is written as an array has that type too, and so has a sum with it."""
        if not isinstance(node.type.plain, types.Array):
            return False
        if isinstance(node, nodes.Reference):
            return node.symbol not in self._parameters
        return isinstance(node, _PLACES) or _is_dereference(node)


def pointee(of: types.Type) -> types.Type | None:
    return plain.element if isinstance(plain := of.plain, types.Pointer | types.Array) else None


def _is_dereference(node: Expression) -> bool:
    return isinstance(node, nodes.Unary) and node.operator is UnaryOperator.DEREFERENCE


def _selected(node: Expression, base: Expression, variable: int) -> int:
    """Give the bits of the lanes, field or element that a node picks from a variable, if known."""
    count, of = variable.bit_count(), base.type.plain
    positions: list[int] = []
    match node:
        case nodes.Subscript(_, index) if isinstance(literal := written(index), nodes.Literal):
            positions = [int(literal.value)]
        case nodes.MemberAccess(_, member) if isinstance(of, types.Record) and member in of.fields:
            positions = [of.fields.index(member)]
        case nodes.Swizzle(_, accessor) if accessor.startswith(("s", "S")):
            positions = [int(digit, 16) for digit in accessor[1:]]
        case nodes.Swizzle(_, accessor) if set(accessor) <= _LANES.keys():
            positions = [_LANES[letter] for letter in accessor]
    if count < 2 or not all(0 <= position < count for position in positions):
        return 0
    return sum({(variable & -variable) << position for position in positions})
