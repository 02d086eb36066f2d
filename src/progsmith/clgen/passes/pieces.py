"""Cuts C, C++ or Java source into pieces that join up to the same text, comments and all."""

import re
from collections.abc import Iterator
from typing import AnyStr

_BLOCK_COMMENT = r"/\*.*?(?:\*/|\Z)"
_LITERAL = (
    r'(?:u8|[uUL])?R"(?P<fence>[^\s()\\]{0,16})\(.*?(?:\)(?P=fence)"|\Z)'  # a raw string
    r'|"""[ \t]*\n(?:[^\\]|\\.)*?(?:"""|\Z)'  # a text block
    r"""|(?:u8|[uUL])?(?:"(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)++')"""
)
_PIECE = re.compile(
    rf"(?P<space>\s+)"
    rf"|(?P<comment>//[^\n]*|{_BLOCK_COMMENT})"
    rf"|(?P<literal>{_LITERAL})"
    r"|(?P<name>(?:[^\W\d]|\$)[\w$]*)"
    r"|(?P<number>\.?\d(?:[eEpP][-+]|'?\w|\.)*)"
    r"|(?P<splice>\\[ \t]*\n)"
    r"|(?P<sign>->|::|\.\.\.|.)",
    re.DOTALL,
)


def pieces(text: str) -> Iterator[re.Match[str]]:
    """Each piece's `lastgroup` is its kind: one of the groups above."""
    return _PIECE.finditer(text)


def marking_directives(text: str) -> Iterator[tuple[re.Match[str], bool]]:
    """Each piece, and whether it is part of a directive. The space that ends one is not."""
    in_directive = False
    for piece in pieces(text):
        if piece[0] == "#":
            in_directive = True
        elif in_directive and piece.lastgroup == "space" and "\n" in piece[0]:
            in_directive = False
        yield piece, in_directive


def spliced(text: AnyStr, edits: list[tuple[int, int, AnyStr]]) -> AnyStr:
    """The text with each `start:end` replaced."""
    parts: list[AnyStr] = []
    done = 0
    for start, end, new in sorted(edits):
        parts += (text[done:start], new)
        done = end
    return text[:0].join(parts) + text[done:]
