"""Checks each program in a translation unit of its own, with the headers that it names."""

import re
from dataclasses import replace

from progsmith.languages.c.compiler import STRICT_C
from progsmith.languages.c.words import HEADER_OF, KEYWORDS, include_lines
from progsmith.languages.clike.lexer import is_name, lex
from progsmith.languages.frontend.dialect import Dialect
from progsmith.languages.frontend.verdicts import check_with
from progsmith.languages.protocol import Problem

_OUR_NAME = re.compile(r"[a-z]{1,2}|[A-HJ-Z]|[GTELm][a-z]{1,2}")
_WITH_EVERY_HEADER = replace(STRICT_C, precompiled=include_lines(HEADER_OF))


def check(text: str) -> Problem | None:
    """The same as `check_plainly`."""
    return check_with(dialect_for(text), text)


def check_plainly(text: str) -> Problem | None:
    return check_with(_with_own_headers(text), text)


def dialect_for(text: str) -> Dialect:
    """Precompiled headers serve a text with no name that a needless header might declare."""
    names = filter(is_name, set(lex(text)) - KEYWORDS - HEADER_OF.keys())
    return _WITH_EVERY_HEADER if all(map(_OUR_NAME.fullmatch, names)) else _with_own_headers(text)


def _with_own_headers(text: str) -> Dialect:
    return replace(STRICT_C, prelude=include_lines(lex(text)) + STRICT_C.prelude)
