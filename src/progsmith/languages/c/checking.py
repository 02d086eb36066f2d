"""Checks programs together where that is safe, and else each with the headers that it names."""

from collections.abc import Sequence
from dataclasses import replace

from progsmith.languages.c.compiler import STRICT_C
from progsmith.languages.c.words import HEADER_OF, KEYWORDS, include_lines
from progsmith.languages.clike.outline import FunctionSpan
from progsmith.languages.frontend.batching import BatchEntry, check_in_batches
from progsmith.languages.frontend.dialect import Dialect
from progsmith.languages.frontend.renaming import is_normal_name
from progsmith.languages.frontend.trees import ParsedProgram, parse_in_batches
from progsmith.languages.frontend.verdicts import check_with
from progsmith.languages.protocol import Problem
from progsmith.syntax.lexer import is_name, lex

WITH_EVERY_HEADER = replace(STRICT_C, precompiled=include_lines(HEADER_OF))


def check_together(texts: Sequence[str]) -> list[Problem | None]:
    """Return what `check_alone` would for each text, in fewer translation units."""
    return check_in_batches(texts, WITH_EVERY_HEADER, _admit, check_alone)


def parse_together(texts: Sequence[str], warnings: Sequence[str]) -> list[ParsedProgram | None]:
    return parse_in_batches(texts, warnings, WITH_EVERY_HEADER, _admit, _with_own_headers)


def check_alone(text: str) -> Problem | None:
    return check_with(_with_own_headers(text), text)


def _with_own_headers(text: str) -> Dialect:
    return replace(STRICT_C, prelude=include_lines(lex(text)) + STRICT_C.prelude)


def _admit(
    source: str, lexemes: Sequence[str], functions: Sequence[FunctionSpan]
) -> BatchEntry | None:
    """Admit a program whose names are all of our own series, which no header declares."""
    names = sorted(filter(is_name, set(lexemes) - KEYWORDS - HEADER_OF.keys()))
    # Those of locals and fields stay as they are, for clang warns less within macros.
    outer = [name for name in names if name[0].isupper()]
    return BatchEntry(source, outer) if all(map(is_normal_name, names)) else None
