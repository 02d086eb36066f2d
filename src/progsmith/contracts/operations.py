"""Makes the nodes of typed operations: arithmetic, addresses and assignments."""

from dataclasses import replace
from typing import Any

from clang.cindex import Cursor, Type, TypeKind

from progsmith.contracts import spans
from progsmith.contracts.signature import number_family
from progsmith.contracts.tree import UNKNOWN, Node, number

ARRAYS = (TypeKind.CONSTANTARRAY, TypeKind.INCOMPLETEARRAY)


def type_of(cursor: Cursor) -> Type:
    return cursor.type.get_canonical()


def is_address(of: Type) -> bool:
    return of.kind == TypeKind.POINTER or of.kind in ARRAYS


def element_bytes(of: Type) -> int:
    element = of.element_type if of.kind in ARRAYS else of.get_pointee()
    return max(int(element.get_size()), 1)


def shape_of(of: Type) -> tuple[int, ...]:
    lengths = []
    while of.kind == TypeKind.CONSTANTARRAY:
        lengths.append(of.element_count)
        of = of.element_type
    return tuple(lengths)


def row_length(base: Cursor) -> int:
    """Of a subscripted array, if it is a row of a larger one."""
    while base.kind.name in ("UNEXPOSED_EXPR", "PAREN_EXPR") and (inner := [*base.get_children()]):
        base = inner[-1]
    of = type_of(base)
    is_row = base.kind.name == "ARRAY_SUBSCRIPT_EXPR" and of.kind == TypeKind.CONSTANTARRAY
    return int(of.element_count) if is_row else 0


def typed(op: str, args: tuple[Node, ...], of: Type, value: Any = None) -> Node:
    family = number_family(of)
    return Node(op, args, value, family != "float", family == "uint")


def folded(node: Node) -> Node:
    """Macros leave much arithmetic on constants, which is better done once."""
    if node.op not in spans.ARITHMETIC or any(arg.op != "number" for arg in node.args):
        return node
    left, right = (spans.Span(arg.value, arg.value) for arg in node.args)
    low, high, *_ = spans.calculate(node.op, left, right, node.integer, node.unsigned)
    if low != high or not right.low:  # A division by zero is left for tracing to find.
        return node
    return number(int(low) if node.integer else low)


def moved(address: Node, op: str, index: Node, of: Type) -> Node:
    return Node(op, (address, folded(Node("*", (index, number(element_bytes(of)))))))


def combined(op: str, left: Node, right: Node, operands: list[Cursor]) -> Node:
    first, second = map(type_of, operands)
    if op in ("+", "-") and is_address(first) != is_address(second):
        if is_address(first):
            return moved(left, op, right, first)
        return moved(right, op, left, second)
    if op == "-" and is_address(first):
        return Node("/", (Node("-", (left, right)), number(element_bytes(first))))
    return typed(op, (left, right), first)


def address_of(place: Node) -> Node:
    if place.op == "variable":
        return Node("address", value=place.value)
    if place.op == "lanes":
        return address_of(place.args[0])
    return place.args[0] if place.op == "load" else UNKNOWN


def assignment(place: Node, value: Node) -> Node:
    if place.op == "variable":
        return Node("set", (value,), place.value)
    if place.op == "lanes" and place.args[0].op != "variable":
        return assignment(place.args[0], value)
    if place.op == "load":
        return replace(place, op="store", args=(place.args[0], value))
    return Node("store", (address_of(place), value), 1)


def uncast(node: Node) -> Node:
    return node.args[0] if node.op == "cast" else node


def assigns(node: Node) -> bool:
    return node.op in ("set", "store", "sequence") or (node.op == "-" and is_step(node.args[0]))


def is_step(node: Node) -> bool:
    """Whether it sets a variable from its own value."""
    if node.op != "set":
        return False
    return any(part.op == "variable" and part.value == node.value for part in node.walk())
