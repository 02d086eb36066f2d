"""What a campaign needs of a language. The packages `c` and `opencl` each have one."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from random import Random
from typing import NamedTuple

from progsmith.config import Settings
from progsmith.errors import SettingsError
from progsmith.export.functions import Source
from progsmith.formats.campaign import SOURCES, Case
from progsmith.fuzz.testbeds import Testbed
from progsmith.languages.frontend.trees import ParsedProgram
from progsmith.languages.protocol import Problem
from progsmith.syntax.nodes import TranslationUnit

MOST_STEPS = 1_000_000
"""The statements that a test may execute."""

Edits = Iterator[Callable[[], TranslationUnit]]
"""Functions that each make a smaller tree."""
Pass = Callable[[TranslationUnit], Edits]


class Undefined(Exception):
    """A program is not known to be valid and defined. The message says why."""

    def __init__(self, message: str, offset: int = 0) -> None:
        super().__init__(message)
        self.offset = offset


class Checked(NamedTuple):
    case: Case
    tree: TranslationUnit
    steps: int
    """The statements that it executes, at most."""


class Composed(NamedTuple):
    case: Case
    used: list[int]
    """The positions of the sources that it holds."""


class Installed(NamedTuple):
    testbeds: list[Testbed]
    sanitizers: list[Testbed]
    """These fail, or write to stderr, if a program does something undefined."""


@dataclass(frozen=True)
class FuzzedLanguage:
    name: str
    functions_per_test: int
    find_testbeds: Callable[[Settings], Installed]
    known_good: Callable[[], Case]
    compose: Callable[[Sequence[Source], Random], Composed]
    check: Callable[[str, Case, int], Checked]
    """Takes a text, the case that it was made from, and a limit of steps. Raises Undefined."""
    files: Callable[[Case], Mapping[str, str]]
    """Gives all that a testbed needs, by file name."""
    passes: Sequence[Pass] = ()
    placeholders: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """Further words that the commands of a user's testbeds may hold."""
    sampling: Mapping[str, object] = field(default_factory=dict)
    """Settings that keep the sampler from writing what `compose` cannot use."""


def tree_of(parsed: ParsedProgram | None, explain: Callable[[], Problem | None]) -> TranslationUnit:
    """Raise Undefined if the program has a warning, or did not compile."""
    if parsed and not parsed.warnings:
        return parsed.tree
    problem = parsed.warnings[0] if parsed else explain()
    raise Undefined(problem.message, problem.offset) if problem else Undefined("it is too deep")


def fuzzed_language(name: str) -> FuzzedLanguage:
    if name.lower() not in SOURCES:
        raise SettingsError(f"only c and opencl can be fuzzed, and not {name}")
    language: FuzzedLanguage = import_module(f"{__package__}.{name.lower()}").LANGUAGE
    return language
