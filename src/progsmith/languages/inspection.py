"""What a compiler worker finds out about finished samples."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from progsmith.languages.protocol import Fingerprint, Language, Problem


@dataclass(frozen=True)
class Review:
    problem: Problem | None
    text: str
    """The program as it would be written to a file."""
    size: int
    entry_points: Sequence[Fingerprint]
    counts: tuple[int, ...] | None = None
    """Its features, if a probe has counted them."""

    @property
    def compiles(self) -> bool:
        return self.problem is None or self.problem.compiles


Probe = Callable[[str, Review], Review]
"""A further look at the text of a sample that has no problem so far."""


def inspect(language: Language, texts: Sequence[str], probes: Sequence[Probe] = ()) -> list[Review]:
    reviews = []
    for text, problem in zip(texts, language.check(texts), strict=True):
        review = describe(language, text, problem)
        for probe in probes:
            review = review if review.problem else probe(text, review)
        reviews.append(review)
    return reviews


def describe(language: Language, text: str, problem: Problem | None) -> Review:
    entry_points = [function for function in language.fingerprints(text) if function.is_entry_point]
    return Review(problem, language.format(text), language.size(text), entry_points)
