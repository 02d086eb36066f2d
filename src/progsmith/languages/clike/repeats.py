"""Shortens unrolled and generated code, from which a model would learn never to stop."""

from collections import Counter
from collections.abc import Container, Sequence
from dataclasses import dataclass, field

from progsmith.syntax.lexer import is_name

MOST_ALIKE = 3
LONGEST_LIST = 16  # lexemes of an array's initialiser, after which its other elements go
_BEFORE_BLOCK = frozenset({")", "else", "do", "{", "}", ";", ":"})
_CONTROL = frozenset({"if", "else", "for", "while", "do", "switch", "return"})
_NEEDED = frozenset({"case", "default", "break", "continue", "return", "goto"})
_DECLARING = frozenset({"static", "extern", "typedef", "constexpr", "using", "std"})


@dataclass
class _Block:
    start: int  # of the statement being read
    brackets: int = 0
    seen: Counter[tuple[str, ...]] = field(default_factory=Counter)


def without_repeats(lexemes: Sequence[str], type_words: Container[str]) -> list[str]:
    """Keep only the first few of a block's statements that differ only in names and numbers.

    Declarations stay, so a valid program stays valid, though it computes something else.
    """
    lexemes = _with_short_lists(lexemes)
    kept: list[str] = []
    shapes: list[str] = []
    blocks = [_Block(0)]
    for before, lexeme, after in zip(["", *lexemes], lexemes, [*lexemes[1:], ""], strict=False):
        kept.append(lexeme)
        shapes.append(_shape(before, lexeme, after))
        block = blocks[-1]
        if lexeme == "{" and not block.brackets and before in _BEFORE_BLOCK:
            blocks.append(_Block(len(kept)))
        elif lexeme in ("(", "{"):
            block.brackets += 1
        elif lexeme in (")", "}") and block.brackets:
            block.brackets -= 1
        elif lexeme in (";", "}") and not block.brackets:
            if lexeme == "}" and len(blocks) > 1:
                blocks.pop()
                block = blocks[-1]
            in_do = kept[block.start : block.start + 1] == ["do"] and after == "while"
            is_list = lexeme == "}" and before not in (";", "}", "{")
            if after == "else" or (in_do and before != ")") or is_list or len(blocks) == 1:
                continue
            shape = tuple(shapes[block.start :])
            block.seen[shape] += 1
            if block.seen[shape] > MOST_ALIKE and _can_go(kept[block.start :], type_words):
                del kept[block.start :], shapes[block.start :]
            block.start = len(kept)
    return kept


def _with_short_lists(lexemes: Sequence[str]) -> list[str]:
    kept: list[str] = []
    depth = start = 0
    skipping = False
    for lexeme in lexemes:
        if depth:
            depth += (lexeme in ("{", "(")) - (lexeme in ("}", ")"))
            is_long = depth == 1 and lexeme == "," and len(kept) - start > LONGEST_LIST
            skipping = depth > 0 and (skipping or is_long)
        elif lexeme == "{" and kept[-2:] == ["]", "="]:
            depth, start = 1, len(kept)
        if not skipping:
            kept.append(lexeme)
    return kept


def _shape(before: str, lexeme: str, after: str) -> str:
    if lexeme[0].isdigit():
        return "0"
    is_variable = is_name(lexeme) and before != "." and after != "(" and lexeme not in _CONTROL
    return "$" if is_variable else lexeme


def _can_go(statement: Sequence[str], type_words: Container[str]) -> bool:
    first, second = [*statement, ";"][:2]
    return not (first in type_words or first in _NEEDED or first in _DECLARING or second == ":")
