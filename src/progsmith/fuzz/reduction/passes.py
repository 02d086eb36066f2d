"""Passes that take parts out of a tree. Each tries its largest steps first."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from progsmith.fuzz.languages import Edits
from progsmith.fuzz.reduction.editing import (
    Replacement,
    expressions_of,
    functions_in,
    mentioned,
    statements_in,
    substituted,
    without_unused,
)
from progsmith.syntax import nodes, types
from progsmith.syntax.effects import places_in
from progsmith.syntax.nodes import Compound, Expression, Node, Operator, Statement, TranslationUnit
from progsmith.syntax.traversal import children, rewrite, walk
from progsmith.tidying.statements import substatements

_LISTS = {
    Compound: "statements",
    nodes.Declaration: "declarators",
    nodes.TagDeclaration: "members",
    nodes.InitialiserList: "elements",
}


def fewer_calls(tree: TranslationUnit) -> Edits:
    """Cut out the calls that the entry point makes, and with them whole functions."""
    functions = functions_in(tree)
    own, body = {function.symbol for function in functions}, functions[-1].body
    calls = [each for each in (body.statements if body else ()) if own & mentioned(each)]
    for chunk in _chunks(calls):
        if len(chunk) < len(calls):
            yield partial(substituted, tree, dict.fromkeys(chunk, ()))


def unused(tree: TranslationUnit) -> Edits:
    yield partial(without_unused, tree)
    for declaration in reversed(tree.declarations[:-1]):
        if isinstance(declaration, nodes.FunctionDeclaration):
            yield partial(without_unused, tree, {declaration.symbol})


def fewer_items(tree: TranslationUnit) -> Edits:
    """Remove statements, declarators, members or elements. Declarations go once they are unused."""
    needed = mentioned(tree)
    for node in (node for item in reversed(tree.declarations) for node in walk(item)):
        items = getattr(node, _LISTS[type(node)]) or () if type(node) in _LISTS else ()
        free = [item for item in items if needed.isdisjoint(_declared_by(item))]
        for chunk in _chunks(free):
            if len(chunk) < len(items) or isinstance(node, Compound):
                yield partial(substituted, tree, dict.fromkeys(chunk, ()))
        if isinstance(node, nodes.Declarator) and node.initialiser:
            yield partial(substituted, tree, {node: replace(node, initialiser=None)})


def inner_statements(tree: TranslationUnit) -> Edits:
    """Replace a statement by what it holds."""
    for node in statements_in(tree):
        for inner in _insides(node):
            yield partial(substituted, tree, {node: inner})


def fewer_parameters(tree: TranslationUnit) -> Edits:
    """Remove the parameters that a function does not use."""
    for function in functions_in(tree):
        needed = mentioned(function.body) if function.body else set()
        idle = [at for at, each in enumerate(function.parameters) if each.symbol not in needed]
        for chunk in _chunks(idle):
            yield partial(_without_parameters, tree, function, chunk)


def operands(tree: TranslationUnit) -> Edits:
    """Replace an expression by one of its parts, or by 0 or 1."""
    places = places_in(tree)
    roots = [
        *statements_in(tree),
        *(d for d in tree.declarations if isinstance(d, nodes.Declaration)),
    ]
    for statement in roots:
        for node in expressions_of(statement):
            kind = _kind(node)
            if isinstance(node, nodes.Macro) and node.name.startswith("CLK_"):
                continue  # A barrier with other flags would only raise questions.
            numbers = [nodes.Literal(value, type=types.INT) for value in (0, 1)]
            is_value = kind in ("number", "vector") and node not in places and node is not statement
            parts = [part for part in _parts(node) if _kind(part) == kind or node is statement]
            truths = map(_truth_of, parts if _is_a_truth(node) else ())
            for other in [*numbers * is_value, *parts, *truths]:
                yield partial(substituted, tree, {node: other})
            if isinstance(node, nodes.Assignment) and node.operator:
                yield partial(substituted, tree, {node: replace(node, operator=None)})


def _chunks(items: Sequence[Any]) -> Iterator[Sequence[Any]]:
    """Yield all, then halves, quarters and so on. Later items come first, as less needs them."""
    length = len(items)
    while length:
        for stop in range(len(items), 0, -length):
            yield items[max(stop - length, 0) : stop]
        length = (length + 1) // 2 if length > 1 else 0


def _declared_by(item: Node) -> list[types.Symbol]:
    declarators = item.declarators if isinstance(item, nodes.Declaration) else [item]
    return [each.symbol for each in declarators if isinstance(each, nodes.Declarator)]


def _insides(node: Statement) -> Iterator[Replacement]:
    match node:
        case Compound(statements):
            yield statements[0] if len(statements) == 1 else statements
        case nodes.For(start, _, step, body):
            for parts in ((body,), (start, body), (start, body, step)):
                yield Compound(tuple(filter(None, parts)))
        case nodes.Switch(_, Compound(statements)):
            for statement in statements:
                while isinstance(statement, nodes.Case):
                    statement = statement.body
                yield statement
        case _:
            yield from substatements(node)
    match node:
        case nodes.If(otherwise=Statement()):
            yield replace(node, otherwise=None)
        case nodes.While(condition, body) | nodes.For(None, Expression() as condition, _, body):
            yield nodes.If(condition, body)
        case nodes.For(_, _, Expression()):
            yield from (replace(node, start=None), replace(node, step=None))
        case nodes.Switch(selector, Compound(statements)):
            for case in statements:
                if isinstance(case, nodes.Case) and case.label:
                    test = nodes.Comparison(Operator.EQUAL, selector, case.label, type=types.INT)
                    yield nodes.If(test, case.body)


def _without_parameters(
    tree: TranslationUnit, function: nodes.FunctionDeclaration, positions: Sequence[int]
) -> TranslationUnit:
    def kept(items: tuple[Any, ...]) -> tuple[Any, ...]:
        return tuple(item for at, item in enumerate(items) if at not in positions)

    def rule(node: Node) -> Node:
        match node:
            case nodes.Call(nodes.Reference(function.symbol), arguments):
                return replace(node, arguments=kept(arguments))
            case nodes.FunctionDeclaration(function.symbol, parameters):
                of = function.symbol.type.plain
                assert isinstance(of, types.FunctionType)
                of = replace(of, parameters=kept(of.parameters or ()))
                symbol = types.Function(function.symbol.name, of)
                return replace(node, symbol=symbol, parameters=kept(parameters))
        return node

    return rewrite(tree, rule)


def _is_a_truth(node: Expression) -> bool:
    is_test = isinstance(node, nodes.Comparison | nodes.Logical)
    return is_test or isinstance(node.type.plain, types.Bool)


def _truth_of(node: Expression) -> Expression:
    """Give `!!node`, so that findings which need just some truth value come out alike."""
    for _ in range(2):
        node = nodes.Unary(nodes.UnaryOperator.NOT, node, type=types.INT)
    return node


def _kind(node: Expression) -> str:
    match node.type.plain:
        case types.Integer() | types.Floating() | types.Bool() | types.Enumeration():
            return "number"
        case types.Pointer() | types.Array():
            return "address"
    return type(node.type.plain).__name__.lower()


def _parts(node: Expression) -> list[Expression]:
    """Give its operands and theirs, since one step alone may not keep the failure."""
    found: list[Expression] = []
    for child in children(node):
        if isinstance(child, Expression):
            found.append(operand := nodes.written(child))
            found += [nodes.written(c) for c in children(operand) if isinstance(c, Expression)]
    return found
