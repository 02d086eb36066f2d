"""Decides which lexemes have a space before them."""

from collections.abc import Container, Sequence
from functools import lru_cache

from progsmith.languages.clike.keywords import BEFORE_EXPRESSION, CONTROL_KEYWORDS, TAG_KEYWORDS
from progsmith.syntax.lexer import is_name, lex

_PREFIXES = frozenset({"+", "-", "!", "~", "*", "&", "++", "--"})

# What the lexemes so far end with.
_OPERATOR, _TIGHT, _OPERAND, _NAME, _TYPE = range(5)


def space_out(lexemes: Sequence[str], type_words: Container[str]) -> list[str]:
    """Return each lexeme, after a space where one belongs."""
    typedefs = _typedef_names(lexemes)
    pieces = []
    after: list[int] = []  # the state that each open parenthesis leaves when it closes
    state, previous = _TIGHT, ""
    for lexeme, following in zip(lexemes, [*lexemes[1:], ""], strict=False):
        spaced = state != _TIGHT
        if lexeme in ",;":
            spaced, state = False, _OPERATOR
        elif lexeme in "([":
            spaced = state == _OPERATOR or (state == _TYPE and (lexeme, following) == ("(", "*"))
            if lexeme == "(":
                holds_type = following in type_words or following in typedefs
                if previous in CONTROL_KEYWORDS:
                    after.append(_OPERATOR)
                else:
                    after.append(_TIGHT if holds_type and state < _OPERAND else _OPERAND)
            state = _TIGHT
        elif lexeme in ")]":
            spaced, state = False, after.pop() if lexeme == ")" and after else _OPERAND
        elif lexeme in type_words or lexeme in typedefs:
            state = _TYPE
        elif lexeme[0].isalpha() or lexeme[0] == "_":
            state = _OPERATOR if lexeme in BEFORE_EXPRESSION else _NAME
            if previous in TAG_KEYWORDS:
                state = _TYPE
        elif lexeme == "*" and state == _TYPE:
            spaced = False
        else:
            spaced, state = _around_other(lexeme, state)
        if not spaced and previous not in "([" and lexeme not in ",;()[]":
            spaced = _would_fuse(previous, lexeme)
        pieces.append(" " + lexeme if spaced else lexeme)
        previous = lexeme
    return pieces


def _around_other(lexeme: str, state: int) -> tuple[bool, int]:
    """Return whether a space goes before a literal or an operator, and the state after it."""
    after_operand = state >= _OPERAND
    if lexeme in (".", "->"):
        return state == _OPERATOR, _TIGHT
    if lexeme in ("++", "--") and after_operand:
        return False, _OPERAND
    if lexeme == "{" or (lexeme in _PREFIXES and not after_operand):
        return state != _TIGHT, _TIGHT
    if lexeme == "}":
        return False, _OPERAND
    return state != _TIGHT, _OPERAND if lexeme[0] in "0123456789.'\"$" else _OPERATOR


@lru_cache(maxsize=4096)
def _would_fuse(left: str, right: str) -> bool:
    return left == "." == right[0] or lex(left + right) != [left, right]


def _typedef_names(lexemes: Sequence[str]) -> set[str]:
    names: set[str] = set()
    if "typedef" not in lexemes:
        return names
    depths: list[int] = []  # of the typedefs that are open
    depth, previous = 0, ";"
    for lexeme in lexemes:
        if lexeme == "typedef":
            depths.append(depth)
        elif depths and depths[-1] == depth and lexeme in (";", ",", "[", "__attribute__"):
            if is_name(previous) and previous not in TAG_KEYWORDS:
                names.add(previous)
            if lexeme == ";":
                depths.pop()
        depth += (lexeme in "({") - (lexeme in ")}")
        previous = lexeme
    return names
