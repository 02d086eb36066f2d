"""Finds out which of a corpus's programs are exemplary. See `tokens.marks`."""

from collections.abc import Sequence

from progsmith.config import SamplingSettings
from progsmith.contracts.proving import PROVERS
from progsmith.languages.protocol import Language
from progsmith.reviewing.inspector import TreeInspector


def assess(language: Language, texts: Sequence[str]) -> list[tuple[str, bool]]:
    """Give what the clean-up leaves of each, and whether that is flawless and has a proof."""
    inspector = TreeInspector(SamplingSettings(min_tokens=0), PROVERS[language.name].prove)
    return [(review.text, bool(review.proof)) for review in inspector(language, texts)]
