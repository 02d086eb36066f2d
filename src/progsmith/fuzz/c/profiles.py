"""Records the values that a C program computes, so that it can be rewritten around them."""

import math
from collections.abc import Callable
from typing import Any

from progsmith.contracts.c import library
from progsmith.contracts.c.expressions import Code, Frame
from progsmith.contracts.c.program import Program
from progsmith.fuzz.c.checking import Printing, is_number
from progsmith.syntax import nodes, types
from progsmith.syntax.effects import places_in
from progsmith.syntax.nodes import Node
from progsmith.syntax.traversal import walk


class Profiling(Printing):
    """Notes each value that a number takes, or that a parameter is given."""

    def __init__(self, program: Program) -> None:
        self._seen: dict[Node, list[Any]] = {}
        super().__init__(program)
        for seen in self._seen.values():  # Labels and static initialisers must stay constant.
            seen.clear()

    def values(self) -> dict[Node, list[Any]]:
        """Leave out what cannot be replaced by another expression of the same value."""
        fixed: set[Node] = set(places_in(self.program.nodes[0]))
        for node in self.program.nodes:
            if isinstance(node, nodes.Macro):
                fixed.update(walk(node))
            elif isinstance(node, nodes.Assignment | nodes.Increment) or _is_vague(node):
                fixed.add(node)
            elif isinstance(node, nodes.Comparison):
                sides = [nodes.written(side) for side in (node.left, node.right)]
                fixed.update(sides if any(map(_is_vague, sides)) else ())
        return {
            node: seen
            for node in self.program.nodes
            if (seen := self._seen.get(node)) and node not in fixed
            if all(isinstance(value, int | float) and math.isfinite(value) for value in seen)
        }

    def visit(self, node: Node) -> Code:
        code = super().visit(node)
        if not is_number(node) or (isinstance(node, nodes.Cast) and node.is_implicit):
            return code
        note = self._seen.setdefault(node, []).append

        def noted(frame: Frame) -> Any:
            note(value := code(frame))
            return value

        return noted

    def callable(self, function: nodes.FunctionDeclaration) -> Callable[..., Any]:
        call = super().callable(function)

        def noted(*values: Any) -> Any:
            for parameter, value in zip(function.parameters, values, strict=True):
                self._seen.setdefault(parameter, []).append(value)
            return call(*values)

        return noted


def _is_vague(node: Node) -> bool:
    """The result of `strcmp` or `isalpha` may only be tested, or compared with a plain 0."""
    match node:
        case nodes.Call(nodes.Reference(types.Function(name))) | nodes.Macro(name):
            return name in library.PREDICATES or name in library.ORDERINGS
    return False
