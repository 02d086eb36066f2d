"""Finds what the marks of a corpus's programs can say. See `tokens.marks`."""

from collections.abc import Sequence
from typing import NamedTuple

from progsmith.analysis.traits import traits_of
from progsmith.config import SamplingSettings
from progsmith.config.traits import Trait
from progsmith.contracts.proving import PROVERS
from progsmith.languages.protocol import Language
from progsmith.reviewing.inspector import TreeInspector
from progsmith.syntax.traversal import deep_recursion
from progsmith.tidying.dialects import DIALECTS


class Assessment(NamedTuple):
    text: str
    """What the clean-up leaves."""
    traits: frozenset[Trait]
    is_exemplary: bool
    """Whether the sampler would take it: it has no flaw that stays, and has a proof."""


@deep_recursion()
def assess(language: Language, texts: Sequence[str]) -> list[Assessment | None]:
    """Give None for a program without a tree. Call this in a worker."""
    inspector = TreeInspector(SamplingSettings(min_tokens=0), PROVERS[language.name].prove)
    reviews = inspector(language, texts)
    trees = DIALECTS[language.name].parse([review.text for review in reviews], [])
    return [
        Assessment(review.text, frozenset(traits_of(parsed.tree)), bool(review.proof))
        if parsed
        else None
        for review, parsed in zip(reviews, trees, strict=True)
    ]
