"""Rewrites a function's syntax tree into the few forms that the interpreters know."""

from collections.abc import Container, Iterable
from dataclasses import replace

from progsmith.contracts import forms, intervals
from progsmith.contracts.calls import lower_builtin
from progsmith.contracts.forms import NOTHING, LoweredFunction, number
from progsmith.contracts.intervals import Region
from progsmith.syntax import nodes, types
from progsmith.syntax.nodes import Arithmetic, Expression, Node, Operator, Statement, UnaryOperator
from progsmith.syntax.traversal import Visitor, children, visits, walk
from progsmith.syntax.types import INT, Symbol, Type

_ADDRESSES = (types.Pointer, types.Array)
_SCALING = (Operator.MULTIPLY, Operator.DIVIDE, Operator.SHIFT_LEFT, Operator.SHIFT_RIGHT)
_LANES = {name: n for n, name in enumerate("xyzw")} | {f"s{n:x}": n for n in range(16)}


class Lowering(Visitor[Statement]):
    """It recurses, so use it within `deep_recursion`. `defined` are the program's functions."""

    def __init__(self, defined: Container[Symbol]) -> None:
        self.array_bytes: dict[Region, int] = {}
        self.local_shapes: dict[Region, tuple[int, ...]] = {}
        self._defined = defined
        self._parameters: tuple[Symbol, ...] = ()
        self._constants: list[int] = []
        self._updates: list[forms.SetVariable] = []  # those that set a variable from itself
        self._cases: list[float] = []
        self._depth = self._deepest = 0

    def function(self, parameters: Iterable[Symbol], body: Iterable[Node]) -> LoweredFunction:
        self._parameters, self._constants, self._deepest = tuple(parameters), [], 0
        block = forms.Sequence(tuple([self.visit(node) for node in body]), type=INT)
        return LoweredFunction(self._parameters, block, self._deepest, tuple(self._constants))

    def visit(self, node: Node) -> Statement:
        self._depth += 1
        self._deepest = max(self._deepest, self._depth)
        lowered = super().visit(node)
        self._depth -= 1
        if lowered is not NOTHING and not any(lowered.span):
            lowered.span = node.span
        return lowered

    def _value(self, node: Expression) -> Expression:
        lowered = self.visit(node)
        assert isinstance(lowered, Expression)
        return lowered

    def _counted(self, node: Expression) -> Expression:
        if isinstance(node, nodes.Literal) and isinstance(node.value, int):
            self._constants.append(node.value)
        return node

    # Statements

    @visits(nodes.Compound, nodes.Declaration, nodes.Hinted, nodes.Label, nodes.Goto, nodes.Comma)
    def _sequence(self, node: Node) -> Statement:
        return forms.Sequence(tuple([self.visit(part) for part in children(node)]), type=INT)

    @visits(nodes.TagDeclaration, nodes.FunctionDeclaration, nodes.StringLiteral)
    def _nothing(self, node: Node) -> Statement:
        return NOTHING

    @visits(nodes.Declarator)
    def _declarator(self, node: nodes.Declarator) -> Statement:
        variable, of, shape = node.symbol, node.symbol.type.plain, []
        if isinstance(of, types.Array):
            self.array_bytes[variable] = of.size
        while isinstance(of, types.Array) and of.length is not None:
            shape.append(of.length)
            of = of.element.plain
        if types.Qualifier.LOCAL in variable.type.qualifiers:
            self.local_shapes[variable] = tuple(shape)
        if not node.initialiser:
            return NOTHING
        return forms.SetVariable(variable, self._value(node.initialiser), type=INT)

    @visits(nodes.If)
    def _if(self, node: nodes.If) -> Statement:
        condition, then = self._value(node.condition), self.visit(node.then)
        return nodes.If(condition, then, self.visit(node.otherwise) if node.otherwise else NOTHING)

    @visits(nodes.Switch)
    def _switch(self, node: nodes.Switch) -> Statement:
        outer, self._cases = self._cases, []
        selector, body = self._value(node.selector), self.visit(node.body)
        values, self._cases = tuple(self._cases), outer
        return forms.IndexedSwitch(selector, body, values)

    @visits(nodes.Case)
    def _case(self, node: nodes.Case) -> Statement:
        if node.value is not None:
            self._cases.append(node.value)
            self._counted(number(node.value))
        return nodes.Case(None, node.value, self.visit(node.body))

    @visits(nodes.Break, nodes.Continue, nodes.Return)
    def _jump(self, node: Statement) -> Statement:
        if isinstance(node, nodes.Return) and node.value:
            return nodes.Return(self._value(node.value))
        return replace(node)

    @visits(nodes.While)
    def _while(self, node: nodes.While) -> Statement:
        first = len(self._updates)
        return self._loop(node, self._value(node.condition), self.visit(node.body), NOTHING, first)

    @visits(nodes.DoWhile)
    def _do_while(self, node: nodes.DoWhile) -> Statement:
        first, body = len(self._updates), self.visit(node.body)
        return self._loop(node, self._value(node.condition), body, NOTHING, first)

    @visits(nodes.For)
    def _for(self, node: nodes.For) -> Statement:
        first = len(self._updates)
        start = self.visit(node.start) if node.start else NOTHING
        test = self._value(node.condition) if node.condition else number(1)
        step = self.visit(node.step) if node.step else NOTHING
        loop = self._loop(node, test, self.visit(node.body), step, first)
        return forms.Sequence((start, loop), type=INT)

    def _loop(
        self, loop: Node, test: Expression, body: Statement, step: Statement, first_update: int
    ) -> Statement:
        updates, tested = self._updates[first_update:], _variables(test)
        is_geometric = any(u.variable in tested and _scales(u.value) for u in updates)
        variables = frozenset(update.variable for update in updates)
        tests_first = not isinstance(loop, nodes.DoWhile)
        return forms.LoweredLoop(
            test, body, step, tests_first, variables, is_geometric, span=loop.span
        )

    # Values

    @visits(nodes.Literal, nodes.SizeOf)
    def _literal(self, node: nodes.Literal | nodes.SizeOf) -> Statement:
        if (value := node.value) is None:
            return NOTHING
        # Nothing wraps here, so the largest unsigned numbers act as the negative ones they equal.
        return self._counted(
            number(value - 2**64 if node.type.plain.is_unsigned and value >= 2**63 else value)
        )

    @visits(nodes.Reference)
    def _reference(self, node: nodes.Reference) -> Statement:
        if isinstance(symbol := node.symbol, types.Enumerator):
            return self._counted(number(symbol.value))
        if isinstance(node.type.plain, types.Array) and symbol not in self._parameters:
            return forms.AddressOf(symbol, type=INT)
        return nodes.Reference(symbol, type=node.type.scalar)

    @visits(nodes.Macro, nodes.CompoundLiteral)
    def _first_child(self, node: Node) -> Statement:
        return self.visit(children(node)[0])

    @visits(nodes.Designated)
    def _designated(self, node: nodes.Designated) -> Statement:
        return self.visit(node.value)

    @visits(nodes.InitialiserList)
    def _initialiser_list(self, node: nodes.InitialiserList) -> Statement:
        elements = tuple([self._value(element) for element in node.elements]) or (NOTHING,)
        return nodes.InitialiserList(elements, type=INT) if elements[1:] else elements[0]

    @visits(nodes.Unexposed)
    def _unexposed(self, node: nodes.Unexposed) -> Statement:
        """The statements in a value, such as those of a block literal, do not run here."""
        parts = [p for p in node.parts if node.type == types.VOID or isinstance(p, Expression)]
        return forms.Sequence(tuple([self.visit(part) for part in parts]), type=INT)

    @visits(nodes.Cast, nodes.Reinterpret)
    def _cast(self, node: nodes.Cast | nodes.Reinterpret) -> Statement:
        """Only a conversion that truncates a float or wraps a small integer is kept."""
        operand, source, target = self._value(node.operand), node.operand.type, node.type.plain
        is_integer = isinstance(target.scalar, types.Integer | types.Enumeration)
        narrows = not isinstance(target, types.Vector) and target.size < min(source.size, 4)
        if is_integer and (narrows or isinstance(source.scalar, types.Floating)):
            return nodes.Cast(
                operand, type=types.Integer("", target.size, target.scalar.is_unsigned)
            )
        return operand

    @visits(nodes.Conditional)
    def _conditional(self, node: nodes.Conditional) -> Statement:
        parts = self._value(node.condition), self._value(node.then), self._value(node.otherwise)
        return nodes.Conditional(*parts, type=INT)

    @visits(nodes.Unary)
    def _unary(self, node: nodes.Unary) -> Statement:
        operand = self._value(node.operand)
        match node.operator:
            case UnaryOperator.DEREFERENCE:
                return _load(operand, node.type)
            case UnaryOperator.ADDRESS if not isinstance(node.operand.type.plain, types.Array):
                return _address_of(operand)
            case UnaryOperator.NEGATE | UnaryOperator.COMPLEMENT:
                start = number(-(node.operator is UnaryOperator.COMPLEMENT))
                return _folded(Operator.SUBTRACT, start, operand, node.type.scalar)
            case UnaryOperator.NOT:
                return nodes.Unary(UnaryOperator.NOT, operand, type=INT)
        return operand

    @visits(nodes.Comparison, nodes.Logical)
    def _test(self, node: nodes.Binary) -> Statement:
        left, right = self._value(node.left), self._value(node.right)
        return type(node)(node.operator, left, right, type=node.left.type.scalar)

    @visits(Arithmetic)
    def _arithmetic(self, node: Arithmetic) -> Statement:
        left, right = self._value(node.left), self._value(node.right)
        result = _operation(node.operator, left, right, node.left.type, node.right.type)
        return self._counted(_folded(result.operator, result.left, result.right, result.type))

    @visits(nodes.Call)
    def _call(self, node: nodes.Call) -> Statement:
        arguments = tuple([self._value(argument) for argument in node.arguments])
        function = node.callee.symbol if isinstance(node.callee, nodes.Reference) else None
        if function in self._defined:
            return nodes.Call(node.callee, arguments, type=node.type.scalar)
        size = max((_stride(argument.type) for argument in node.arguments), default=1)
        return lower_builtin(function.name if function else "", arguments, size, node.type.scalar)

    # Memory

    @visits(nodes.Subscript)
    def _subscript(self, node: nodes.Subscript) -> Statement:
        base = self._value(node.base)
        if not isinstance(node.base.type.plain, _ADDRESSES):
            return forms.Lane(base, None, type=node.type.scalar)
        counted, index, row = (
            len(self._constants),
            self._value(node.index),
            nodes.written(node.base),
        )
        if isinstance(index, nodes.Literal):
            del self._constants[counted:]  # A fixed subscript is neither a tile nor a stride.
        elif isinstance(row, nodes.Subscript) and isinstance(of := row.type.plain, types.Array):
            index = forms.RowIndex(index, of.length, type=INT) if of.length else index
        return _load(_operation(Operator.ADD, base, index, node.base.type, INT), node.type)

    @visits(nodes.MemberAccess)
    def _member(self, node: nodes.MemberAccess) -> Statement:
        base = self._value(node.base)
        start = base if isinstance(node.base.type.plain, _ADDRESSES) else _address_of(base)
        return _load(
            Arithmetic(Operator.ADD, start, number(node.field.offset), type=INT), node.type
        )

    @visits(nodes.Swizzle)
    def _swizzle(self, node: nodes.Swizzle) -> Statement:
        base, of = self._value(node.base), node.base.type.plain
        if isinstance(of, types.Pointer):
            return _load(base, of.element)
        if node.type.size < of.size:
            return forms.Lane(base, _LANES.get(node.accessor.lower()), type=node.type.scalar)
        return base

    @visits(nodes.Assignment)
    def _assignment(self, node: nodes.Assignment) -> Statement:
        target, value = self._value(node.target), self._value(node.value)
        if node.operator:
            value = _operation(node.operator, target, value, node.target.type, node.value.type)
            value.span = node.span
        return self._assign(target, value)

    @visits(nodes.Increment)
    def _increment(self, node: nodes.Increment) -> Statement:
        target, step = self._value(node.operand), number(node.step * _stride(node.type))
        new = self._assign(target, Arithmetic(Operator.ADD, target, step, type=node.type.scalar))
        new.span = node.span
        return (
            Arithmetic(Operator.SUBTRACT, new, replace(step), type=INT) if node.is_postfix else new
        )

    def _assign(self, target: Expression, value: Expression) -> Expression:
        while isinstance(target, forms.Lane) and not isinstance(target.vector, nodes.Reference):
            target = target.vector
        if isinstance(target, forms.Load):
            return forms.Store(target.address, target.size, value, type=target.type)
        if not isinstance(target, nodes.Reference):
            return forms.Store(_address_of(target), 1, value, type=INT)
        update = forms.SetVariable(target.symbol, value, type=INT)
        if target.symbol in _variables(value):
            self._updates.append(update)
        return update


def _variables(root: Node) -> set[Symbol]:
    return {node.symbol for node in walk(root) if isinstance(node, nodes.Reference)}


def _scales(value: Expression) -> bool:
    value = value.operand if isinstance(value, nodes.Cast) else value
    return isinstance(value, Arithmetic) and value.operator in _SCALING


def _stride(of: Type) -> int:
    """Return what adding 1 adds to a value of this type."""
    return max(plain.element.size, 1) if isinstance(plain := of.plain, _ADDRESSES) else 1


def _folded(operator: Operator, left: Expression, right: Expression, of: Type) -> Expression:
    """Macros leave much arithmetic on constants, which is better done once."""
    # A division by zero is left for the analysis to find.
    if isinstance(left, nodes.Literal) and isinstance(right, nodes.Literal) and right.value:
        a, b = intervals.exactly(left.value), intervals.exactly(right.value)
        low, high, *_ = intervals.calculate(operator, a, b, of)
        if low == high:
            return number(low if isinstance(of, types.Floating) else int(low))
    return Arithmetic(operator, left, right, type=of)


def _operation(
    operator: Operator, left: Expression, right: Expression, left_type: Type, right_type: Type
) -> Arithmetic:
    """Apply an operator, with the arithmetic of pointers spelled out in bytes."""
    match isinstance(left_type.plain, _ADDRESSES), isinstance(right_type.plain, _ADDRESSES):
        case True, True:
            distance = Arithmetic(Operator.SUBTRACT, left, right, type=INT)
            return Arithmetic(Operator.DIVIDE, distance, number(_stride(left_type)), type=INT)
        case True, False:
            offset = _folded(Operator.MULTIPLY, right, number(_stride(left_type)), INT)
            return Arithmetic(operator, left, offset, type=INT)
        case False, True:
            return _operation(operator, right, left, right_type, left_type)
    return Arithmetic(operator, left, right, type=left_type.scalar)


def _load(address: Expression, of: Type) -> Expression:
    if isinstance(of.plain, types.Array):
        return address
    return forms.Load(address, max(of.size, 1), type=of.scalar)


def _address_of(place: Expression) -> Expression:
    match place:
        case nodes.Reference(symbol):
            return forms.AddressOf(symbol, type=INT)
        case forms.Lane(vector):
            return _address_of(vector)
        case forms.Load(address):
            return address
    return NOTHING
