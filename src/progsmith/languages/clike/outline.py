"""Finds the functions and statements of any text, valid or not, from its brackets alone."""

from bisect import bisect_right
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from progsmith.languages.clike.brackets import closing
from progsmith.syntax.graphs import reachable
from progsmith.syntax.lexer import is_name, lex, lex_with_offsets

_STRUCTURAL = frozenset("(){};=")


class FunctionSpan(NamedTuple):
    """A definition: lexemes `start` up to `end`, with its opening brace at `body`."""

    name: str
    start: int
    body: int
    end: int


@lru_cache(maxsize=1)
def outlined(text: str) -> tuple[Sequence[str], Sequence[FunctionSpan]]:
    """Return the lexemes and functions, which are cached as several measures need them in turn."""
    lexemes = lex(text)
    return lexemes, find_functions(lexemes)


def find_functions(lexemes: Sequence[str]) -> list[FunctionSpan]:
    functions = []
    start = body = depth = 0
    name = None
    for index in [i for i, lexeme in enumerate(lexemes) if lexeme in "{};"]:
        if lexemes[index] == "{":
            if depth == 0:
                name, body = _function_name(lexemes[start:index]), index
            depth += 1
        elif lexemes[index] == "}":
            depth = max(depth - 1, 0)
            if depth == 0 and name:
                functions.append(FunctionSpan(name, start, body, index + 1))
                start, name = index + 1, None
        elif depth == 0:
            start = index + 1
    return functions


def _function_name(head: Sequence[str]) -> str | None:
    """Return the name before the parameters, if what precedes a brace is the head of a function."""
    if not head or head[-1] != ")" or "=" in head:
        return None
    depth = 0
    for index in range(len(head) - 1, 0, -1):
        depth += (head[index] == ")") - (head[index] == "(")
        if depth == 0 and head[index] == "(" and head[index - 1] != "__attribute__":
            return head[index - 1] if is_name(head[index - 1]) else None
    return None


def live_functions(
    lexemes: Sequence[str], functions: Sequence[FunctionSpan], roots: set[str]
) -> list[FunctionSpan]:
    """Return the functions named by `roots`, and those that they call."""
    calls: dict[str, set[str]] = {function.name: set() for function in functions}
    for function in functions:
        calls[function.name] |= calls.keys() & lexemes[function.body : function.end]
    live = reachable(roots, calls.__getitem__)
    return [function for function in functions if function.name in live]


def statement_start(text: str, offset: int) -> int:
    """Return the offset of the first lexeme of the statement or declaration that holds `offset`.

    A `for` header and an initialiser list count as parts of their statement.
    """
    lexemes, offsets = lex_with_offsets(text)
    before = len(lexemes) if offset >= len(text) else max(bisect_right(offsets, offset) - 1, 0)
    start = 0
    enclosing: list[str] = []  # "for", "(", "list" or "block"
    assigned = False
    for index in range(before):
        lexeme = lexemes[index]
        if lexeme not in _STRUCTURAL:
            continue
        inside = enclosing[-1] if enclosing else "block"
        if lexeme == "(":
            enclosing.append("for" if index and lexemes[index - 1] == "for" else "(")
        elif lexeme == ")":
            if inside in ("for", "("):
                enclosing.pop()
        elif lexeme == "=":
            assigned |= inside == "block"
        elif lexeme == "{" and (assigned or inside != "block"):
            enclosing.append("list")
        elif (lexeme, inside) == ("}", "list"):
            enclosing.pop()
        elif (lexeme, inside) != (";", "for"):
            enclosing.clear()
            start, assigned = index + 1, False
    return min(offsets[start] if start < len(offsets) else len(text), offset)


def statement_end(lexemes: Sequence[str], start: int) -> int:
    """Return the index after the statement that begins at `start`."""
    at = start
    while at < len(lexemes):
        if lexemes[at] in ("(", "{"):
            at = closing(lexemes, at)
        takes_else = "else" in lexemes[at + 1 : at + 2] and "if" in lexemes[start:at]
        if lexemes[at] in (";", "}") and not takes_else:
            return at + 1
        at += 1
    return at
