"""Judges a draft that is a user's text with its holes filled. No part of it is removed."""

from collections import Counter
from collections.abc import Sequence
from typing import Self

from progsmith.reviewing.indices import Indices
from progsmith.syntax.nodes import Arithmetic, Literal, Operator, Span, TranslationUnit, written
from progsmith.syntax.traversal import deep_recursion, walk
from progsmith.tidying import Flaw


class Filled(str):
    """A draft that knows which of its parts the model wrote."""

    fills: Sequence[Span]
    excused: Counter[str] | None
    """How often each flaw, by its message, may occur in the user's parts. None excuses all."""
    needs_proof: bool

    @classmethod
    def of(
        cls, text: str, fills: Sequence[Span], excused: Counter[str] | None, needs_proof: bool
    ) -> Self:
        draft = cls(text)
        draft.fills, draft.excused, draft.needs_proof = fills, excused, needs_proof
        return draft

    @property
    def is_mostly_given(self) -> bool:
        return 2 * sum(end - start for start, end in self.fills) < len(self)

    def blamed(self, flaws: Sequence[Flaw]) -> list[Flaw]:
        """Give the flaws that the model is to answer for."""
        left, found = Counter(self.excused), []
        for flaw in flaws:
            if any(start <= flaw.offset < end for start, end in self.fills):
                found.append(flaw)
            elif self.excused is not None:
                left[flaw.message] -= 1
                found += [flaw] * (left[flaw.message] < 0)
        return found


@deep_recursion()
def misfits(tree: TranslationUnit) -> list[Flaw]:
    """Find the oddities that come of drawing a fill without a view of the code after it."""
    found = [(each.offset, f"the index {each.message}") for each in Indices(tree).faults()]
    for node in walk(tree):
        if isinstance(node, Arithmetic) and node.operator is Operator.MULTIPLY:
            factors = map(written, (node.left, node.right))
            if any(isinstance(each, Literal) and each.value in (0, 1) for each in factors):
                found.append((node.span.start, "a factor is 0 or 1"))
    return [Flaw("suspicious", offset, message) for offset, message in found]
