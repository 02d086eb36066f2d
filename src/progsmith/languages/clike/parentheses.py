"""Removes the parentheses that macros leave behind, such as `(64)`, `((x))` and `a[(i + 1)]`."""

from collections.abc import Container, Sequence

from progsmith.languages.clike.keywords import ASSIGNMENTS
from progsmith.syntax.lexer import is_name

_OPERATORS = ASSIGNMENTS | set(
    "* / % + - << >> < > <= >= == != & ^ | && || ! ~ ++ -- ? : , sizeof vec_step ; {".split()
)
_BEFORE_WHOLE = frozenset({"(", "[", ",", "return"}) | ASSIGNMENTS
_AFTER_WHOLE = frozenset({")", "]", ",", ";"})
_OPENERS, _CLOSERS = frozenset("([{"), frozenset(")]}")


def without_redundant_parentheses(lexemes: Sequence[str], type_words: Container[str]) -> list[str]:
    """Drop parentheses that group nothing. Those around operators stay: people write them."""
    types = {lexeme for lexeme in set(lexemes) if lexeme in type_words}  # asks once for each
    kept: list[str] = []
    opened: list[tuple[int, set[str]]] = []  # where in `kept`, and the operators directly inside
    for at, lexeme in enumerate(lexemes):
        if lexeme in _CLOSERS and opened:
            start, operators = opened.pop()
            following = lexemes[at + 1] if at + 1 < len(lexemes) else ""
            if lexeme == ")" and _is_redundant(kept, start, operators, following):
                del kept[start]
                if opened:
                    opened[-1][1].update(operators)
                continue
            if opened and kept[start + 1 :] and kept[start + 1] in types:
                opened[-1][1].add("cast")
        elif opened and (lexeme in _OPERATORS or lexeme in types):
            opened[-1][1].add(lexeme if lexeme in _OPERATORS else "type")
        if lexeme in _OPENERS:
            opened.append((len(kept), set()))
        kept.append(lexeme)
    return kept


def _is_redundant(kept: Sequence[str], start: int, operators: set[str], following: str) -> bool:
    before = kept[start - 1] if start else ")"
    groups = before == "return" or not (is_name(before) or before in (")", "]"))
    if not groups or kept[max(start - 2, 0)] == "__attribute__":
        return False
    if operators & {"type", ",", ";", "{"} or operators & ASSIGNMENTS:
        return False
    if before in _BEFORE_WHOLE and following in _AFTER_WHOLE:
        return True
    is_number = kept[-1][0].isdigit() and following == "."
    return not operators and not is_number
