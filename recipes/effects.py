"""Tells which expressions and statements of a kernel may be moved, repeated or named."""

from collections.abc import Iterator

from progsmith.syntax import nodes, types
from progsmith.syntax.nodes import Expression, Node, Statement, UnaryOperator, written
from progsmith.syntax.traversal import children, walk
from progsmith.syntax.types import Qualifier, Symbol
from progsmith.tidying.dialects import DIALECTS
from progsmith.tidying.footprints import pointee

_PARTS = (nodes.Subscript, nodes.MemberAccess, nodes.Swizzle)
_IN_MEMORY = Qualifier.LOCAL | Qualifier.VOLATILE


class Effects:
    """Knows which variables of a program change, and errs towards saying that they do."""

    def __init__(self, tree: nodes.TranslationUnit) -> None:
        self.assigned: set[Symbol] = set()
        self.in_memory: set[Symbol] = set()
        """Those that may change without being named."""
        self.only_loaded: set[Symbol] = set()
        """The pointers that are only subscripted, and never to store."""
        self._helpers: set[Symbol] = set()
        bases, stored = set(), set()
        for node in walk(tree):
            match node:
                case nodes.FunctionDeclaration(symbol):
                    self._helpers.add(symbol)
                case nodes.Declarator(symbol) if symbol.type.qualifiers & _IN_MEMORY:
                    self.in_memory.add(symbol)
                case nodes.Assignment(target) | nodes.Increment(target):
                    self.assigned.update(_holder(target))
                    stored.update(_bases(target))
                case nodes.Unary(UnaryOperator.ADDRESS, target):
                    self.in_memory.update(_holder(target))
                    stored.update(_bases(target))
                case nodes.Subscript(base) if is_number(node.type):
                    bases.add(written(base))
        references = [node for node in walk(tree) if isinstance(node, nodes.Reference)]
        self.only_loaded = {node.symbol for node in references}
        self.only_loaded -= {n.symbol for n in references if n in stored or n not in bases}

    def is_fixed(self, symbol: Symbol) -> bool:
        return symbol not in self.assigned and symbol not in self.in_memory

    def is_pure(self, expression: Expression) -> bool:
        return not any(map(self._acts, walk(expression)))

    def is_stable(self, expression: Expression) -> bool:
        """Tell whether a pure expression has one value for as long as its names are in scope."""
        return all(map(self.is_fixed, mentions(expression))) and not any(
            isinstance(node, Expression) and pointee(node.type)
            for node in walk(expression)
            if not (isinstance(node, Expression) and _is_function(node))
        )

    def operands(self, statement: Statement) -> list[Expression] | None:
        """Give what a statement evaluates before its one effect, or None if it is not so simple."""
        match statement:
            case nodes.Declaration(None, (nodes.Declarator(_, Expression() as value, (), ()),)):
                found = [value]
            case nodes.Assignment(target, value):
                found = [target, value]
            case nodes.Call(_, arguments):
                found = list(arguments)
            case nodes.Return(Expression() as value):
                found = [value]
            case _:
                return None
        return found if all(map(self.is_pure, found)) else None

    def sets(self, statement: Statement) -> Symbol | None:
        """Give the private variable that a statement sets, if it does nothing else."""
        match statement:
            case nodes.Declaration(_, (declarator,)):
                symbol = declarator.symbol
            case nodes.Assignment(target):
                symbol = next(_holder(target), None)
            case _:
                return None
        return symbol if symbol not in self.in_memory and self.operands(statement) else None

    def _acts(self, node: Node) -> bool:
        match node:
            case nodes.Assignment() | nodes.Increment() | nodes.Unary(UnaryOperator.ADDRESS):
                return True
            case nodes.Call(callee, arguments):
                function = next(iter(mentions(callee)))
                return (
                    function in self._helpers
                    or not DIALECTS["opencl"].may_be_pure(function.name)
                    or node.type.plain == types.VOID
                    or any(pointee(argument.type) for argument in arguments)
                )
        return isinstance(node, Expression) and Qualifier.VOLATILE in node.type.qualifiers


def mentions(root: Node) -> list[Symbol]:
    return [node.symbol for node in walk(root) if isinstance(node, nodes.Reference)]


def is_number(of: types.Type) -> bool:
    """A vector counts as one."""
    return isinstance(of.scalar, types.Integer | types.Floating) and of.scalar.name != "half"


def always_evaluated(expression: Expression) -> Iterator[Expression]:
    yield expression
    if not isinstance(expression, nodes.Logical | nodes.Conditional | nodes.SizeOf | nodes.Macro):
        for child in children(expression):
            yield from always_evaluated(child)


def _is_function(node: Expression) -> bool:
    return isinstance((pointee(node.type) or node.type).plain, types.FunctionType)


def _bases(place: Expression) -> Iterator[Expression]:
    """Yield a place, then what it is a part of or is reached through, and so on."""
    yield (place := written(place))
    if isinstance(place, _PARTS):
        yield from _bases(place.base)


def _holder(place: Expression) -> Iterator[Symbol]:
    """Yield the variable that a place is, or is a lane or field of."""
    *_, variable = whole = list(_bases(place))
    if isinstance(variable, nodes.Reference) and not any(pointee(n.type) for n in whole[1:]):
        yield variable.symbol
