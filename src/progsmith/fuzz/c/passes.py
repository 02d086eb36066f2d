"""The reducer's passes that only C has, since they need `printf` or the interpreter."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

from progsmith.contracts.c.numbers import promoted
from progsmith.contracts.c.program import Program
from progsmith.fuzz.c.checking import is_number, printed_by
from progsmith.fuzz.c.profiles import Profiling
from progsmith.fuzz.languages import MOST_STEPS
from progsmith.fuzz.mutation.known import literal
from progsmith.fuzz.reduction.editing import expressions_of, statements_in, substituted
from progsmith.syntax import nodes
from progsmith.syntax.effects import places_in
from progsmith.syntax.nodes import Expression, TranslationUnit
from progsmith.syntax.traversal import walk


def early_output(tree: TranslationUnit) -> Iterator[Callable[[], TranslationUnit]]:
    """Print a number where it is computed, in place of the checksum that it ends up in."""
    calls = [node for node in walk(tree) if isinstance(node, nodes.Call) and printed_by(node)]
    places = places_in(tree)
    for statement in statements_in(tree) if len(calls) == 1 else ():
        for value in expressions_of(statement):
            is_plain = isinstance(value, nodes.Literal) or value in places
            if is_number(value) and not is_plain and statement is not calls[0]:
                call = replace(calls[0], arguments=(calls[0].arguments[0], value))
                yield partial(substituted, tree, {calls[0]: (), statement: call})
                if isinstance(statement, nodes.Return | nodes.Declaration):
                    yield partial(substituted, tree, {calls[0]: (), statement: (call, statement)})


def seen_values(tree: TranslationUnit) -> Iterator[Callable[[], TranslationUnit]]:
    """Replace an expression by the first or the last value that it takes."""
    interpreter = Profiling(Program(tree, has_main=True))
    interpreter.run(MOST_STEPS)
    for node, seen in interpreter.values().items():
        if isinstance(node, Expression) and not isinstance(node, nodes.Literal):
            for value in dict.fromkeys([seen[0], seen[-1]]):
                constant = literal(value, promoted(node.type.plain)).node
                yield partial(substituted, tree, {node: constant})
