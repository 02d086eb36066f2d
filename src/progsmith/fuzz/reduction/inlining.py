"""Passes that put a function's body, or a variable's value, where it is used."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from progsmith.fuzz.languages import Edits
from progsmith.fuzz.reduction.editing import (
    Replacement,
    expressions_of,
    functions_in,
    statements_in,
    substituted,
)
from progsmith.syntax import nodes, types
from progsmith.syntax.effects import places_in, unchanged_parameters
from progsmith.syntax.nodes import Expression, Node, Statement, TranslationUnit
from progsmith.syntax.traversal import are_equal, rewrite, walk


def calls(tree: TranslationUnit) -> Edits:
    functions = {function.symbol: function for function in functions_in(tree)}
    for statement in statements_in(tree):
        for node in expressions_of(statement):
            match node:
                case nodes.Call(nodes.Reference(types.Function() as name)) if name in functions:
                    yield partial(_inlined, tree, statement, node, functions[name])


def variables(tree: TranslationUnit) -> Edits:
    """Replace the reads that follow an assignment or an initialiser by its value."""
    places, every, whole = places_in(tree), list(walk(tree)), set(statements_in(tree))
    for at, definition in enumerate(every):
        for target, value, without in _definitions(definition, definition in whole):
            inside, reads = set(walk(definition)), []
            for node in every[at:]:
                if node not in inside and are_equal(node, target):
                    if node not in places:
                        reads.append(node)
                    elif reads and reads[-1].span.start < node.span.start:
                        break
            for spelled in _spellings(value, target.type) if reads else ():
                changes: dict[Node, Replacement] = dict.fromkeys(reads, spelled)
                yield partial(substituted, tree, changes | {definition: without})


def _definitions(
    node: Node, is_statement: bool
) -> Iterator[tuple[Expression, Expression, Replacement]]:
    """Yield what it sets, to what, and what is left of it once the value has moved."""
    match node:
        case nodes.Assignment(target, value, None):
            yield target, value, () if is_statement else value
        case nodes.Declarator(symbol, Expression() as value):
            if not isinstance(value, nodes.InitialiserList):
                reference = nodes.Reference(symbol, type=symbol.type)
                yield reference, value, replace(node, initialiser=None)


def _spellings(value: Expression, of: types.Type) -> Iterator[Expression]:
    yield (value := nodes.written(value))
    if isinstance(of.plain, types.Builtin) and value.type.plain != of.plain:
        yield nodes.Cast(value, type=of.plain)


def _inlined(
    tree: TranslationUnit, statement: Statement, call: nodes.Call, callee: nodes.FunctionDeclaration
) -> TranslationUnit:
    """The body goes before the calling statement. A `return` within it is simply dropped."""
    assert callee.body
    unchanged, before = unchanged_parameters(callee), list[Statement]()
    given: dict[types.Symbol, Expression] = {}
    for parameter, argument in zip(callee.parameters, call.arguments, strict=False):
        written = nodes.written(argument)
        is_address = isinstance(parameter.symbol.type.plain, types.Pointer | types.Array)
        is_alike = isinstance(written, nodes.Reference) and written is argument
        if parameter in unchanged and (is_address or is_alike):
            given[parameter.symbol] = written
        else:
            before.append(nodes.Declaration(None, (replace(parameter, initialiser=argument),)))

    def with_arguments(node: Node) -> Node:
        return given.get(node.symbol, node) if isinstance(node, nodes.Reference) else node

    body = rewrite(callee.body, with_arguments)
    values = [node.value for node in walk(body) if isinstance(node, nodes.Return) and node.value]
    before += rewrite(body, lambda node: () if isinstance(node, nodes.Return) else node).statements
    if statement is call:
        return substituted(tree, {statement: tuple(before)})
    result = (
        [*_spellings(values[-1], call.type)][-1] if values else nodes.Literal(0, type=types.INT)
    )
    after = rewrite(statement, lambda node: result if node is call else node)
    return substituted(tree, {statement: (*before, after)})
