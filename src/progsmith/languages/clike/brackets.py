"""Matches the brackets in a sequence of lexemes, or of tokens that stand for them."""

from collections.abc import Iterator, Sequence
from typing import TypeVar

T = TypeVar("T")

_DEPTH: dict[object, int] = {"(": 1, "[": 1, "{": 1, ")": -1, "]": -1, "}": -1}


def closing(tokens: Sequence[object], opening: int) -> int:
    """Return the index of the bracket that matches the one at `opening`, or else the last index."""
    depth = 0
    for index in range(opening, len(tokens)):
        depth += _DEPTH.get(tokens[index], 0)
        if depth == 0:
            return index
    return len(tokens) - 1


def opening(tokens: Sequence[object], closing: int) -> int:
    """Return the index of the bracket that matches the one at `closing`, or else 0."""
    depth = 0
    for index in range(closing, 0, -1):
        depth += _DEPTH.get(tokens[index], 0)
        if depth == 0:
            return index
    return 0


def split_at(separator: str, tokens: Sequence[T]) -> Iterator[list[T]]:
    """Yield the parts between the separators that are outside all brackets, but not empty ones."""
    start = depth = 0
    for index, token in enumerate([*tokens, separator]):
        depth += _DEPTH.get(token, 0)
        if token == separator and depth == 0:
            if start < index:
                yield list(tokens[start:index])
            start = index + 1
