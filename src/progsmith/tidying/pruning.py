"""Cuts out of a function's body what is not needed, and notes each cut as a flaw."""

from collections.abc import Sequence
from itertools import pairwise

from progsmith.syntax import nodes
from progsmith.syntax.nodes import Expression, Statement
from progsmith.tidying.liveness import Liveness
from progsmith.tidying.results import Flaw
from progsmith.tidying.statements import (
    Jump,
    Marked,
    nested,
    operands,
    reachable_statements,
    substatements,
)


class Pruner:
    def __init__(self, liveness: Liveness) -> None:
        self._needed, self._source = liveness.needed, liveness.variables.source
        self.flaws: list[Flaw] = []

    def prune(self, statement: Statement) -> None:
        """Cut within a statement that stays."""
        match statement:
            case nodes.Compound():
                self._block(statement)
            case nodes.Declaration():
                self._declaration(statement)
            case nodes.If(_, then, otherwise):
                self._if(then, otherwise)
            case Expression():
                self._operands(statement)
            case _:
                if isinstance(statement, nodes.For):
                    self._head(statement)
                for body in substatements(statement):
                    self._body(body, may_be_empty=isinstance(statement, Marked))

    def _stays(self, statement: Statement) -> bool:
        return statement in self._needed or isinstance(statement, Jump)

    def _block(self, block: nodes.Compound) -> None:
        reachable = set(reachable_statements(block))
        kept = []
        for statement in block.statements:
            if statement in self._needed or (statement in reachable and self._stays(statement)):
                self.prune(statement)
                kept.append(statement)
            else:
                self._remove(statement)
        for statement, following in pairwise(kept):
            self._join(statement, following)

    def _join(self, statement: Statement, following: Statement) -> None:
        """Close a gap that a cut has left between two statements of a block."""
        source, inner = self._source, statement
        while isinstance(inner, nodes.Case | nodes.Label):
            inner = inner.body
        if not self._stays(inner) and not isinstance(following, nodes.Declaration):
            source.cut(source.statement_extent(inner))  # The label moves on to the next statement.
        match statement, following:
            case nodes.Declaration(_, (*_, last)), nodes.Assignment(
                nodes.Reference(symbol) as target, value, None
            ) if (
                last.symbol is symbol
                and last.initialiser
                and last.initialiser not in self._needed
                and symbol.name not in source.names_in(source.extent(value))
                and source.extent(target).start == source.extent(following).start
            ):
                end = source.statement_extent(statement).stop - 1
                source.cut(range(end, source.extent(target).stop))

    def _if(self, then: Statement, otherwise: Statement | None) -> None:
        self._body(then)
        if not otherwise:
            return
        extent = self._source.statement_extent(otherwise)
        # Without this `else`, the next one would pair with this `if`.
        if otherwise in self._needed or self._source.lexemes[extent.stop] == "else":
            self._body(otherwise)
        else:
            self._remove(otherwise)
            self._source.cut(range(extent.start - 1, extent.start))

    def _body(self, body: Statement, may_be_empty: bool = False) -> None:
        """Cut within a statement that cannot simply be left out."""
        source, extent = self._source, self._source.statement_extent(body)
        if self._stays(body) or source.lexemes[extent.start] == "{":
            self.prune(body)
        elif len(extent) > 1:
            self._remove(body)
            source.cut(extent, leaving=";")
        is_empty = {"{", "}", ";", ""}.issuperset(source.kept[extent.start : extent.stop])
        if is_empty and len(extent) > 1 and not may_be_empty:
            self.flaws.append(Flaw("suspicious", body.span.start, "a branch or loop does nothing"))

    def _head(self, loop: nodes.For) -> None:
        for part in (loop.start, loop.step):
            if part in self._needed:
                assert part
                self.prune(part)
            elif part:
                self._note(part, is_statement=False)
                extent = self._source.extent(part)
                self._source.cut(extent, leaving=";" * isinstance(part, nodes.Declaration))

    def _operands(self, expression: Expression) -> None:
        parts = operands(expression)
        if len(parts) > 1:
            extents = [self._source.extent(part) for part in parts]
            self._source.cut_from_list(extents, [part in self._needed for part in parts])

    def _declaration(self, declaration: nodes.Declaration) -> None:
        source, declarators = self._source, declaration.declarators
        stays = [declarator in self._needed for declarator in declarators]
        for declarator in declarators:
            if declarator not in self._needed:
                self._note_unused(declarator)
            elif (value := declarator.initialiser) and value not in self._needed:
                extent = source.extent(value)
                source.cut(range(extent.start - 1, extent.stop))
                message = f"the first value of '{declarator.symbol.name}' is never read"
                self.flaws.append(Flaw("dead", value.span.start, message, is_removable=True))
        if not all(stays):
            source.cut_from_list(self._extents(declaration), stays)

    def _extents(self, declaration: nodes.Declaration) -> Sequence[range]:
        """Give the lexemes of each declarator, without the specifiers that they share."""
        source, first = self._source, declaration.declarators[0].symbol.name
        whole = source.statement_extent(declaration)
        start = next(at for at in whole if source.lexemes[at] in ("*", "(", first))
        return source.split(range(start, whole.stop - 1))

    def _remove(self, statement: Statement) -> None:
        self._source.cut(self._source.statement_extent(statement))
        self._note(statement)

    def _note(self, removed: Statement, is_statement: bool = True) -> None:
        for statement in nested(removed):
            if is_statement and _is_counted(statement):
                message = "the statement cannot affect the result"
                self.flaws.append(Flaw("dead", statement.span.start, message, is_removable=True))
            if isinstance(statement, nodes.Declaration):
                for declarator in statement.declarators:
                    self._note_unused(declarator)

    def _note_unused(self, declarator: nodes.Declarator) -> None:
        message = f"unused variable '{declarator.symbol.name}'"
        self.flaws.append(Flaw("unused", declarator.span.start, message, is_removable=True))


def _is_counted(statement: Statement) -> bool:
    """Blocks, labels and declarations that give no value do not count as statements."""
    if isinstance(statement, nodes.Declaration):
        return any(declarator.initialiser for declarator in statement.declarators)
    return not isinstance(statement, nodes.Compound | Marked)


def count_statements(statement: Statement) -> int:
    return sum(map(_is_counted, nested(statement)))
