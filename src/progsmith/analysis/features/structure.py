"""Describes a kernel's structure: its traits, its loops, and how it walks through memory."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from progsmith.analysis.traits import (
    assignments,
    depends_on_memory,
    is_access,
    loaded_variables,
    loops_of,
    name_of,
    traits_of,
)
from progsmith.config.traits import BY_DEPTH, Trait
from progsmith.syntax import nodes
from progsmith.syntax.nodes import Expression, Node, Operator, written
from progsmith.syntax.traversal import children, deep_recursion, walk
from progsmith.syntax.types import Array, Symbol

_IDS = ("get_global_id", "get_local_id")
_ADDITIVE = (Operator.ADD, Operator.SUBTRACT)
_TRANSPARENT = (nodes.Cast, nodes.Increment, nodes.CompoundLiteral, nodes.InitialiserList)


class Accesses(NamedTuple):
    """Counts the accesses by what neighbours along the first dimension touch."""

    contiguous: int = 0
    strided: int = 0
    uniform: int = 0
    indirect: int = 0
    """The index comes from memory."""


_CONTIGUOUS, _STRIDED, _UNIFORM, _INDIRECT = Accesses._fields


class Structure(NamedTuple):
    traits: frozenset[Trait]
    loops: tuple[int, ...]
    """The number at each depth of `BY_DEPTH`. The last counts the deeper ones too."""
    accesses: Accesses

    @property
    def depth(self) -> int:
        return sum(map(bool, self.loops))


@deep_recursion()
def structure_of(tree: nodes.TranslationUnit) -> Structure:
    depths = Counter(min(depth, len(BY_DEPTH)) for depth in loops_of(tree).values())
    loops = tuple(depths[depth + 1] for depth in range(len(BY_DEPTH)))
    return Structure(frozenset(traits_of(tree)), loops, Accesses(**Counter(_patterns(tree))))


def _patterns(tree: Node) -> Iterator[str]:
    loaded, steps = loaded_variables(tree), dict[Symbol, str]()
    for symbol, value in assignments(tree):
        steps[symbol] = _combined([steps.get(symbol, _UNIFORM), _step(value, steps)])
    for node in walk(tree):
        # A row of an array is not yet an element.
        if not (isinstance(node, Expression) and is_access(node)) or isinstance(node.type, Array):
            continue
        parts = [child for child in children(node) if isinstance(child, Expression)]
        is_indirect = isinstance(node, nodes.Subscript) and depends_on_memory(node.index, loaded)
        yield _INDIRECT if is_indirect else _combined([_step(part, steps) for part in parts])


def _step(value: Expression, steps: dict[Symbol, str]) -> str:
    """Tell how a value differs between neighbouring work-items."""
    match value := written(value):
        case nodes.Reference(symbol):
            return steps.get(symbol, _UNIFORM)
        case nodes.Call(_, (axis,)) if name_of(value) in _IDS:
            is_first = isinstance(axis := written(axis), nodes.Literal) and not axis.value
            return _CONTIGUOUS if is_first else _UNIFORM
    parts = [_step(child, steps) for child in children(value) if isinstance(child, Expression)]
    is_sum = isinstance(value, nodes.Arithmetic) and value.operator in _ADDITIVE
    if is_sum or isinstance(value, _TRANSPARENT) or set(parts) <= {_UNIFORM}:
        return _combined(parts)
    return _STRIDED


def _combined(steps: list[str]) -> str:
    return next((step for step in (_STRIDED, _CONTIGUOUS) if step in steps), _UNIFORM)
