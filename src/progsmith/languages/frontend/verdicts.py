"""Chooses, from clang's diagnostics, the one problem that is reported."""

import re
from collections.abc import Sequence

from progsmith.languages.frontend.dialect import Dialect
from progsmith.languages.protocol import Problem
from progsmith.toolchain.libclang import CompilerCrashed, Diagnostic, ParsedText
from progsmith.toolchain.symbols import defines_function

UNSOUND = (
    "-Wuninitialized",
    "-Wsometimes-uninitialized",
    "-Wdivision-by-zero",
    "-Wreturn-type",
    "-Warray-bounds",
    "-Wnull-dereference",
    "-Wincompatible-pointer-types",
)
UNSOUND_ON_HOSTS = (*UNSOUND, "-Winfinite-recursion", "-Wreturn-stack-address")

_POSITION = re.compile(r" at program:\d+:\d+")


def verdict(text: str, start: int, diagnostics: Sequence[Diagnostic]) -> Problem | None:
    """Return the first error, or else the earliest warning, of a text compiled at `start`."""
    if not diagnostics:
        return None
    errors = (diagnostic for diagnostic in diagnostics if diagnostic.is_error)
    first = next(errors, None) or min(diagnostics, key=lambda diagnostic: diagnostic.offset)
    offset = min(max(first.offset - start, 0), len(text))
    message = _POSITION.sub("", first.message)
    if text[offset : offset + 1] == "#":
        message = "a program must not hold preprocessor directives"
    return Problem(offset, message, compiles=not first.is_error)


def compile_alone(dialect: Dialect, text: str) -> tuple[ParsedText | None, Problem | None]:
    """Return the parsed text if it compiles, and its first problem."""
    try:
        parsed = dialect.parse(text + "\n")
    except CompilerCrashed:
        return None, Problem(0, "the compiler crashed")
    problem = verdict(text, len(dialect.prelude), list(parsed.diagnostics(dialect.unsound)))
    return None if problem and not problem.compiles else parsed, problem


def check_with(dialect: Dialect, text: str) -> Problem | None:
    """Return the first problem of a text that has to define a function."""
    parsed, problem = compile_alone(dialect, text)
    if parsed and not defines_function(parsed):
        return Problem(len(text), "the program defines no function")
    return problem
