"""Finds an error in a sample that is still being written, so that no tokens are spent after it."""

import re
from collections.abc import Sequence

from progsmith.languages.protocol import Conventions, Language, Problem
from progsmith.syntax.lexer import COMMENT, STRING

# A character is exactly one, since Rust's lifetimes begin with a quote too.
_BRACE = re.compile(rf"{COMMENT}|{STRING}|'(?:\\.|[^'\\])'|([{{}}])")
_TO_LAST_STATEMENT = re.compile(r"(?s).*[;{}][ \t]*\n")


def errors_so_far(language: Language, texts: Sequence[str]) -> list[Problem | None]:
    """Close each text after its last whole statement, and give an error that lies before there."""
    conventions = language.conventions
    heads = [_whole_statements(text, conventions) for text in texts]
    closed = {head: _closed(head, conventions) for head in heads if head.strip()}
    problems = dict(zip(closed, language.check_quickly(list(closed.values())), strict=True))
    return [
        problem
        if (problem := problems.get(head)) and is_conclusive(problem, head, conventions)
        else None
        for head in heads
    ]


def is_conclusive(problem: Problem, text: str, conventions: Conventions) -> bool:
    pattern = conventions.inconclusive
    is_due_to_the_cut = bool(pattern and re.search(pattern, problem.message))
    return not (problem.compiles or is_due_to_the_cut) and problem.offset < len(text.rstrip()) - 1


def _whole_statements(text: str, conventions: Conventions) -> str:
    if not conventions.closing:
        return text[: text.rfind("\n") + 1]
    return found[0] if (found := _TO_LAST_STATEMENT.match(text)) else ""


def _closed(text: str, conventions: Conventions) -> str:
    braces = _BRACE.findall(text)
    return text + f"{conventions.closing}\n" * (braces.count("{") - braces.count("}"))
