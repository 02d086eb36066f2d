"""Checks each program in a translation unit of its own."""

from dataclasses import replace

from progsmith.languages.cpp.compiler import STRICT_CPP
from progsmith.languages.cpp.words import include_lines, nonstandard_names
from progsmith.languages.frontend.renaming import is_normal_name
from progsmith.languages.frontend.verdicts import check_with
from progsmith.languages.protocol import Problem
from progsmith.syntax.lexer import lex


def check(text: str) -> Problem | None:
    """Check a program with all standard headers precompiled, unless they could hide a fault."""
    problem = check_with_every_header(text)
    if problem and not problem.compiles:
        return problem
    # A header that the program does not include may have declared a name that is not ours.
    is_normal = all(map(is_normal_name, nonstandard_names(lex(text, cpp=True))))
    return problem if is_normal else check_plainly(text)


def check_with_every_header(text: str) -> Problem | None:
    return check_with(STRICT_CPP, text)


def check_plainly(text: str) -> Problem | None:
    prelude = include_lines(lex(text, cpp=True)) + STRICT_CPP.prelude
    return check_with(replace(STRICT_CPP, precompiled="", prelude=prelude), text)
