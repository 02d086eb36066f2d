"""Splits preprocessed C-like text into lexemes. Any text can be split."""

import re

_SKIPPED = r"\s+|//[^\n]*|/\*.*?(?:\*/|\Z)|\#[^\n]*"
_LEXEME = (
    r"""(?:u8|[uUL])?(?:"(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)++')"""
    r"|(?:[^\W\d]|\$)[\w$]*"
    r"|\.?\d(?:[eEpP][-+]|[\w.])*"
    r"|\.\.\.|<<=|>>=|->|\+\+|--|<<|>>|&&|\|\||[-+*/%&|^<>=!]="
    r"|\S"
)
_NEXT = re.compile(rf"(?:{_SKIPPED})*+({_LEXEME})?", re.DOTALL)


def lex(text: str) -> list[str]:
    """The lexemes, without white space, comments and directives."""
    return [lexeme for lexeme in _NEXT.findall(text) if lexeme]


def lex_with_offsets(text: str) -> tuple[list[str], list[int]]:
    """The lexemes, and the character offset at which each starts."""
    matches = [match for match in _NEXT.finditer(text) if match[1]]
    return [match[1] for match in matches], [match.start(1) for match in matches]


def is_name(lexeme: str) -> bool:
    """Whether a lexeme is an identifier or a keyword."""
    return (lexeme[0].isalpha() or lexeme[0] in "_$") and lexeme[-1] not in "\"'"
