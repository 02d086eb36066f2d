"""Finds a small model's commonest flaws: it repeats itself or an example, or writes no code."""

from collections.abc import Iterator
from functools import lru_cache

from progsmith.languages.protocol import Problem
from progsmith.languages.text.shapes import lex, lex_with_offsets

_SHORTEST_RUN = 25  # lexical tokens, or about two lines


def first_flaw(text: str, examples: str, given: int, least: int) -> Problem | None:
    """The first `given` characters are the user's, and may repeat what they like."""
    if text.count("\n", given) > 1 and not lex(text):
        return Problem(given, "writes only comments", compiles=True)
    copied, own = runs_in(examples, least), set()
    for offset, run in _runs(text, least):
        if offset >= given and (run in own or run in copied):
            return Problem(offset, f"repeats {'itself' if run in own else 'an example'}", True)
        own.add(run)
    return None


@lru_cache(maxsize=16)
def runs_in(text: str, least: int) -> frozenset[tuple[str, ...]]:
    return frozenset(run for _, run in _runs(text, least))


def _runs(text: str, least: int) -> Iterator[tuple[int, tuple[str, ...]]]:
    """Yield each passage that is too long to repeat in a program of the `least` size."""
    (lexemes, offsets), length = lex_with_offsets(text), max(_SHORTEST_RUN, least // 3)
    for start in range(len(lexemes) - length + 1):
        yield offsets[start], tuple(lexemes[start : start + length])
