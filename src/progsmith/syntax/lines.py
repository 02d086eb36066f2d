"""Finds the line of a user's text that a lexeme comes from, after macros and comments have gone."""

from collections.abc import Sequence

from progsmith.syntax.lexer import lex_with_offsets

_WIDTHS = (12, 6, 3, 2, 1)


def line_in(source: str, lexemes: Sequence[str], index: int) -> int:
    """Look for the longest run from `index` on that the source has too. Lines count from 1."""
    own, offsets = lex_with_offsets(source)
    index = min(index, len(lexemes) - 1)
    for width in _WIDTHS:
        run = list(lexemes[index : index + width])
        if places := _places(own, run):
            earlier = sum(place < index for place in _places(list(lexemes), run))
            return source.count("\n", 0, offsets[places[min(earlier, len(places) - 1)]]) + 1
    return 1


def _places(lexemes: list[str], run: list[str]) -> list[int]:
    starts = (at for at, lexeme in enumerate(lexemes) if [lexeme] == run[:1])
    return [at for at in starts if lexemes[at : at + len(run)] == run]
