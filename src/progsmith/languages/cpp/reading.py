"""Finds the functions of C++ text, valid or not."""

from collections.abc import Sequence
from functools import lru_cache

from progsmith.languages.clike.brackets import closing
from progsmith.languages.clike.outline import FunctionSpan
from progsmith.syntax.lexer import lex

_SCOPES = frozenset({"struct", "class", "union", "namespace", "extern"})


@lru_cache(maxsize=1)
def outlined(text: str) -> tuple[Sequence[str], Sequence[FunctionSpan]]:
    """Return the lexemes, and the functions that are defined at file scope or in classes."""
    lexemes = lex(text, cpp=True)
    functions = []
    start = index = 0
    while index < len(lexemes):
        if lexemes[index] == "{":
            head, end = lexemes[start:index], closing(lexemes, index)
            name = _function_name(head)
            if name and not (":" in head and head[-1] not in (")", "}", "...")):
                functions.append(FunctionSpan(name, start, index, end + 1))
                start = end + 1
            elif not name and not _SCOPES.isdisjoint(head) and "=" not in head[-1:]:
                start, end = index + 1, index
            index = end
        elif lexemes[index] in (";", "}"):
            start = index + 1
        index += 1
    return lexemes, functions


def _function_name(head: Sequence[str]) -> str | None:
    if "operator" in head:
        return "operator"
    if "(" not in head[1:]:
        return None
    before = head[: head.index("(", 1)]
    return None if "=" in before and "template" not in before else before[-1]
