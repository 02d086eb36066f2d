"""Tells what code may change, from its text alone."""

from progsmith.syntax import nodes
from progsmith.syntax.nodes import Expression, Node, UnaryOperator
from progsmith.syntax.traversal import walk


def is_pure(node: Node) -> bool:
    acting = nodes.Assignment | nodes.Increment | nodes.Call
    return not any(isinstance(part, acting) for part in walk(node))


def places_in(root: Node) -> set[Expression]:
    """Find the expressions that are assigned to, stepped, or have their address taken."""
    places = set()
    for node in walk(root):
        match node:
            case (
                nodes.Assignment(place)
                | nodes.Increment(place)
                | nodes.Unary(UnaryOperator.ADDRESS, place)
            ):
                places.add(place)
    return places


def unchanged_parameters(function: nodes.FunctionDeclaration) -> list[nodes.Declarator]:
    changed = {place.symbol for place in places_in(function) if isinstance(place, nodes.Reference)}
    return [parameter for parameter in function.parameters if parameter.symbol not in changed]
