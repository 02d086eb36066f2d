"""Compiles, measures and fingerprints finished samples. This runs in a worker."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from progsmith.languages.protocol import Fingerprint, Language, Problem


@dataclass(frozen=True)
class Review:
    problem: Problem | None
    text: str
    """The program as it would be written to a file."""
    size: int
    entry_points: Sequence[Fingerprint]
    profile: Any = None
    """Its `analysis.features.profiles.Profile`, if a probe has measured that."""
    ir: str | None = None
    """A digest of its optimised code, if a probe has taken that."""
    is_mostly_given: bool = False
    """Whether it is mostly the user's text, so that near copies of it are to be expected."""
    flaw: Problem | None = None
    """What a reader would object to, if that was looked for."""
    mismatch: Problem | None = None
    """Which trait it has or lacks against what was asked for."""
    proof: Mapping[str, Any] | None = None
    """What the manifest is to say of the launches or inputs for which it is defined."""
    doubt: Problem | None = None
    """Why it has no proof, if one was looked for."""

    @property
    def compiles(self) -> bool:
        return self.problem is None or self.problem.compiles


Probe = Callable[[str, Review], Review]
"""A further check of a sample that has no problem so far. It returns the updated review."""
Inspector = Callable[[Language, Sequence[str], Sequence[Probe]], list[Review]]
"""`inspect`, or what takes its place."""


def inspect(language: Language, texts: Sequence[str], probes: Sequence[Probe] = ()) -> list[Review]:
    """Compile the texts, and run the probes on each."""
    checked = zip(texts, language.check(texts), strict=True)
    return [probed(text, describe(language, text, problem), probes) for text, problem in checked]


def if_undoubted(probe: Probe, text: str, review: Review) -> Review:
    """Spare a probe the samples that will be refused for lack of a proof."""
    return review if review.doubt else probe(text, review)


def probed(text: str, review: Review, probes: Sequence[Probe]) -> Review:
    """Run the probes in turn, for as long as nothing is wrong."""
    for probe in probes:
        review = review if review.problem or review.flaw or review.mismatch else probe(text, review)
    return review


def describe(language: Language, text: str, problem: Problem | None) -> Review:
    """Make the review of a text, which needs no compiler."""
    entry_points = [function for function in language.fingerprints(text) if function.is_entry_point]
    return Review(problem, language.format(text), language.size(text), entry_points)
