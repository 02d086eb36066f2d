"""Tells whether two findings are of one fault.

A compiler's own message decides, where there is one. Otherwise the reducer has removed all that
the failure does not need, so a finding repeats any whose constructs it contains, if both first
show at the same level of optimisation.
"""

from collections.abc import Iterator

from progsmith.formats.campaign import Finding
from progsmith.fuzz.reduction.editing import functions_in
from progsmith.syntax import nodes, types
from progsmith.syntax.nodes import Node, Operator, TranslationUnit, UnaryOperator
from progsmith.syntax.operations import COMPARISONS
from progsmith.syntax.traversal import walk
from progsmith.tidying.statements import Loop

_STATEMENTS = {
    nodes.If: "branch",
    nodes.Conditional: "branch",
    nodes.Switch: "switch",
    nodes.Goto: "goto",
    nodes.Increment: "increment",
    nodes.MemberAccess: "struct",
    nodes.Swizzle: "vector",
}
# These are what a reduced program uses to show its result.
_SCAFFOLDING = ("printf", "get_global_id", "get_local_id", "get_group_id", "get_local_size")


def repeats(new: Finding, old: Finding) -> bool:
    if (new.kind, new.compiler, new.message) != (old.kind, old.compiler, old.message):
        return False
    if new.message:
        return True
    is_contained = bool(old.constructs) and set(old.constructs) <= set(new.constructs)
    is_alike = is_contained or old.constructs == new.constructs
    return is_alike and new.testbeds[:1] == old.testbeds[:1]


def constructs_of(tree: TranslationUnit) -> list[str]:
    own = {function.symbol for function in functions_in(tree)}
    return sorted({name for node in walk(tree) for name in _constructs(node, own)})


def _constructs(node: Node, own: set[types.Function]) -> Iterator[str]:
    if name := "loop" if isinstance(node, Loop) else _STATEMENTS.get(type(node)):
        yield name
    match node:
        case nodes.Comparison():
            yield "comparison"
        case nodes.Binary(operator) if operator not in (Operator.ADD, *COMPARISONS):
            yield operator.value
        case nodes.Assignment(operator=Operator() as operator):
            yield from ["compound assignment", *[operator.value] * (operator != Operator.ADD)]
        case nodes.Unary(UnaryOperator.NEGATE, nodes.Literal()):
            yield "negative constant"
        case nodes.Unary(operator):
            yield f"unary {operator.value}"
        case nodes.Reference(types.Function(name) as function) if function not in own:
            yield from [name] * (name not in _SCAFFOLDING)
        case nodes.Declarator(types.Symbol(type=of)) | nodes.Cast(is_implicit=False, type=of):
            yield from _kinds(of)
        case nodes.Literal(type=of):
            yield from _kinds(of)
        case nodes.FunctionDeclaration(types.Function(type=types.FunctionType(of))):
            yield from _kinds(of)


def _kinds(of: types.Type) -> Iterator[str]:
    match plain := of.plain:
        case types.Pointer(element) | types.Array(element):
            yield from _kinds(element) if element.plain != types.NUMBERS["float"] else ()
        case types.Integer(size=size) if size != types.INT.size:
            yield "narrow integer" if size < types.INT.size else "long integer"
        case types.Integer(is_unsigned=True):
            yield "unsigned"
        case types.Floating() | types.Bool() | types.Vector():
            yield type(plain).__name__.lower()
