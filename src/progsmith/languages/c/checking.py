"""Checks programs together where that is safe, and else each with the headers that it names."""

from collections.abc import Sequence
from dataclasses import replace

from progsmith.languages.c.compiler import STRICT_C
from progsmith.languages.c.words import HEADER_OF, KEYWORDS, include_lines
from progsmith.languages.clike.outline import find_functions
from progsmith.languages.frontend.batching import Member, check_batch, is_predictable
from progsmith.languages.frontend.renaming import is_normal_name
from progsmith.languages.frontend.verdicts import check_with
from progsmith.languages.protocol import Problem
from progsmith.syntax.lexer import is_name, lex

WITH_EVERY_HEADER = replace(STRICT_C, precompiled=include_lines(HEADER_OF))


def check_together(texts: Sequence[str]) -> list[Problem | None]:
    """The same as `check_alone` on each text."""
    members = [member for n, text in enumerate(texts) if (member := _admit(n, text))]
    problems = check_batch(members, WITH_EVERY_HEADER)
    return [problems[n] if n in problems else check_alone(text) for n, text in enumerate(texts)]


def check_alone(text: str) -> Problem | None:
    prelude = include_lines(lex(text)) + STRICT_C.prelude
    return check_with(replace(STRICT_C, prelude=prelude), text)


def _admit(number: int, text: str) -> Member | None:
    """Only with names of our own series, which no needless header can declare."""
    source = STRICT_C.without_directives(text)
    lexemes = lex(source)
    names = sorted(filter(is_name, set(lexemes) - KEYWORDS - HEADER_OF.keys()))
    functions = find_functions(lexemes)
    if not all(map(is_normal_name, names)) or not is_predictable(source, lexemes, functions):
        return None
    return Member(number, source, names)
