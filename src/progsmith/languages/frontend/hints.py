"""Strips the GNU extensions that only advise the compiler."""

from collections.abc import Sequence

from progsmith.languages.clike.brackets import closing, split_at
from progsmith.languages.frontend.binding import Token

_ATTRIBUTES = frozenset({"__attribute__", "__attribute"})
_MEANINGFUL = frozenset(
    {"cleanup", "ext_vector_type", "mode", "overloadable", "transparent_union", "vector_size"}
)


def without_hints(tokens: Sequence[Token]) -> list[Token]:
    """Drop attributes and `__builtin_expect`. An attribute that changes the result stays."""
    kept: list[Token] = []
    index = 0
    while index < len(tokens):
        token, end = tokens[index], index
        if token in _ATTRIBUTES:
            end = closing(tokens, index + 1)
            if any(str(word).strip("_") in _MEANINGFUL for word in tokens[index:end]):
                kept += tokens[index : end + 1]
        elif token == "[" and tokens[index + 1] == "[":
            end = closing(tokens, index)
        elif token == "__builtin_expect":
            end = closing(tokens, index + 1)
            kept += ["(", *without_hints(next(split_at(",", tokens[index + 2 : end]), [])), ")"]
        else:
            kept.append(token)
        index = end + 1
    return kept
