"""Follows the tokens of one fill, and says where it might end."""

from collections.abc import Sequence

import numpy as np

from progsmith.languages.typed.parser.words import NEW_LABEL
from progsmith.sampling.infilling.template import Hole

_OPENERS, _CLOSERS = ("(", "[", "{"), (")", "]", "}")
_ANOTHER_STATEMENT = 0.25  # the chance, where the model cannot say so by closing the block
_MOST_LENGTHS = 6


class FillEnds:
    """A fill's brackets balance. It is statements, or else a phrase such as an expression.

    `following` is the lexeme after the hole, and `least_tokens` what the program still lacks.
    """

    def __init__(
        self, hole: Hole, following: str, least_tokens: int, random: np.random.Generator
    ) -> None:
        self._hole, self._following, self._least, self._random = (
            hole,
            following,
            least_tokens,
            random,
        )
        self._length = self._depth = 0
        self._ends: list[int] = []
        self.declarations: list[bool] = []
        """For each name that the fill declares, whether the code after it can see that."""

    @property
    def must_declare(self) -> bool:
        is_at_a_start = not self._length or (self._hole.is_statement and self._has_ended)
        return is_at_a_start and self._hole.opens_with_a_type and self._owes_names

    @property
    def is_empty_statement(self) -> bool:
        return self._hole.is_statement and not self._length

    def push(self, label: str | None) -> tuple[Sequence[int], bool]:
        """Take a token, or None if there is no more.

        Give the lengths that are worth trying now, and whether the fill is over if none fits.
        """
        hole, is_outer = self._hole, not self._depth
        is_over = is_outer and (label in _CLOSERS or (label == ";" and not hole.is_statement))
        if label is None or is_over or self._length >= hole.most_tokens:
            return self._ends[::-1][: _MOST_LENGTHS if is_over or hole.may_grow else 0], True
        if is_outer and label == self._following and self._length:
            meets_the_rest = label == "{" or not (hole.is_statement or label[0].isalnum())
        else:
            meets_the_rest = False
        self._length += 1
        self._depth += (label in _OPENERS) - (label in _CLOSERS)
        self.declarations += [is_outer] * (label == NEW_LABEL)
        if not self._depth and (label in (";", "}") or not hole.is_statement):
            self._ends.append(self._length)
        if meets_the_rest:
            return [self._length - 1], False
        if hole.is_statement and self._has_ended and not self._goes_on():
            return [self._length], label == ";"  # A brace may have closed a list.
        return [], False

    @property
    def _has_ended(self) -> bool:
        return self._ends[-1:] == [self._length]

    @property
    def _owes_names(self) -> bool:
        return sum(self.declarations) < len(self._hole.declares)

    def _goes_on(self) -> bool:
        is_open = self._owes_names or self._length < self._least or self._following == "}"
        return self._hole.may_grow and (is_open or self._random.random() < _ANOTHER_STATEMENT)
