"""Finds what each part of a program reads and writes, from its text alone."""

from functools import cached_property, lru_cache
from itertools import permutations
from typing import NamedTuple

from progsmith.contracts.prover.trace import Fault, Unproved
from progsmith.syntax import nodes, types
from progsmith.syntax.nodes import Expression, Node, Operator, UnaryOperator
from progsmith.syntax.traversal import children
from progsmith.syntax.types import Qualifier, Symbol, Type

MEMORY = Symbol("memory", types.VOID)
"""Stands for all that is reached through an address."""
_NOTHING: frozenset[Symbol] = frozenset()
_ADDITIVE = (Operator.ADD, Operator.SUBTRACT)


class Effect(NamedTuple):
    reads: frozenset[Symbol] = _NOTHING
    writes: frozenset[Symbol] = _NOTHING
    replaces: frozenset[Symbol] = _NOTHING
    """Those that it writes other than by adding to them."""


_NO_EFFECT = Effect()


class Program:
    """Raises Unproved if one expression both changes something and uses it, in no fixed order."""

    def __init__(self, unit: nodes.TranslationUnit) -> None:
        self.declarations = unit.declarations
        self.functions: dict[Symbol, nodes.FunctionDeclaration] = {}
        self.calls: list[nodes.Call] = []
        self.variables: list[Symbol] = []
        self.effects: dict[Node, Effect] = {}
        self._addressed: set[Symbol] = set()
        self._parameters = {
            parameter.symbol
            for each in unit.declarations
            if isinstance(each, nodes.FunctionDeclaration)
            for parameter in each.parameters
        }
        self._analyse(unit)
        if self._addressed:  # Now it is known that those lie in memory.
            self.calls, self.variables = [], []
            self._analyse(unit)

    @cached_property
    def knows_groups(self) -> bool:
        """Tell whether it can matter to which work-group a work-item belongs."""
        callees = (call.callee for call in self.calls)
        names = {callee.symbol.name for callee in callees if isinstance(callee, nodes.Reference)}
        layers = (layer for variable in self.variables for layer in types.layers(variable.type))
        is_local = (Qualifier.LOCAL in layer.qualifiers for layer in layers)
        return bool(names & {"get_local_id", "get_group_id", "barrier"}) or any(is_local)

    def only_kernel(self) -> nodes.FunctionDeclaration:
        kernels = [f for f in self.functions.values() if nodes.Specifier.KERNEL in f.specifiers]
        if len(kernels) != 1:
            raise Unproved(Fault.NOT_ONE_KERNEL, kernels[-1].span.start if kernels else 0)
        return kernels[0]

    def is_in_memory(self, variable: Symbol) -> bool:
        of = variable.type
        if variable in self._parameters and isinstance(of.plain, types.Array | types.Pointer):
            return False  # It is a pointer either way, and taking its address is refused.
        return variable in self._addressed or Qualifier.LOCAL in of.qualifiers or has_array(of)

    def _analyse(self, node: Node) -> Effect:
        if isinstance(node, nodes.Reference):
            is_array = isinstance(node.type.plain, types.Array)  # Its name reads nothing.
            return Effect(frozenset([node.symbol if is_array else self._variable(node)]))
        below = [node.expansion] if isinstance(node, nodes.Macro) else children(node)
        parts = [self._analyse(child) for child in below]
        effect = self.effects[node] = _union(*parts, own := self._own(node))
        if effect.writes and isinstance(node, Expression) and not _is_sequenced(node):
            clashes = any(a.writes & (b.reads | b.writes) for a, b in permutations(parts, 2))
            is_late = isinstance(node, nodes.Call)  # Its arguments' effects are complete by then.
            if clashes or (not is_late and own.reads & _union(*parts).writes):
                raise Unproved(Fault.UNSEQUENCED, node.span.start)
        return effect

    def _own(self, node: Node) -> Effect:
        match node:
            case nodes.Assignment(target) | nodes.Increment(target):
                written = frozenset([self._variable(target)])
                return Effect(written, written, _NOTHING if _adds(node) else written)
            case nodes.Unary(UnaryOperator.ADDRESS, operand):
                self._addressed |= {self._variable(operand)} - {MEMORY}
            case nodes.Subscript() | nodes.MemberAccess() | nodes.Swizzle() | nodes.Unary():
                return Effect(frozenset([MEMORY]) if _is_indirect(node) else _NOTHING)
            case nodes.Call(nodes.Reference(callee)):
                self.calls.append(node)
                return self._of_call(node, callee)
            case nodes.FunctionDeclaration(symbol) if node.body or symbol not in self.functions:
                self.functions[symbol] = node
            case nodes.Declarator(types.Variable() as symbol):
                self.variables.append(symbol)
        return _NO_EFFECT

    def _variable(self, place: Expression) -> Symbol:
        while isinstance(place, nodes.MemberAccess | nodes.Swizzle) and not _is_indirect(place):
            place = place.base
        is_plain = isinstance(place, nodes.Reference) and not self.is_in_memory(place.symbol)
        return place.symbol if isinstance(place, nodes.Reference) and is_plain else MEMORY

    def _of_call(self, call: nodes.Call, callee: Symbol) -> Effect:
        memory = frozenset([MEMORY])
        if function := self.functions.get(callee):
            body = self.effects.get(function.body or call, Effect(memory, memory))
            return Effect(body.reads & memory, body.writes & memory)
        points = any(isinstance(each.type.plain, types.Pointer) for each in call.arguments)
        writes = call.type.plain == types.VOID or (points and not callee.name.startswith("vload"))
        return Effect(memory if points else _NOTHING, memory if writes else _NOTHING)


@lru_cache  # Structs that each hold the one before twice would take exponential time.
def has_array(of: Type) -> bool:
    if isinstance(plain := of.plain, types.Record):
        return any(has_array(field.type) for field in plain.fields)
    return isinstance(plain, types.Array)


def _union(*parts: Effect) -> Effect:
    if len(parts := tuple([part for part in parts if part.reads or part.writes])) < 2:
        return parts[0] if parts else _NO_EFFECT
    return Effect(*[_NOTHING.union(*sets) for sets in zip(*parts, strict=True)])


def _is_sequenced(node: Expression) -> bool:
    if isinstance(node, nodes.Conditional):  # With a vector to test, it evaluates all its parts.
        return not isinstance(node.condition.type.plain, types.Vector)
    return isinstance(node, nodes.Logical | nodes.Comma)


def _is_indirect(node: Node) -> bool:
    if isinstance(node, nodes.MemberAccess | nodes.Swizzle):
        return isinstance(node.base.type.plain, types.Pointer)
    return not isinstance(node, nodes.Unary) or node.operator is UnaryOperator.DEREFERENCE


def _adds(node: Node) -> bool:
    match node:
        case nodes.Assignment(nodes.Reference(symbol), value, None):
            value = nodes.written(value)
            if not (isinstance(value, nodes.Arithmetic) and value.operator in _ADDITIVE):
                return False
            left = nodes.written(value.left)
            return isinstance(left, nodes.Reference) and left.symbol is symbol
    return not isinstance(node, nodes.Assignment) or node.operator in _ADDITIVE
