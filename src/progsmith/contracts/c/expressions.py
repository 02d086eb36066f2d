"""Compiles expressions into closures, which take the frame of the function that is running.

A number is an int, a float or `Rough`, a pointer is an `Address`, and a struct is a list of the
values of its cells. A construct that is not modelled raises a Fault as it is compiled.
"""

import ast
import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from progsmith.contracts.c import library, memory, numbers
from progsmith.contracts.c.faults import Fault, NotModelled
from progsmith.contracts.c.layout import CHAR, canonical, cells_of, decayed, fields_of
from progsmith.contracts.c.memory import NULL, Address, Block, Log, Memory, Storage, alive, reach
from progsmith.contracts.c.program import Program
from progsmith.languages.c.words import HEADER_OF
from progsmith.syntax import nodes, types
from progsmith.syntax.nodes import Expression, Operator, UnaryOperator, written
from progsmith.syntax.operations import COMPARISONS
from progsmith.syntax.traversal import Visitor, children, visits
from progsmith.syntax.types import Array, Floating, Pointer, Qualifier, Record, Symbol, Type

Frame = list[Any]
Code = Callable[[Frame], Any]

MAX_STRUCT_BYTES = 1 << 14  # of one that is copied
_PORTABLE_HEADERS = {"assert.h", "float.h", "limits.h", "stdbool.h", "stddef.h", "stdint.h"}
_PORTABLE_MACROS = {"EOF", "EXIT_FAILURE", "EXIT_SUCCESS", "RAND_MAX", "INFINITY", "HUGE_VAL"}
_EQUALITIES = (Operator.EQUAL, Operator.NOT_EQUAL)
# What evaluating an expression may do, beyond reading.
_CALLS, _ASSIGNS = 1, 2


class ExpressionCompiler(Visitor[Code], ABC):
    """`visit` gives the code for an expression's value."""

    conversion = staticmethod(numbers.conversion)
    operation = staticmethod(numbers.operation)

    def __init__(self, program: Program) -> None:
        self.program, self.memory = program, Memory()
        self._slots: dict[Symbol, int] = {}
        """Where each local of the function lies in the frame: its value, or else its address."""
        self._tested: set[Expression] = set()  # only their truth is used
        self._signed: set[Expression] = set()  # only their sign is used
        self._known_effects: dict[nodes.Node, int] = {}

    @abstractmethod
    def static(self, symbol: Symbol) -> Block:
        """Give the object of a global or a static local."""

    @abstractmethod
    def callable(self, function: nodes.FunctionDeclaration) -> Callable[..., Any]:
        """Give what calls one of the program's functions with the values of its arguments."""

    def condition(self, node: Expression) -> Code:
        """Give code whose result is true in Python if the expression is true in C."""
        self._tested.add(node)
        value = self.visit(node)
        if isinstance(decayed(node.type), Pointer):
            return lambda frame: value(frame) is not NULL
        return value

    # The order of evaluation

    def _effects(self, node: nodes.Node) -> int:
        if node not in self._known_effects:
            found = _ASSIGNS * isinstance(node, nodes.Assignment | nodes.Increment)
            found |= _CALLS * (isinstance(node, nodes.Call) and _name(node) not in library.PURE)
            for child in children(node):
                found |= self._effects(child)
            self._known_effects[node] = found
        return self._known_effects[node]

    def unordered(
        self, operands: Sequence[Expression], codes: Sequence[Code], is_store: bool = False
    ) -> Callable[[Frame], list[Any]]:
        """Evaluate operands whose order is open, so that none may write what another touches.

        If `is_store`, the first gives the place that is written next.
        """
        effects, state = [self._effects(operand) for operand in operands], self.memory
        may_store_twice = is_store and any(effect & _ASSIGNS for effect in effects)
        if not (any(effects) and len(codes) > 1):
            return lambda frame: [code(frame) for code in codes]

        def evaluate(frame: Frame) -> list[Any]:
            outer, values = state.log, []
            touched: Log = {}
            for code in codes:
                own = state.log = {}
                values.append(code(frame))
                for cell, is_written in own.items():
                    if cell in touched and (is_written or touched[cell]):
                        raise Fault("depends on the order of evaluation")
                    touched[cell] = is_written
            if may_store_twice and touched.get(values[0][0][:2]):
                raise Fault("depends on the order of evaluation")
            state.log = outer
            if outer is not None:
                outer |= {cell: wrote or outer.get(cell, False) for cell, wrote in touched.items()}
            return values

        return evaluate

    def _applied(self, function: Callable[..., Any], *operands: Expression) -> Code:
        codes = [self.visit(operand) for operand in operands]
        if len(codes) == 1:
            [only] = codes
            return lambda frame: function(only(frame))
        if len(codes) == 2 and not any(map(self._effects, operands)):
            left, right = codes
            return lambda frame: function(left(frame), right(frame))
        evaluate = self.unordered(operands, codes)
        return lambda frame: function(*evaluate(frame))

    # Places

    def is_in_frame(self, symbol: Symbol) -> bool:
        return symbol in self._slots and symbol not in self.program.in_memory

    def _type_of_place(self, node: Expression) -> Type:
        if isinstance(node, nodes.Reference):
            return self.program.type_of(node.symbol)
        return canonical(node.type)

    def _place(self, node: Expression) -> Code:
        """Give code for the address of an lvalue, which lies wholly within its array."""
        match node:
            case nodes.Reference(symbol) if symbol in self._slots:
                return operator.itemgetter(self._slots[symbol])
            case nodes.Reference(symbol) if symbol in self.program.statics:
                return _constant(memory.whole(self.static(symbol)))
            case nodes.StringLiteral(spelling):
                return _constant(memory.whole(_string(spelling)))
            case nodes.Subscript(base, index):
                size = _stride(base.type)
                return self._applied(lambda at, step: reach(at, step * size, size), base, index)
            case nodes.Unary(UnaryOperator.DEREFERENCE, operand):
                return self._target(operand)
            case nodes.MemberAccess(base, field):
                return self._member(base, field)
        raise NotModelled("an object")

    def _target(self, pointer: Expression) -> Code:
        size, value = _stride(pointer.type), self.visit(pointer)
        return lambda frame: reach(value(frame), 0, size)

    def _member(self, base: Expression, field: types.Field) -> Code:
        outer = decayed(base.type)
        record = outer.element if isinstance(outer, Pointer) else outer
        if not (isinstance(record, Record) and field in fields_of(record)):
            raise NotModelled("an anonymous member")
        holder = self._target(base) if isinstance(outer, Pointer) else self._place(base)
        of, step = canonical(field.type), field.offset
        size = of.size

        def member(frame: Frame) -> Address:
            place = holder(frame)
            offset = place[1] + step
            return place[0], offset, offset, offset + size, of

        return member

    def loader(self, of: Type) -> Callable[[Address], Any]:
        load = self.memory.load
        if isinstance(of, Array):
            element, size = of.element, of.size
            if of.is_variable:
                return lambda place: (*place[:4], element)
            return lambda place: (place[0], place[1], place[1], place[1] + size, element)
        if isinstance(of, Record):
            return partial(self.memory.load_all, cells=_copied_cells(of))
        if isinstance(of, Pointer):
            return lambda place: alive(load(place, place[4]))
        return lambda place: load(place, of)

    def storer(self, of: Type) -> Callable[[Address, Any], None]:
        store, store_all = self.memory.store, self.memory.store_all
        if isinstance(of, Record):
            cells = _copied_cells(of)
            return lambda place, values: store_all(place, cells, values)
        return lambda place, value: store(place, of, value)

    # Values

    @visits(nodes.Subscript, nodes.MemberAccess, nodes.StringLiteral)
    def _loaded(self, node: Expression) -> Code:
        of, place = self._type_of_place(node), self._place(node)
        if isinstance(of, types.Builtin):
            load_number = self.memory.load
            return lambda frame: load_number(place(frame), of)
        load = self.loader(of)
        return lambda frame: load(place(frame))

    @visits(nodes.Reference)
    def _reference(self, node: nodes.Reference) -> Code:
        if isinstance(symbol := node.symbol, types.Enumerator):
            return _constant(symbol.value)
        if not self.is_in_frame(symbol):
            return self._loaded(node)
        slot = self._slots[symbol]

        def number(frame: Frame) -> Any:
            if (value := frame[slot]) is None:
                raise Fault(f"reads '{symbol.name}' before it is set")
            return value

        def pointer(frame: Frame) -> Any:
            value = frame[slot]
            return value if value and value[0].is_alive else alive(number(frame))

        return pointer if isinstance(self.program.type_of(symbol), Pointer) else number

    @visits(nodes.Literal, nodes.SizeOf)
    def _literal(self, node: nodes.Literal | nodes.SizeOf) -> Code:
        if node.value is None:
            raise NotModelled("the size of a variable-length array")
        if isinstance(of := canonical(node.type), Floating):
            return _constant(numbers.rounding(of)(float(node.value)))
        return _constant(numbers.wrapped(int(node.value), of))

    @visits(nodes.Macro)
    def _macro(self, node: nodes.Macro) -> Code:
        name = node.name
        match node.arguments:
            case (Expression() as argument,) if name in library.PREDICATES:
                if self._effects(argument := written(argument)):
                    raise NotModelled(f"a side effect within '{name}'")
                if name in library.CLASSES:
                    argument = nodes.Cast(argument, type=types.INT)
                return self.library_call(node, name, [argument])
        is_portable = name in _PORTABLE_MACROS or HEADER_OF.get(name) in _PORTABLE_HEADERS
        if not is_portable or "FAST" in name or name == "MB_LEN_MAX":
            raise NotModelled(f"'{name}'")
        return self.visit(node.expansion)

    @visits(nodes.Cast)
    def _cast(self, node: nodes.Cast) -> Code:
        operand = node.operand
        source, target = decayed(operand.type), decayed(node.type)
        if isinstance(target, types.Bool):
            truth = self.condition(operand)
            return lambda frame: 1 if truth(frame) else 0
        if isinstance(source, Pointer) and isinstance(target, Pointer):
            if _points_to_volatile(operand.type) and not _points_to_volatile(node.type):
                raise NotModelled("a cast that drops 'volatile'")
            if source != target:
                return self._applied(partial(memory.cast, target=target.element), operand)
        if source == target or target == types.VOID:
            return self.visit(operand)
        if isinstance(target, Pointer) and _is_zero(operand):
            return _constant(NULL)
        if isinstance(source, Pointer) or isinstance(target, Pointer):
            raise NotModelled("an address as a number")
        convert = self.conversion(source, target)
        return self._applied(convert, operand) if convert else self.visit(operand)

    @visits(nodes.Unary)
    def _unary(self, node: nodes.Unary) -> Code:
        operand, of = node.operand, canonical(node.type)
        match node.operator:
            case UnaryOperator.DEREFERENCE:
                return self._loaded(node)
            case UnaryOperator.ADDRESS:
                return self._address(operand)
            case UnaryOperator.NOT:
                truth = self.condition(operand)
                return lambda frame: not truth(frame)
            case UnaryOperator.PLUS:
                return self.visit(operand)
            case UnaryOperator.COMPLEMENT:
                ones = numbers.limits(of)[1] if of.is_unsigned else -1
                return self._applied(partial(operator.xor, ones), operand)
        if isinstance(of, Floating):
            return self._applied(operator.neg, operand)
        return self._applied(partial(self.operation(Operator.SUBTRACT, of), 0), operand)

    def _address(self, node: Expression) -> Code:
        match node:
            case nodes.Subscript(base, index):
                return self._applied(_mover(Operator.ADD, base.type), base, index)
            case nodes.Unary(UnaryOperator.DEREFERENCE, operand):
                return self.visit(operand)
            case nodes.Reference(symbol) if symbol in self.program.array_parameters:
                raise NotModelled("the address of an array parameter")
        if Qualifier.RESTRICT in node.type.qualifiers or not node.type.size:
            raise NotModelled("the address of a restrict pointer or an array without a size")
        return self._place(node)

    @visits(nodes.Arithmetic)
    def _arithmetic(self, node: nodes.Arithmetic) -> Code:
        left, right = node.left, node.right
        match decayed(left.type), decayed(right.type):
            case Pointer(), Pointer():
                size = _stride(left.type)
                return self._applied(lambda a, b: memory.distance(a, b) // size, left, right)
            case Pointer(), _:
                return self._applied(_mover(node.operator, left.type), left, right)
            case _, Pointer():
                return self._applied(_mover(node.operator, right.type), right, left)
        return self._applied(self.operation(node.operator, canonical(node.type)), left, right)

    @visits(nodes.Comparison)
    def _comparison(self, node: nodes.Comparison) -> Code:
        left, right, compare = node.left, node.right, COMPARISONS[node.operator]
        is_equality = node.operator in _EQUALITIES
        if not isinstance(decayed(left.type), Pointer):
            for one, other in ((left, right), (right, left)):
                if _is_zero(other):
                    (self._tested if is_equality else self._signed).add(one)
            return self._applied(compare, left, right)
        if is_equality:
            return self._applied(lambda a, b: compare(memory.are_equal(a, b), True), left, right)
        return self._applied(lambda a, b: compare(memory.distance(a, b), 0), left, right)

    @visits(nodes.Logical)
    def _logical(self, node: nodes.Logical) -> Code:
        left, right = self.condition(node.left), self.condition(node.right)
        if node.operator == Operator.AND:
            return lambda frame: 1 if left(frame) and right(frame) else 0
        return lambda frame: 1 if left(frame) or right(frame) else 0

    @visits(nodes.Comma)
    def _comma(self, node: nodes.Comma) -> Code:
        left, right = self.visit(node.left), self.visit(node.right)
        return lambda frame: (left(frame), right(frame))[1]

    @visits(nodes.Conditional)
    def _conditional(self, node: nodes.Conditional) -> Code:
        truth = self.condition(node.condition)
        then, otherwise = self.visit(node.then), self.visit(node.otherwise)
        return lambda frame: then(frame) if truth(frame) else otherwise(frame)

    @visits(nodes.InitialiserList, nodes.Designated, nodes.CompoundLiteral)
    def _not_modelled(self, node: Expression) -> Code:
        raise NotModelled("a compound literal or such an initialiser")

    # Assignments

    def _updater(self, kind: Operator, of: Type, given: Type) -> Callable[[Any, Any], Any]:
        """Give the function of `a op= b`. Clang has converted `b` to the type that they share."""
        if isinstance(of, Pointer):
            return _mover(kind, of)
        is_shift = kind in (Operator.SHIFT_LEFT, Operator.SHIFT_RIGHT)
        shared = numbers.promoted(of) if is_shift else given
        operate = self.operation(kind, shared)
        widen, narrow = self.conversion(of, shared), self.conversion(shared, of)
        if not (widen or narrow):
            return operate
        before, after = widen or _same, narrow or _same
        return lambda old, value: after(operate(before(old), value))

    @visits(nodes.Assignment)
    def _assignment(self, node: nodes.Assignment) -> Code:
        target, value, of = node.target, self.visit(node.value), self._type_of_place(node.target)
        if node.operator:
            update = self._updater(node.operator, of, canonical(node.value.type))
            return self._change(target, node.value, value, update)
        if Qualifier.RESTRICT in target.type.qualifiers:
            raise NotModelled("an assignment to a restrict pointer")
        return self._change(target, node.value, value, None)

    @visits(nodes.Increment)
    def _increment(self, node: nodes.Increment) -> Code:
        of = self._type_of_place(node.operand)
        step = _constant(float(node.step) if isinstance(of, Floating) else node.step)
        update = self._updater(Operator.ADD, of, numbers.promoted(of))
        one = nodes.Literal(1, type=types.INT)
        return self._change(node.operand, one, step, update, gives_old=node.is_postfix)

    def _change(
        self,
        target: Expression,
        source: Expression,
        value: Code,
        update: Callable[[Any, Any], Any] | None,
        gives_old: bool = False,
    ) -> Code:
        if isinstance(target, nodes.Reference) and self.is_in_frame(target.symbol):
            slot, current = self._slots[target.symbol], self.visit(target)

            def change_in_frame(frame: Frame) -> None:  # Nothing uses its value.
                frame[slot] = update(current(frame), value(frame)) if update else value(frame)

            return change_in_frame
        of, place = self._type_of_place(target), self._place(target)
        load, store = self.loader(of), self.storer(of)

        def opened(frame: Frame) -> tuple[Address, Any]:
            return (at := place(frame)), load(at) if update else None

        has_effects = self._effects(target) or self._effects(source)
        evaluate = self.unordered([target, source], [opened, value], is_store=True)

        def change(frame: Frame) -> Any:
            (at, old), new = evaluate(frame) if has_effects else (opened(frame), value(frame))
            store(at, new := update(old, new) if update else new)
            return old if gives_old else new

        return change

    # Calls

    @visits(nodes.Call)
    def _call(self, node: nodes.Call) -> Code:
        if not isinstance(node.callee, nodes.Reference):
            raise NotModelled("a pointer to a function")
        if not (function := self.program.functions.get(node.callee.symbol)):
            return self.library_call(node, _name(node), node.arguments)
        wanted = [decayed(parameter.symbol.type) for parameter in function.parameters]
        if [decayed(argument.type) for argument in node.arguments] != wanted:
            raise NotModelled("a call without a prototype, or with variable arguments")
        return self._applied(self.callable(function), *node.arguments)

    def library_call(self, node: Expression, name: str, arguments: Sequence[Expression]) -> Code:
        if name == "__assert_fail":
            return failing(Fault("fails an assertion"))
        is_vague = name in library.PREDICATES or (
            name in library.ORDERINGS and node not in self._signed
        )
        if is_vague and node not in self._tested:
            raise Fault(f"depends on the exact result of '{name}'")
        if name in library.WITH_MEMORY:
            return self._applied(partial(library.WITH_MEMORY[name], self.memory), *arguments)
        if name not in library.PURE:
            raise NotModelled(f"'{name}'" if name else "a pointer to a function")
        return self._applied(library.PURE[name], *arguments)


def failing(fault: Fault) -> Code:
    """Give code that raises the fault, which is none unless that code is reached."""

    def fail(_: Frame) -> None:
        raise Fault(str(fault))

    return fail


def _constant(value: Any) -> Code:
    return lambda _: value


def _same(value: Any) -> Any:
    return value


def _name(call: nodes.Call) -> str:
    match call.callee:
        case nodes.Reference(types.Function(name)):
            return name
    return ""


def _is_zero(node: Expression) -> bool:
    return isinstance(node := written(node), nodes.Literal) and node.value == 0


def _points_to_volatile(of: Type) -> bool:
    plain = of.plain
    return isinstance(plain, Pointer | Array) and Qualifier.VOLATILE in plain.element.qualifiers


def _stride(of: Type) -> int:
    if not (isinstance(pointer := decayed(of), Pointer) and pointer.element.size):
        raise NotModelled("a pointer to what has no constant size")
    return pointer.element.size


def _mover(kind: Operator, pointer: Type) -> Callable[[Address, int], Address]:
    size = _stride(pointer) * (1 if kind == Operator.ADD else -1)
    return lambda at, step: reach(at, step * size, 0)


def _copied_cells(of: Record) -> list[tuple[int, Type]]:
    if of.size > MAX_STRUCT_BYTES:
        raise NotModelled("a copy of so large a struct")
    return list(cells_of(of))


def characters(spelling: str) -> list[int]:
    """Give the values in a string literal as libclang spells it, with its terminator."""
    if not (spelling.startswith('"') and spelling.isascii()):
        raise NotModelled("a wide string or '__func__'")
    return [(code ^ 128) - 128 for code in ast.literal_eval(f"b{spelling}")] + [0]


def _string(spelling: str) -> Block:
    codes = characters(spelling)
    of, initial = Array(CHAR, len(codes)), dict(enumerate(codes))
    return Block(Storage.STATIC, of, len(codes), initial=initial, is_writable=False)
