"""Cues for subword tokens: the brackets and quotes that are open, and the line's indentation.

They only inform the network. In a language that uses these signs otherwise, it ignores them.
"""

import re
from functools import lru_cache
from typing import NamedTuple

from progsmith.languages.cues import CUE_BITS, CUE_VALUES, TOKEN_BITS

CUES = 4
_OPENERS = {b")": b"(", b"]": b"[", b"}": b"{"}
_QUOTES = (b'"', b"'", b'"""')
_KINDS = (b"", *_OPENERS.values(), *_QUOTES)
_SIGN = re.compile(rb'\\.?|"""|[][(){}"\']|\n[ \t]*')
_DEEPEST = 64


class Nesting(NamedTuple):
    open: tuple[bytes, ...] = ()
    indent: int = 0
    is_escaping: bool = False


@lru_cache(maxsize=1 << 16)
def advance(before: Nesting, token: bytes) -> tuple[Nesting, int]:
    """Give the state after a token, and its cues in their places within an input."""
    opened, indent, sign = list(before.open), before.indent, b""
    for sign in _SIGN.findall(b"\\" * before.is_escaping + token):
        innermost = opened[-1] if opened else b""
        if sign.startswith(b"\n"):
            indent = len(sign) - 1
            if innermost in (b'"', b"'"):  # Probably an apostrophe in a comment.
                opened.pop()
        elif innermost == (sign if innermost in _QUOTES else _OPENERS.get(sign)):
            opened.pop()
        elif sign in _KINDS and innermost not in _QUOTES and len(opened) < _DEEPEST:
            opened.append(sign)
    after = Nesting(tuple(opened), indent, sign == b"\\" and token.endswith(sign))
    return after, _cues(after)


def _cues(state: Nesting) -> int:
    innermost = _KINDS.index(state.open[-1]) if state.open else 0
    braces = state.open.count(b"{")
    cues = (innermost, braces, len(state.open) - braces, state.indent)
    return sum(
        min(cue, CUE_VALUES - 1) << (TOKEN_BITS + CUE_BITS * place)
        for place, cue in enumerate(cues)
    )
