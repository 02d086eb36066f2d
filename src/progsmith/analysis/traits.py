"""Finds a program's traits on its tree. Each function counts, so clean the program up first."""

import re
from collections.abc import Iterator

from progsmith.config.traits import BY_DEPTH, Trait, implied
from progsmith.syntax import nodes, types
from progsmith.syntax.nodes import Expression, Node, Operator, UnaryOperator, written
from progsmith.syntax.traversal import are_equal, children, walk
from progsmith.syntax.types import Qualifier, Symbol

Loop = nodes.For | nodes.While | nodes.DoWhile

_OF_CALLS = {
    Trait.BARRIER: re.compile(r"(?:work_group_)?barrier"),
    Trait.ATOMIC: re.compile(r"atom(?:ic)?_\w+"),
    Trait.IMAGE: re.compile(r"(?:read|write)_image\w+"),
    Trait.MATHS: re.compile(
        r"(?:native_|half_)?(?:r?sqrt|cbrt|hypot|exp(?:2|10|m1)?|log(?:2|10|1p)?|pow[nr]?|erfc?"
        r"|a?(?:sin|cos|tan)(?:h|pi)?|atan2|sincos|[lt]gamma)[fl]?"
    ),
}
_IDS = re.compile(r"get_(?:global|local|group)_id")
_OF_AXES = {1: Trait.SECOND_DIMENSION, 2: Trait.THIRD_DIMENSION}
_COMBINING = frozenset(map(Operator, "+-*&|^"))
_COMBINING_CALLS = re.compile(r"f?(?:min|max)f?|mad|fmaf?")
_LOADS = re.compile(r"vload|read_image")


def traits_of(tree: nodes.TranslationUnit) -> dict[Trait, int]:
    """Give each trait that the program has, with the offset at which it first shows."""
    found: dict[Trait, int] = {}
    for trait, node in sorted(_signs(tree), key=lambda sign: sign[1].span.start):
        for each in implied([trait]):
            found.setdefault(each, node.span.start)
    return found


def loops_of(root: Node) -> dict[Loop, int]:
    """Give each loop with its depth within its function, from 1. `do { } while (0)` is none."""
    found, pending = {}, [(root, 0)]
    while pending:
        node, depth = pending.pop()
        if isinstance(node, Loop) and not _is_zero(node.condition):
            found[node] = depth = depth + 1
        pending += [(child, depth) for child in children(node) if not isinstance(child, Expression)]
    return found


def name_of(call: nodes.Call) -> str:
    callee = written(call.callee)
    return callee.symbol.name if isinstance(callee, nodes.Reference) else ""


def is_access(node: Node) -> bool:
    """Tell whether a node reads or names an element in memory."""
    match node:
        case nodes.Subscript(base):
            return not isinstance(base.type.plain, types.Vector)
        case nodes.MemberAccess(base) | nodes.Swizzle(base):
            return isinstance(base.type.plain, types.Pointer)
        case nodes.Call():
            return bool(_LOADS.match(name_of(node)))
    return isinstance(node, nodes.Unary) and node.operator is UnaryOperator.DEREFERENCE


def mentions(root: Node) -> set[Symbol]:
    return {node.symbol for node in walk(root) if isinstance(node, nodes.Reference)}


def assignments(root: Node) -> Iterator[tuple[Symbol, Expression]]:
    """Yield each variable that is given a value, with what computes it."""
    for node in walk(root):
        match node:
            case nodes.Declarator(symbol, Expression() as value):
                yield symbol, value
            case nodes.Assignment(nodes.Reference(symbol), value):
                yield symbol, value
            case nodes.Increment(nodes.Reference(symbol)):
                yield symbol, node


def _signs(tree: nodes.TranslationUnit) -> Iterator[tuple[Trait, Node]]:
    functions = [each for each in tree.declarations if isinstance(each, nodes.FunctionDeclaration)]
    own, loaded = {each.symbol.name for each in functions if each.body}, loaded_variables(tree)
    for loop, depth in loops_of(tree).items():
        yield BY_DEPTH[min(depth, len(BY_DEPTH)) - 1], loop
        yield from ((Trait.REDUCTION, each) for each in _reductions(loop))
    for node in walk(tree):
        match node:
            case nodes.If() | nodes.Switch() | nodes.Conditional():
                yield Trait.BRANCH, node
            case nodes.Subscript(_, index) if depends_on_memory(index, loaded):
                yield Trait.GATHER, node
            case nodes.Call() if name_of(node) in own:
                yield Trait.HELPER, node
            case nodes.Call():
                yield from ((trait, node) for trait in _of_builtin(node))
            case nodes.Declarator(types.Variable(_, of)):
                yield from ((trait, node) for trait in _of_type(of))
        if isinstance(node, nodes.Literal | nodes.Cast | nodes.Call | nodes.CompoundLiteral):
            yield from ((trait, node) for trait in _of_type(node.type))


def _of_builtin(call: nodes.Call) -> Iterator[Trait]:
    name = name_of(call)
    yield from (trait for trait, names in _OF_CALLS.items() if names.fullmatch(name))
    if _IDS.fullmatch(name) and isinstance(axis := written(call.arguments[0]), nodes.Literal):
        yield from filter(None, [_OF_AXES.get(int(axis.value))])


def _of_type(of: types.Type) -> Iterator[Trait]:
    for layer in types.layers(of):
        if Qualifier.LOCAL in layer.qualifiers:
            yield Trait.LOCAL_MEMORY
        if isinstance(layer.plain, types.Vector):
            yield Trait.VECTOR
        if isinstance(layer.plain, types.Image):
            yield Trait.IMAGE
        if isinstance(layer.scalar, types.Floating):
            yield Trait.FLOAT


def _is_zero(test: Expression | None) -> bool:
    return bool(test and isinstance(test := written(test), nodes.Literal) and not test.value)


def loaded_variables(tree: Node) -> set[Symbol]:
    """Give the numbers that are computed from what memory holds."""
    found: set[Symbol] = set()
    for symbol, value in assignments(tree):
        if not isinstance(symbol.type.plain, types.Pointer) and depends_on_memory(value, found):
            found.add(symbol)
    return found


def depends_on_memory(value: Expression, loaded: set[Symbol]) -> bool:
    return any(map(is_access, walk(value))) or not loaded.isdisjoint(mentions(value))


def _reductions(loop: Loop) -> Iterator[Node]:
    """Yield what combines a value that changes from trip to trip into a place that does not."""
    declared = {node.symbol for node in walk(loop.body) if isinstance(node, nodes.Declarator)}
    changing = declared | {symbol for symbol, _ in assignments(loop)}
    tested = mentions(loop.condition) if loop.condition else set()
    for node in walk(loop.body):
        if isinstance(node, nodes.Assignment) and (terms := _combined(node)):
            place = mentions(node.target)
            if any(map(is_access, walk(node.target))):
                stays = place.isdisjoint(changing)
            else:
                stays = place.isdisjoint(declared | tested)
            if stays and any(mentions(term) & changing - place for term in terms):
                yield node


def _combined(assignment: nodes.Assignment) -> list[Expression]:
    """Give the terms that an assignment combines with its target, if that is what it does."""
    if assignment.operator:
        return [assignment.value] * (assignment.operator in _COMBINING)
    match written(assignment.value):
        case nodes.Arithmetic(operator, left, right) if operator in _COMBINING:
            terms = [left, right]
        case nodes.Call(_, arguments) as call if _COMBINING_CALLS.fullmatch(name_of(call)):
            terms = list(arguments)
        case _:
            return []
    others = [term for term in terms if not are_equal(written(term), assignment.target)]
    return others if len(others) < len(terms) else []
