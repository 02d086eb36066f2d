"""Answers questions about the shape of statements."""

from collections.abc import Iterator
from typing import Any

from progsmith.syntax import nodes
from progsmith.syntax.nodes import Expression, Statement

Loop = nodes.For | nodes.While | nodes.DoWhile
Jump = nodes.Return | nodes.Break | nodes.Continue | nodes.Goto
Marked = nodes.Case | nodes.Label | nodes.Hinted
"""A statement with something in front of it."""


def operands(expression: Expression | None) -> list[Expression]:
    """Split an expression at those of its commas that are not in parentheses."""
    found = []
    while isinstance(expression, nodes.Comma) and expression.span.end == expression.right.span.end:
        found.append(expression.right)
        expression = expression.left
    return [expression, *reversed(found)] if expression else []


def substatements(statement: Statement) -> list[Statement]:
    match statement:
        case nodes.Compound(statements):
            return list(statements)
        case nodes.If(_, then, otherwise):
            return [then, otherwise] if otherwise else [then]
    return [statement.body] if isinstance(statement, Loop | Marked | nodes.Switch) else []


def nested(statement: Statement, closed: Any = ()) -> Iterator[Statement]:
    """Yield a statement and all within it, but nothing within those of the `closed` classes."""
    pending = [statement]
    while pending:
        yield (statement := pending.pop())
        if not isinstance(statement, closed):
            pending += substatements(statement)


def holds(statement: Statement, kind: Any, closed: Any = ()) -> bool:
    return any(isinstance(inner, kind) for inner in nested(statement, closed))


def can_be_entered(statement: Statement) -> bool:
    """Tell whether a jump may lead into a statement."""
    return holds(statement, nodes.Label) or holds(statement, nodes.Case, nodes.Switch)


def can_complete(statement: Statement) -> bool:
    """Tell whether control may go on to the next statement."""
    match statement:
        case nodes.Compound(statements):
            return not statements or can_complete(reachable_statements(statement)[-1])
        case nodes.If(_, then, otherwise):
            return not otherwise or can_complete(then) or can_complete(otherwise)
    if isinstance(statement, Marked):
        return can_complete(statement.body)
    return not isinstance(statement, Jump)


def reachable_statements(block: nodes.Compound) -> list[Statement]:
    found, is_reached = [], True
    for statement in block.statements:
        if is_reached or can_be_entered(statement):
            found.append(statement)
            is_reached = statement is block.statements[-1] or can_complete(statement)
    return found


def is_left_early(loop: Loop) -> bool:
    has_break = holds(loop.body, nodes.Break, Loop | nodes.Switch)
    return has_break or holds(loop.body, nodes.Return | nodes.Goto)


def can_repeat(loop: Loop) -> bool:
    has_continue = holds(loop.body, nodes.Continue, Loop)
    return has_continue or can_complete(loop.body) or holds(loop.body, nodes.Goto)
