"""Decides whether a kernel is exemplary: flawless, proved, coherent, and easy to call."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

from progsmith import Settings
from progsmith.analysis.traits import traits_of
from progsmith.config import SamplingSettings
from progsmith.config.traits import Trait
from progsmith.contracts.proving import Facts, prove_kernel
from progsmith.languages import Language, get_language
from progsmith.languages.inspection import Probe, Review
from progsmith.languages.opencl.checking import parse_together
from progsmith.languages.protocol import Problem
from progsmith.reviewing.indices import Indices
from progsmith.reviewing.inspector import TreeInspector
from progsmith.syntax import nodes
from progsmith.syntax.lexer import lex

OPENCL = get_language("opencl", Settings())
MOST_PARAMETERS = 10
_TEXTS_IN_A_UNIT = 64


def _proof(tree: nodes.TranslationUnit) -> Facts | Problem:
    if isinstance(found := prove_kernel(tree), Problem):
        return found
    indices = Indices(tree)
    too_many = (
        Problem(each.span.start, "has too many parameters")
        for each in tree.declarations
        if isinstance(each, nodes.FunctionDeclaration) and each.parameters[MOST_PARAMETERS:]
    )
    oddity = next(too_many, None) or next(indices.faults(), None)
    return {"oddity": oddity, "evasion": next(indices.evasions(), None)}


INSPECTOR = TreeInspector(SamplingSettings(), _proof)
"""It reviews texts as the sampler does, and also looks at the style of those that it proves."""


def inspect_with_traits(
    language: Language, texts: Sequence[str], probes: Sequence[Probe]
) -> list[Review]:
    """Give each review its traits for a profile, whether or not the draft has a fault."""
    reviews = INSPECTOR(language, texts, probes)
    trees = parse_together([review.text for review in reviews], [])
    return [
        replace(review, profile=frozenset(traits_of(parsed.tree))) if parsed else review
        for review, parsed in zip(reviews, trees, strict=True)
    ]


@dataclass(frozen=True)
class Verdict:
    review: Review
    """That of what the clean-up leaves."""
    is_tidy: bool
    """Whether it had nothing to remove."""
    fault: Problem | None
    """Why the sampler would not take it."""
    oddity: Problem | None = None
    """Why it is not exemplary even so. Like the next, it has its offset in the cleaned text."""
    evasion: Problem | None = None

    @classmethod
    def of(cls, text: str, review: Review) -> Self:
        fault = review.problem or review.flaw or review.doubt
        return cls(review, len(lex(review.text)) == len(lex(text)), fault, **review.proof or {})

    @property
    def traits(self) -> frozenset[Trait]:
        return self.review.profile or frozenset()

    @property
    def is_exemplary(self) -> bool:
        return self.is_tidy and not (self.fault or self.oddity)


def verdicts(texts: Sequence[str]) -> Iterator[Verdict]:
    for first in range(0, len(texts), _TEXTS_IN_A_UNIT):
        some = texts[first : first + _TEXTS_IN_A_UNIT]
        yield from map(Verdict.of, some, INSPECTOR(OPENCL, some))
