"""The reducer's passes that only C has, since they need `printf` or the interpreter."""

from dataclasses import replace
from functools import partial

from progsmith.contracts.c.numbers import promoted
from progsmith.contracts.c.program import Program
from progsmith.fuzz.c.checking import is_number, printed_by
from progsmith.fuzz.c.profiles import Profiling
from progsmith.fuzz.languages import MOST_STEPS, Edits
from progsmith.fuzz.mutation.known import literal
from progsmith.fuzz.reduction.editing import Replacement, expressions_of, statements_in, substituted
from progsmith.syntax import nodes
from progsmith.syntax.effects import places_in
from progsmith.syntax.nodes import Expression, Node, TranslationUnit
from progsmith.syntax.traversal import walk
from progsmith.syntax.types import INT


def early_output(tree: TranslationUnit) -> Edits:
    """Print a number where it is computed, in place of the checksum that it ends up in."""
    calls = [node for node in walk(tree) if isinstance(node, nodes.Call) and printed_by(node)]
    places = places_in(tree)
    blocks = [node.statements for node in walk(tree) if isinstance(node, nodes.Compound)]
    later = {statement: block[at + 1 :] for block in blocks for at, statement in enumerate(block)}
    for statement in statements_in(tree) if len(calls) == 1 else ():
        rest = [each for each in later.get(statement, ()) if not isinstance(each, nodes.Return)]
        for value in expressions_of(statement):
            if is_number(value) and not (isinstance(value, nodes.Literal) or value in places):
                call = replace(calls[0], arguments=(calls[0].arguments[0], value))
                changes: dict[Node, Replacement] = dict.fromkeys([*rest, calls[0]], ())
                changes[statement] = call
                if isinstance(statement, nodes.Return):
                    changes[statement] = call, nodes.Return(literal(0, INT).node)
                yield partial(substituted, tree, changes)


def seen_values(tree: TranslationUnit) -> Edits:
    """Replace an expression by the first or the last value that it takes."""
    interpreter = Profiling(Program(tree, has_main=True))
    interpreter.run(MOST_STEPS)
    for node, seen in interpreter.values().items():
        if isinstance(node, Expression) and not isinstance(node, nodes.Literal):
            for value in dict.fromkeys([seen[0], seen[-1]]):
                constant = literal(value, promoted(node.type.plain)).node
                yield partial(substituted, tree, {node: constant})
