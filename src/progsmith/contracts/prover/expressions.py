"""Evaluates expressions symbolically."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from progsmith.contracts.prover.arithmetic import same
from progsmith.contracts.prover.effects import Program
from progsmith.contracts.prover.inequalities import Solver
from progsmith.contracts.prover.joining import RESULT, Joining
from progsmith.contracts.prover.memory import scalars
from progsmith.contracts.prover.polynomials import ONE, ZERO, Atom, Polynomial
from progsmith.contracts.prover.trace import Address, Fault, Scalar, Space, State, Value
from progsmith.syntax import nodes, types
from progsmith.syntax.nodes import Expression, Node, Operator, UnaryOperator
from progsmith.syntax.operations import lanes_of
from progsmith.syntax.traversal import Visitor, visits
from progsmith.syntax.types import INT, Symbol, Type

_SHIFTS = (Operator.SHIFT_LEFT, Operator.SHIFT_RIGHT)
_FARTHEST = 1 << 48
_TRUE, _FALSE = nodes.Literal(1, type=INT), nodes.Literal(0, type=INT)


class Place(NamedTuple):
    """A variable or an object in memory, and the way to the part of it that is meant."""

    whole: Symbol | Address
    type: Type
    steps: tuple[int | list[int], ...] = ()
    """Each picks a field or a lane, or several lanes."""


class Expressions(Joining, Visitor[Value]):
    def __init__(self, solver: Solver, program: Program) -> None:
        super().__init__(solver)
        self.program = program
        self.addresses: dict[Symbol, Address] = {}
        """Those of the variables that lie in memory."""

    def visit(self, node: Node) -> Value:
        self.solver.spend()
        method = self.methods.get(type(node))
        result: Value = method(self, node) if method else self.refuse()
        return result

    def scalar(self, value: Value) -> Scalar:
        if isinstance(value, Polynomial | Atom):
            return value
        return self.refuse(Fault.UNINITIALISED if value is None else Fault.NOT_MODELLED)

    def integer(self, value: Value) -> Polynomial:
        return number if isinstance(number := self.scalar(value), Polynomial) else self.refuse()

    def address(self, value: Value) -> Address:
        return value if isinstance(value, Address) else self.refuse()

    def lanewise(self, of: Type, operation: Callable[..., Scalar], *values: Value) -> Value:
        """Apply an operation to each lane, if the result is a vector. A scalar serves each lane."""
        if not isinstance(plain := of.plain, types.Vector):
            return operation(*[self.scalar(value) for value in values])
        columns = [each if isinstance(each, list) else [each] * plain.length for each in values]
        if any(len(column) != plain.length for column in columns):
            self.refuse()
        return [operation(*map(self.scalar, lanes)) for lanes in zip(*columns, strict=True)]

    # Places

    def locate(self, node: Expression) -> Place:
        match node:
            case nodes.Reference(symbol):
                return Place(self.addresses.get(symbol, symbol), node.type)
            case nodes.Unary(UnaryOperator.DEREFERENCE, pointer):
                return Place(self.address(self.visit(pointer)), node.type)
            case nodes.Subscript(base, index):
                return Place(self._element(base, self.integer(self.visit(index))), node.type)
            case nodes.MemberAccess(base) | nodes.Swizzle(base):
                if isinstance(of := base.type.plain, types.Pointer):
                    whole = Place(self.address(self.visit(base)), of.element)
                    return self._part(whole, node, of.element)
                return self._part(self.locate(base), node, of)
        temporary = Symbol("", node.type)
        self.state.values[temporary] = self.visit(node)
        return Place(temporary, node.type)

    def _element(self, base: Expression, index: Polynomial) -> Address:
        array = nodes.written(base)
        if isinstance(of := array.type.plain, types.Array):
            start = self.locate(array).whole
            if isinstance(start, Address):  # Otherwise it is a parameter, and so a pointer.
                self.require(index, Fault.OUT_OF_BOUNDS)
                self.require(-index + ((of.length or 0) - 1), Fault.OUT_OF_BOUNDS)
                return Address(start.region, start.offset + index * of.element.size)
        return self._moved(self.visit(base), index, base.type)

    def _moved(self, pointer: Value, index: Polynomial, of: Type) -> Address:
        region, offset = self.address(pointer)
        if not isinstance(plain := of.plain, types.Pointer | types.Array) or not plain.element.size:
            self.refuse()
        return Address(region, offset + index * plain.element.size)

    def _part(self, place: Place, node: nodes.MemberAccess | nodes.Swizzle, of: Type) -> Place:
        whole, _, steps = place
        match node, of.plain:
            case nodes.MemberAccess(field=field), types.Record(fields=fields) if field in fields:
                self.parts(of)  # It refuses unions and bit-fields.
                if isinstance(whole, Address):
                    return Place(Address(whole.region, whole.offset + field.offset), node.type)
                return place._replace(steps=(*steps, fields.index(field)))
            case nodes.Swizzle(accessor=accessor), types.Vector(length=length):
                lanes = lanes_of(accessor, length)
                if lanes and max(lanes) < length:
                    return place._replace(steps=(*steps, lanes if lanes[1:] else lanes[0]))
        return self.refuse()

    def _whole(self, place: Place) -> Value:
        if isinstance(place.whole, Address):
            return self.load(place.whole, place.type)
        value = self.state.values.get(place.whole)
        return self._blank(place.type) if value is None and place.steps else value

    def _blank(self, of: Type) -> Value:
        return [self._blank(part) for _, part in self.parts(of)] or None

    def read(self, place: Place) -> Value:
        value = self._whole(place)
        for step in place.steps:
            value = _picked(value, step)
        if value is None or (isinstance(value, list) and None in scalars(value)):
            self.refuse(Fault.UNINITIALISED)
        return value

    def write(self, place: Place, value: Value) -> None:
        """A store to some lanes in memory reads and writes them all, as compilers make it do."""
        if place.steps:
            value = _replaced(self._whole(place), place.steps, value)
        if isinstance(place.whole, Address):
            self.store(place.whole, place.type, self.refuse() if value is None else value)
        else:
            self.state.values[place.whole] = value

    @visits(nodes.Reference, nodes.Subscript, nodes.MemberAccess, nodes.Swizzle)
    def _object(self, node: Expression) -> Value:
        if isinstance(node, nodes.Reference) and isinstance(node.symbol, types.Enumerator):
            return Polynomial.of(node.symbol.value)
        place = self.locate(node)
        if isinstance(node.type.plain, types.Array) and isinstance(place.whole, Address):
            return self._escaping(node, place.whole)
        return self.read(place)

    def _escaping(self, node: Expression, address: Address) -> Address:
        """From a pointer into a struct, arithmetic could reach fields of another type."""
        while isinstance(node, nodes.Subscript):
            node = nodes.written(node.base)
            if not isinstance(node.type.plain, types.Array):
                return address
        return self.refuse() if isinstance(node, nodes.MemberAccess) else address

    @visits(nodes.Assignment)
    def _assignment(self, node: nodes.Assignment) -> Value:
        place, value = self.locate(node.target), self.visit(node.value)
        if node.operator:  # clang has converted the value to the type of the operation.
            within = _promoted(node.type) if node.operator in _SHIFTS else node.value.type
            value = self._updated(self.read(place), node.type, node.operator, value, within)
        self.write(place, value)
        return value

    @visits(nodes.Increment)
    def _increment(self, node: nodes.Increment) -> Value:
        old = self.read(place := self.locate(node.operand))
        op = Operator.ADD if node.step > 0 else Operator.SUBTRACT
        self.write(place, new := self._updated(old, node.type, op, ONE, _promoted(node.type)))
        return old if node.is_postfix else new

    def _updated(self, old: Value, of: Type, op: Operator, value: Value, within: Type) -> Value:
        if isinstance(old, Address):
            index = self.integer(value)
            return self._moved(old, index if op is Operator.ADD else -index, of)
        if isinstance(of.plain, types.Vector) or within.plain == of.plain:
            return self.lanewise(of, partial(self.calculate, op, of=of.scalar), old, value)
        left = self.convert(self.scalar(old), within.plain)
        return self.convert(self.calculate(op, left, self.scalar(value), within.plain), of.plain)

    # Values

    @visits(nodes.Literal, nodes.SizeOf)
    def _literal(self, node: nodes.Literal | nodes.SizeOf) -> Value:
        if (value := node.value) is None:
            self.refuse()
        if isinstance(of := node.type.plain, types.Floating):
            return self.unknown(of, lambda: value)
        return self.convert(Polynomial.of(int(value)), of)

    @visits(nodes.Macro)
    def _macro(self, node: nodes.Macro) -> Value:
        return self.visit(node.expansion)

    @visits(nodes.Comma)
    def _comma(self, node: nodes.Comma) -> Value:
        self.visit(node.left)
        return self.visit(node.right)

    @visits(nodes.CompoundLiteral)
    def _compound_literal(self, node: nodes.CompoundLiteral) -> Value:
        return self.visit(node.initialiser)

    @visits(nodes.InitialiserList)
    def _list(self, node: nodes.InitialiserList) -> Value:
        values, parts = [self.visit(each) for each in node.elements], self.parts(node.type)
        if isinstance(node.type.plain, types.Vector):
            values = list(scalars(values))
            return values if len(values) == len(parts) else self.refuse()
        given = [each.type.plain for each in node.elements]
        return values if parts and given == [part.plain for _, part in parts] else self.refuse()

    @visits(nodes.Cast)
    def _cast(self, node: nodes.Cast) -> Value:
        value, source, target = self.visit(node.operand), node.operand.type.plain, node.type.plain
        if isinstance(target, types.SamplerType) or target in (source, types.VOID):
            return value
        if isinstance(target, types.Pointer):
            return self._pointer_cast(self.address(value), source, target.element)
        if isinstance(target, types.Vector) and isinstance(source, types.Bool | types.Vector):
            self.refuse()
        return self.lanewise(target, same, self.convert(self.scalar(value), target.scalar))

    def _pointer_cast(self, address: Address, source: Type, element: Type) -> Address:
        if not isinstance(source, types.Pointer | types.Array):
            self.refuse()
        before, after = source.element.plain, element.plain
        if _shape(before) != _shape(after):
            # Only global buffers are aligned for any vector, and one of three has padding.
            has_padding = _has_padding(before) or _has_padding(after)
            is_aligned = not address.offset.divided(Polynomial.of(after.size or 1))[1].terms
            is_roomy = address.region.space is Space.GLOBAL or after.size <= before.size
            if before.scalar != after.scalar or has_padding or not (is_aligned and is_roomy):
                self.refuse()
        return address

    @visits(nodes.Reinterpret)
    def _reinterpret(self, node: nodes.Reinterpret) -> Value:
        value = self.visit(node.operand)
        if _has_padding(node.operand.type) and not _has_padding(node.type):
            self.refuse(Fault.UNINITIALISED)
        return self.function_of(node.type, same, [value])

    def function_of(self, of: Type, compute: Callable[..., object], values: list[Value]) -> Value:
        """Give a result of which each lane may depend on every lane of the values."""
        lanes = [self.scalar(each) for each in scalars(values)]
        mixed = self.solver.atom(lambda *each: sum(each) / max(len(each), 1), lanes)
        return self.lanewise(of, partial(self.unknown, of.scalar, compute), mixed)

    @visits(nodes.Arithmetic)
    def _arithmetic(self, node: nodes.Arithmetic) -> Value:
        left, right, of = self.visit(node.left), self.visit(node.right), node.type
        if isinstance(right, Address) and node.operator is Operator.ADD:
            left, right = right, left
        if isinstance(left, Address):
            return self._updated(left, of, node.operator, right, of)
        return self.lanewise(of, partial(self.calculate, node.operator, of=of.scalar), left, right)

    @visits(nodes.Unary)
    def _unary(self, node: nodes.Unary) -> Value:
        match node.operator:
            case UnaryOperator.DEREFERENCE:
                return self._object(node)
            case UnaryOperator.NOT:
                return self._truth(node)
            case UnaryOperator.ADDRESS:
                whole, _, steps = self.locate(node.operand)
                if steps or not isinstance(whole, Address):
                    self.refuse()
                return self._escaping(node.operand, whole)
        value, of = self.visit(node.operand), node.type.scalar
        if node.operator is UnaryOperator.PLUS:
            return value
        start = self.convert(-ONE, of) if node.operator is UnaryOperator.COMPLEMENT else ZERO
        subtract = partial(self.calculate, Operator.SUBTRACT, of=of)
        return self.lanewise(node.type, subtract, start, value)

    # Tests

    def split(self, test: Expression) -> tuple[State | None, State | None]:
        """Give the state in which a test of scalars holds, and that in which it does not."""
        match test:
            case nodes.Unary(UnaryOperator.NOT, operand):
                return self.split(operand)[::-1]
            case nodes.Cast(operand) if _keeps_truth(operand.type.plain, test.type.plain):
                return self.split(operand)
            case nodes.Logical(op, left, right):
                return self._split_logical(left, right, 1 if op is Operator.AND else -1)
            case nodes.Comparison(op, left, right):
                a, b = self.visit(left), self.visit(right)
            case _:
                op, a, b = Operator.NOT_EQUAL, self.visit(test), ZERO
                a = ONE if isinstance(a, Address) and a.offset == ZERO else a
        if isinstance(a, Address) and isinstance(b, Address) and a.region is b.region:
            a, b = a.offset, b.offset
            for offset in (a, b):  # An array may lie at either end of the address space.
                self.require(offset, Fault.OUT_OF_BOUNDS)
                self.require(-offset + _FARTHEST, Fault.OUT_OF_BOUNDS)
        holds, fails = self.compare(op, self.scalar(a), self.scalar(b))
        if holds is None or fails is None:
            return (None, self.state) if holds is None else (self.state, None)
        return self.state.given(*holds), self.state.given(*fails)

    def _split_logical(
        self, left: Expression, right: Expression, order: int
    ) -> tuple[State | None, State | None]:
        fork = self.fork()._replace(jumps=-1)  # The two ways to stop are not all the ways.
        through, decided = self.split(left)[::order]
        stopped = None
        if through:
            self.state = through
            through, stopped = self.split(right)[::order]
        stopped = self.state if self.join(fork, [decided, stopped]) else None
        return (through, stopped) if order == 1 else (stopped, through)

    @visits(nodes.Comparison, nodes.Logical)
    def _truth(self, node: Expression) -> Value:
        if not isinstance(node.type.plain, types.Vector):
            return self._conditional(nodes.Conditional(node, _TRUE, _FALSE, type=INT))
        if not isinstance(node, nodes.Comparison):
            self.refuse()
        sides = self.visit(node.left), self.visit(node.right)
        return self.lanewise(node.type, lambda a, b: -self.truth(node.operator, a, b), *sides)

    @visits(nodes.Conditional)
    def _conditional(self, node: nodes.Conditional) -> Value:
        if isinstance(node.condition.type.plain, types.Vector):
            values = [self.visit(each) for each in (node.condition, node.then, node.otherwise)]
            return self.lanewise(
                node.type, partial(self.unknown, node.type.scalar, np.where), *values
            )
        fork, ends = self.fork(), []
        starts = self.split(node.condition)
        for start, branch in zip(starts, (node.then, node.otherwise), strict=True):
            if start:
                self.state = start
                value = self.visit(branch)
                self.state.values[RESULT] = value
                ends.append(self.state)
        self.join(fork, ends)
        return self.state.values.pop(RESULT)


def _picked(value: Value, step: int | list[int]) -> Value:
    if not isinstance(value, list):
        return None
    return [value[lane] for lane in step] if isinstance(step, list) else value[step]


def _replaced(whole: Value, steps: tuple[int | list[int], ...], value: Value) -> Value:
    if not steps:
        return value
    if not isinstance(whole, list):
        return None
    step, result = steps[0], whole.copy()
    part = _replaced(_picked(whole, step), steps[1:], value)
    if isinstance(step, int):
        result[step] = part
    else:
        for n, lane in enumerate(step):
            result[lane] = _picked(part, n)
    return result


def _promoted(of: Type) -> Type:
    return INT if isinstance(of.plain, types.Integer | types.Bool) and of.size < INT.size else of


def _keeps_truth(source: Type, target: Type) -> bool:
    widens = isinstance(source, types.Integer | types.Bool) and source.size <= target.size
    return isinstance(target, types.Bool) or (widens and isinstance(target, types.Integer))


def _has_padding(of: Type) -> bool:
    return isinstance(plain := of.plain, types.Vector) and plain.length == 3


def _shape(of: Type) -> object:
    """Give what is left of a type without any typedef or qualifier."""
    return (_shape(of.element.plain), of.length) if isinstance(of, types.Array) else of
