"""Prepares a user's program for `vary`: where it can be changed, and what it is like as it is."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from progsmith.analysis.features.instructions import NotCompiled, digest_of_code
from progsmith.analysis.features.measuring import optimised_ir
from progsmith.analysis.traits import is_access, name_of
from progsmith.contracts.proving import PROVERS
from progsmith.languages.inspection import Review
from progsmith.languages.protocol import Language, Problem
from progsmith.reviewing.fills import misfits
from progsmith.syntax import nodes, types
from progsmith.syntax.nodes import Expression, Statement, written
from progsmith.syntax.traversal import deep_recursion, walk
from progsmith.tidying import find_flaws
from progsmith.tidying.dialects import DIALECTS
from progsmith.tidying.source import Source
from progsmith.tidying.statements import can_complete, nested, substatements

_LEVEL = 2  # of optimisation


class Site(NamedTuple):
    """Lexemes that can be drawn again. Where there are none, a statement can be added."""

    start: int
    stop: int
    is_statement: bool
    is_of_data: bool = True
    """If not, it only counts, addresses or bounds."""


@dataclass(frozen=True)
class Original:
    file: str
    name: str
    text: str
    lexemes: Sequence[str]
    size: int
    body_tokens: int
    sites: Sequence[Site]
    flaws: Counter[str]
    ir: str | None
    doubt: Problem | None
    """Why it has no proof."""


@deep_recursion()
def study(
    language: Language, file: str, name: str, text: str, clang: str | None
) -> Original | None:
    """Give None for a program without a tree. Call this in a worker."""
    [parsed], [report] = DIALECTS[language.name].parse([text], []), find_flaws(language, [text])
    if not (parsed and report):
        return None
    source, proof = Source(text, 0), PROVERS[language.name].prove(parsed.tree)
    functions = (
        each for each in parsed.tree.declarations if isinstance(each, nodes.FunctionDeclaration)
    )
    bodies = [function.body for function in functions if function.body]
    return Original(
        *(file, name, text, source.lexemes, language.size(text)),
        body_tokens=sum(len(source.extent(body)) for body in bodies),
        sites=sorted({site for body in bodies for site in _sites(body, source)}),
        flaws=Counter(flaw.message for flaw in (*report.flaws, *misfits(parsed.tree))),
        ir=_digest(text, language.name, clang),
        doubt=proof if isinstance(proof, Problem) else None,
    )


def with_ir(text: str, review: Review, language: str, clang: str | None) -> Review:
    return replace(review, ir=_digest(review.text, language, clang))


def _digest(text: str, language: str, clang: str | None) -> str | None:
    try:
        return digest_of_code(optimised_ir(text, language, _LEVEL, clang))
    except NotCompiled:
        return None


def _sites(body: nodes.Compound, source: Source) -> Iterator[Site]:
    """No site holds a declaration, so all of the user's names stay."""
    for statement in nested(body):
        for value in _values(statement):
            for part in _operands(value):
                if (extent := source.extent(part)) and _is_balanced(source.lexemes, extent):
                    yield Site(extent.start, extent.stop, False, _is_of_data(part))
        for inner in substatements(statement):
            extent = source.statement_extent(inner) if inner.span.end else range(0)
            if extent and _is_replaceable(inner):
                yield Site(extent.start, extent.stop, is_statement=True)
            # Before the data is touched, the model would add a guard that is already there.
            is_a_gap = isinstance(statement, nodes.Compound) and _is_of_data(inner)
            if extent and is_a_gap and can_complete(inner):
                yield Site(extent.stop, extent.stop, is_statement=True)


def _is_of_data(value: Statement) -> bool:
    parts = (node for node in walk(value) if isinstance(node, Expression))
    return any(is_access(part) or isinstance(part.type.scalar, types.Floating) for part in parts)


def _is_replaceable(statement: Statement) -> bool:
    fixed = (nodes.Declarator, nodes.Case, nodes.Label, nodes.Return)
    is_kept = any(
        isinstance(node, fixed) or (isinstance(node, nodes.Call) and name_of(node) == "barrier")
        for node in walk(statement)
    )
    return not (is_kept or isinstance(statement, nodes.Compound))


def _values(statement: Statement) -> Iterator[Expression]:
    """Yield what a statement itself evaluates."""
    match statement:
        case nodes.Declaration(_, declarators):
            yield from (each.initialiser for each in declarators if each.initialiser)
        case nodes.For(start, condition):
            yield from _values(start) if start else ()
            yield from filter(None, [condition])
        case nodes.If(value) | nodes.While(value) | nodes.Return(Expression() as value):
            yield value
        case Expression():
            yield statement


def _operands(value: Expression, is_read: bool = True) -> Iterator[Expression]:
    """Yield an expression and its parts, if they are numbers that are only read."""
    parts: Sequence[Expression] = ()
    match value := written(value):
        case nodes.Assignment(target, right):
            yield from _operands(target, is_read=False)
            parts, is_read = [right], False
        case nodes.Call() if name_of(value).startswith(("get_", "barrier")):
            return
        case nodes.Call(_, parts):
            pass
        case nodes.Binary(_, left, right):
            parts = [left, right]
        case nodes.Conditional(test, then, otherwise):
            parts = [test, then, otherwise]
        case nodes.Subscript(base, index):
            yield from _operands(base, is_read=False)
            parts = [index]
        case nodes.Cast(operand) | nodes.Unary(nodes.UnaryOperator.NEGATE, operand):
            parts = [operand]
        case nodes.Increment() | nodes.InitialiserList():
            return
    if is_read and isinstance(value.type.scalar, types.Integer | types.Floating):
        yield value
    for part in parts:
        yield from _operands(part)


def _is_balanced(lexemes: Sequence[str], extent: range) -> bool:
    """The span of what a standard macro expands to is not."""
    part = lexemes[extent.start : extent.stop]
    return part.count("(") == part.count(")")
