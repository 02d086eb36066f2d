"""What a compiler worker finds out about finished samples."""

from collections.abc import Sequence
from dataclasses import dataclass

from progsmith.languages.protocol import Fingerprint, Language, Problem


@dataclass(frozen=True)
class Review:
    problem: Problem | None
    text: str
    """The program as it would be written to a file."""
    size: int
    entry_points: Sequence[Fingerprint]

    @property
    def compiles(self) -> bool:
        return self.problem is None or self.problem.compiles


def inspect(language: Language, texts: Sequence[str]) -> list[Review]:
    problems = language.check(texts)
    return [describe(language, *pair) for pair in zip(texts, problems, strict=True)]


def describe(language: Language, text: str, problem: Problem | None) -> Review:
    entry_points = [function for function in language.fingerprints(text) if function.is_entry_point]
    return Review(problem, language.format(text), language.size(text), entry_points)
