"""Rewrites a kernel so that every device must compute the same floats.

OpenCL fixes the results of addition, `fma` and a few built-ins, unless a number is subnormal. It
lets a device fuse a product, and be inexact in a quotient or in `exp`. So each product becomes
`fma(a, b, 0.125f)`, which is never subnormal, and what is inexact becomes something exact.
Reconditioning a second time changes nothing, so the reducer cannot undo it.
"""

import re
from dataclasses import replace
from functools import partial, reduce

from progsmith.fuzz.languages import Undefined
from progsmith.syntax import nodes, types
from progsmith.syntax.effects import is_pure
from progsmith.syntax.nodes import Expression, Node, Operator, TranslationUnit, written
from progsmith.syntax.traversal import rewrite
from progsmith.syntax.types import Floating, Integer, Type

_FLOAT = types.NUMBERS["float"]
_ADDEND, _MOST_CONVERTED, _LEAST_LITERAL = 0.125, 100.0, 1e-15
_EXACT = re.compile(
    r"fabs|fmin|fmax|floor|ceil|trunc|rint|round|select|v(load|store)\d+|convert_float\w*"
    r"|is(nan|inf|finite|equal|notequal|(less|greater)(equal)?)"
)


def reconditioned(tree: TranslationUnit) -> TranslationUnit:
    """Give the same tree if it needs no change. Raise Undefined if it cannot be made exact."""
    own = {f.symbol for f in tree.declarations if isinstance(f, nodes.FunctionDeclaration)}
    return rewrite(tree, partial(_exact, own))


def _exact(own: set[types.Function], node: Node) -> Node:
    of = node.symbol.type if isinstance(node, nodes.Declarator) else getattr(node, "type", _FLOAT)
    for layer in types.layers(of):
        if isinstance(layer.plain, types.Image) or (_is_real(layer) and layer.scalar != _FLOAT):
            raise Undefined("it needs images, 'double' or 'half'", node.span.start)
    match node:
        case nodes.Macro() if _is_real(of):  # such as FLT_MIN
            return _number(0.75)
        case nodes.Literal(value) if 0 < abs(value) < _LEAST_LITERAL:
            return _number(0.75)
        case nodes.Arithmetic(Operator.MULTIPLY, left, right) if _is_real(of):
            return _product(left, right, of)
        case nodes.Assignment(_, value, Operator()) if _is_real(value.type) and not _is_real(of):
            raise Undefined("it converts a float that may be too large", node.span.start)
        case nodes.Assignment(target, value, Operator.MULTIPLY) if _is_real(of):
            if not is_pure(target):
                raise Undefined("it multiplies a place with a side effect", node.span.start)
            return replace(node, value=_product(target, value, of), operator=None)
        case nodes.Arithmetic(Operator.DIVIDE) | nodes.Assignment(_, _, Operator.DIVIDE):
            return replace(node, operator=Operator.SUBTRACT) if _is_real(of) else node
        case nodes.Cast(operand) if _is_real(operand.type) and isinstance(of.scalar, Integer):
            return node if _is_bounded(operand) else replace(node, operand=_bounded(operand))
        case nodes.Cast(operand) if _points_to_reals(operand.type) != _points_to_reals(of):
            raise Undefined("it depends on the bits of a float", node.span.start)
        case nodes.Reinterpret(operand) if _is_real(of) or _is_real(operand.type):
            raise Undefined("it depends on the bits of a float", node.span.start)
        case nodes.Call(nodes.Reference(types.Function() as callee)) if callee not in own:
            return _exact_call(callee.name, node)
    return node


def _exact_call(name: str, call: nodes.Call) -> Expression:
    arguments, of = call.arguments, call.type.plain
    has_reals = any(_is_real(each.type) for each in (call, *arguments))
    if _EXACT.fullmatch(name) or not (has_reals and arguments):  # INFINITY is a call.
        return call
    if name == "fma" and _literal_in(arguments[2]) == _ADDEND:
        return call
    if name.startswith("convert_"):
        [operand] = arguments
        return call if _is_bounded(operand) else replace(call, arguments=(_bounded(operand),))
    if not (_is_real(of) and all(each.type.plain in (of, _FLOAT) for each in arguments)):
        raise Undefined(f"it calls '{name}', which is not exact", call.span.start)
    first, *others = (_as(each, of) for each in arguments)
    return reduce(partial(call_of, "fmax"), others, first if others else call_of("fabs", first))


def _is_real(of: Type) -> bool:
    return isinstance(of.scalar, Floating)


def _points_to_reals(of: Type) -> bool:
    _, *inner = types.layers(of.plain)
    return any(map(_is_real, inner))


def _number(value: float) -> Expression:
    return nodes.Literal(value, type=_FLOAT)


def _literal_in(node: Expression) -> float | None:
    while isinstance(node, nodes.Cast):
        node = node.operand
    match node:
        case nodes.Literal(value):
            return value
        case nodes.CompoundLiteral(nodes.InitialiserList((only,))):
            return _literal_in(only)
    return None


def call_of(name: str, *arguments: Expression, of: Type | None = None) -> nodes.Call:
    """Its type is by default that of its first argument."""
    callee = nodes.Reference(types.Function(name, types.VOID), type=types.VOID)
    return nodes.Call(callee, arguments, type=of or arguments[0].type.plain)


def _as(node: Expression, of: Type) -> Expression:
    """Built-ins are overloaded, so their arguments are not converted for them."""
    node = written(node)
    return node if node.type.plain == of.plain else nodes.Cast(node, type=of.plain)


def _product(left: Expression, right: Expression, of: Type) -> Expression:
    return call_of("fma", *(_as(each, of) for each in (left, right, _number(_ADDEND))))


def _bounded(node: Expression) -> Expression:
    """Every integer type can hold this, even if the number was a NaN."""
    return call_of("fmin", call_of("fabs", _as(node, node.type)), _number(_MOST_CONVERTED))


def _is_bounded(node: Expression) -> bool:
    match node:
        case nodes.Call(
            nodes.Reference(types.Function("fmin")),
            (nodes.Call(nodes.Reference(types.Function("fabs"))), most),
        ):
            return _literal_in(most) == _MOST_CONVERTED
    return False
