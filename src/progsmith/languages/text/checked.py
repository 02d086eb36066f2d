"""Runs the user's check command as a further test of programs that a compiler has accepted."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

from progsmith.config import Settings, TextSettings
from progsmith.languages.protocol import Language, Problem
from progsmith.languages.text import command
from progsmith.syntax.lexer import lex, lex_with_offsets


@dataclass(frozen=True)
class Refusal(Problem):
    """A program is rejected as a whole, so no part of it is worth drawing again."""


def with_check_command(language: Language, settings: Settings) -> Language:
    """Add the command to a language's check of samples. Plain text runs it already."""
    if not settings.text.check or language.name.startswith("text"):
        return language
    given = settings.text.model_copy(update={"check": settings.text.check_from(Path.cwd())})
    return cast(Language, _Checked(language, given, settings.sampling.verbatim))


@dataclass(frozen=True)
class _Checked:
    language: Language
    settings: TextSettings
    verbatim: bool

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):  # `pickle` asks before there is a language
            raise AttributeError(name)
        return getattr(self.language, name)

    def check(self, texts: Sequence[str]) -> list[Problem | None]:
        command.try_out(self.settings, self.language.suffix)
        return [
            problem if problem and not problem.compiles else self._run(text) or problem
            for text, problem in zip(texts, self.language.check(texts), strict=True)
        ]

    def _run(self, text: str) -> Problem | None:
        """Run the command on the file that would be written, which has the same lexemes."""
        written = text if self.verbatim else self.language.format(text)
        if not (problem := command.check(self.settings, self.language.suffix, written)):
            return None
        message = f"--check: {problem.message}"
        if not problem.offset:
            return Refusal(0, message)
        offsets = [*lex_with_offsets(text)[1], len(text)]
        return Problem(offsets[min(len(lex(written[: problem.offset])), len(offsets) - 1)], message)
