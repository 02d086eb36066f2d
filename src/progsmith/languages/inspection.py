"""What a compiler worker finds out about finished samples."""

from collections.abc import Sequence
from dataclasses import dataclass

from progsmith.languages import get_language
from progsmith.languages.protocol import Fingerprint, Problem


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


def inspect(language_name: str, texts: Sequence[str]) -> list[Review]:
    problems = get_language(language_name).check(texts)
    return [describe(language_name, *pair) for pair in zip(texts, problems, strict=True)]


def describe(language_name: str, text: str, problem: Problem | None) -> Review:
    language = get_language(language_name)
    entry_points = [function for function in language.fingerprints(text) if function.is_entry_point]
    return Review(problem, language.format(text), language.size(text), entry_points)
