"""Lexes and fingerprints text in a language that is not known."""

import hashlib
import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

GRAM_LENGTH = 6

# What most languages mean by a comment. `#include`, `--x` and `a // b` are not taken for one.
_COMMENT = r"""
    ^[ \t]*(?:\#(?![a-z\[])|//|--(?!\w)|;;|%[ %]).* | (?<=[ \t])\#[ ].* | (?<=[;{}])[ \t]*//.*
    | ^[ \t]*/\*(?s:.*?)(?:\*/|\Z)
"""
_STRING = r"""
    "{3}(?s:.*?)(?:"{3}|\Z) | '{3}(?s:.*?)(?:'{3}|\Z)
    | "(?:[^"\\\n]|\\.){0,500}" | '(?:[^'\\\n]|\\.){0,500}'
"""
_OPERATOR = r"[-+*/%&|^<>=!:]= | && | \|\| | << | >> | [-=]> | :: | \+\+ | --"
_LEXEME = re.compile(
    rf"{_COMMENT} | ({_STRING} | \d[\w.]* | \w+ | {_OPERATOR} | \S)", re.MULTILINE | re.VERBOSE
)
_DEFINING = frozenset("class def defun define fn func function proc procedure sub".split())
_KEYWORDS = _DEFINING | frozenset(
    """and begin break case catch continue do done elif else elsif end except fi finally for if in
    is let local match not or raise return switch then throw try unless until var while with
    yield""".split()
)


def lex(text: str) -> list[str]:
    """Return the words, numbers, strings and operators, without comments."""
    return list(filter(None, _LEXEME.findall(text)))


def lex_with_offsets(text: str) -> tuple[list[str], list[int]]:
    found = [match for match in _LEXEME.finditer(text) if match[1]]
    return [match[1] for match in found], [match.start() for match in found]


def shape(lexemes: Sequence[str]) -> list[str]:
    """Blank out the literals, and what seem to be the program's own names.

    A word that comes only once, is called or follows a dot was probably defined elsewhere.
    """
    counts = Counter(lexemes)
    shapes = []
    for before, lexeme, after in zip(["", *lexemes], lexemes, [*lexemes[1:], ""], strict=False):
        is_foreign = counts[lexeme] == 1 or before == "." or after == "("
        if lexeme[0].isdigit() or (lexeme[0] in "'\"" and len(lexeme) > 1):
            shapes.append("0")
        elif lexeme.isidentifier() and lexeme not in _KEYWORDS:
            shapes.append(lexeme if is_foreign and before not in _DEFINING else "$")
        else:
            shapes.append(lexeme)
    return shapes


def gram_hashes(shapes: Sequence[str]) -> NDArray[np.uint64]:
    """Return the sorted, distinct hashes of the 6-grams. A shorter text is one gram."""
    starts = range(max(len(shapes) - GRAM_LENGTH, 0) + bool(shapes))
    grams = {"\0".join(shapes[start : start + GRAM_LENGTH]) for start in starts}
    digests = (hashlib.blake2b(g.encode(errors="replace"), digest_size=8).digest() for g in grams)
    return np.unique(np.frombuffer(b"".join(digests), "<u8"))
