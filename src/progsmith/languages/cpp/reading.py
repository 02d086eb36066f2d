"""The lexemes and the functions of C++ text, valid or not."""

import re
from collections.abc import Sequence
from functools import lru_cache

from progsmith.languages.clike.brackets import closing
from progsmith.languages.clike.outline import Function

_SKIPPED = r"\s+|//[^\n]*|/\*.*?(?:\*/|\Z)|\#[^\n]*"
_LEXEME = (
    r"""(?:u8|[uUL])?(?:R"([^\s()\\]{0,16})\(.*?(?:\)\2"|\Z)"""
    r"""|"(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)++')\w*"""
    r"|(?:[^\W\d]|\$)[\w$]*"
    r"|\.?\d(?:[eEpP][-+]|'\w|[\w.])*"
    r"|\.\.\.|<<=|>>=|->\*?|\.\*|::|\+\+|--|<<|>>|&&|\|\||[-+*/%&|^<>=!]="
    r"|\S"
)
_NEXT = re.compile(rf"(?:{_SKIPPED})*+({_LEXEME})?", re.DOTALL)
_SCOPES = frozenset({"struct", "class", "union", "namespace", "extern"})


def lex_with_offsets(text: str) -> tuple[list[str], list[int]]:
    """Unlike C, C++ has `::`, raw strings, digit separators and suffixes on literals."""
    matches = [match for match in _NEXT.finditer(text) if match[1]]
    return [match[1] for match in matches], [match.start(1) for match in matches]


def lex(text: str) -> list[str]:
    return lex_with_offsets(text)[0]


@lru_cache(maxsize=1)
def outlined(text: str) -> tuple[Sequence[str], Sequence[Function]]:
    """The lexemes, and the functions that are defined at file scope or in classes."""
    lexemes = lex(text)
    functions = []
    start = index = 0
    while index < len(lexemes):
        if lexemes[index] == "{":
            head, end = lexemes[start:index], closing(lexemes, index)
            name = _function_name(head)
            if name and not (":" in head and head[-1] not in (")", "}", "...")):
                functions.append(Function(name, start, index, end + 1))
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
