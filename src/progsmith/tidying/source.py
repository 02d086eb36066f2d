"""A program's lexemes, from which the clean-up only cuts, so that the rest keeps its spelling."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from itertools import pairwise

from progsmith.languages.clike.brackets import closing
from progsmith.syntax import nodes
from progsmith.syntax.builder.text import separators
from progsmith.syntax.lexer import is_name, lex_with_offsets


class Source:
    """The first `fixed` lexemes are the user's, and stay."""

    def __init__(self, text: str, fixed: int) -> None:
        self.lexemes, self.offsets = lex_with_offsets(text)
        self.fixed = min(fixed, len(self.lexemes))
        self.fixed_end = self.offsets[self.fixed - 1] + 1 if self.fixed else 0
        # A prompt that ends with `,` or `else` has promised one more item.
        last = self.lexemes[self.fixed - 1] if 0 < self.fixed < len(self.lexemes) else ""
        is_open = last in (",", "else")
        self._promised_end = self.offsets[self.fixed] + 1 if is_open else self.fixed_end
        self.names = [
            lexeme if is_name(lexeme) and before not in (".", "->") else ""
            for before, lexeme in pairwise(["", *self.lexemes])
        ]
        """The lexemes that are names, but not those of fields or lanes. The others are empty."""
        self.kept = list(self.lexemes)
        """What has become of each lexeme. One that was cut is empty."""

    def index(self, offset: int) -> int:
        return bisect_left(self.offsets, offset)

    def extent(self, node: nodes.Node) -> range:
        return range(self.index(node.span.start), self.index(node.span.end))

    def statement_extent(self, statement: nodes.Statement) -> range:
        """Take in the last `;`, which the span of most statements leaves out."""
        last = statement
        while inner := _last_substatement(last):
            last = inner
        end = self.index(last.span.end)
        if not isinstance(last, nodes.Compound):
            end = self.lexemes.index(";", end - 1) + 1
        return range(self.index(statement.span.start), end)

    def names_in(self, extent: range) -> list[str]:
        return self.names[extent.start : extent.stop]

    def spelling(self, node: nodes.Node) -> tuple[str, ...]:
        """Give an expression's lexemes, without parentheses around it all."""
        extent = self.extent(node)
        start, end = extent.start, extent.stop
        while self.lexemes[start] == "(" and closing(self.lexemes, start) == end - 1:
            start, end = start + 1, end - 1
        return tuple(self.lexemes[start:end])

    def is_fixed(self, node: nodes.Node) -> bool:
        return node.span.start < self._promised_end

    def is_kept(self, offset: int) -> bool:
        return bool(self.kept[bisect_right(self.offsets, offset) - 1])

    def places_of(self, name: str) -> Iterator[int]:
        return (index for index, found in enumerate(self.names) if found == name)

    def listed(self, opening: int) -> list[range]:
        """Give the extents of what commas separate, within a bracket."""
        return self.split(range(opening + 1, closing(self.lexemes, opening)))

    def split(self, extent: range) -> list[range]:
        commas = separators(["(", *self.lexemes[extent.start : extent.stop], ")"], 0)
        return [
            range(extent.start + a, extent.start + b - 1) for a, b in pairwise(commas) if b > a + 1
        ]

    def cut(self, extent: range, leaving: str = "") -> None:
        if extent:
            self.kept[extent.start : extent.stop] = [leaving] + [""] * (len(extent) - 1)

    def cut_from_list(self, items: Sequence[range], stays: Sequence[bool]) -> None:
        """Cut some items of a list, each with a comma."""
        for number, item in enumerate(items):
            if not stays[number]:
                self.cut(item)
            if number and not (stays[number] and any(stays[:number])):
                self.kept[item.start - 1] = ""


def _last_substatement(statement: nodes.Statement) -> nodes.Statement | None:
    if isinstance(statement, nodes.If):
        return statement.otherwise or statement.then
    return None if isinstance(statement, nodes.DoWhile) else getattr(statement, "body", None)
