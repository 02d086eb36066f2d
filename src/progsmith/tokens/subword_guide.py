"""Gives subword tokens their cues, holds samples to the prompt, and presses long ones to end.

A prompt such as `def load_` ends inside what the model knows as one token. Cut there, it would
be a sequence that the model has never seen, so any tokens that spell it are allowed.

Each rewind gives a sample another chance to run on, so without pressure most would be cut off.
"""

from collections.abc import Sequence

import numpy as np

from progsmith.languages.guide import Inputs, Slots, Streams, Tokens, Weights, draw_plainly
from progsmith.tokens.nesting import Nesting, advance
from progsmith.tokens.vocabulary import END, START

_MOST_DOUBLINGS = 10


class SubwordGuide:
    def __init__(self, spellings: Sequence[bytes], prompt: bytes, enough: int, slots: int) -> None:
        """The pressure begins after `enough` tokens, and doubles with each further quarter."""
        self._spellings, self._prompt = spellings, prompt
        self._nestings = [Nesting()] * slots
        self._written = np.zeros(slots, np.int64)  # bytes
        self._enough, self._lengths = enough, np.zeros(slots, np.int64)
        self._indents = np.array([_indent_after(data) for data in spellings])
        self._indents[END] = -1
        self._masks: dict[int, list[bool]] = {}

    def push(self, slots: Slots, tokens: Tokens, with_scopes: bool = False) -> Inputs:
        inputs = []
        for slot, token in zip(slots.tolist(), tokens.tolist(), strict=True):
            if token == START:
                self._nestings[slot], self._written[slot], self._lengths[slot] = Nesting(), 0, 0
            self._nestings[slot], cues = advance(self._nestings[slot], self._spellings[token])
            self._written[slot] += len(self._spellings[token])
            self._lengths[slot] += 1
            inputs.append(token | cues)
        return np.array(inputs, np.int64)

    def weigh(self, slots: Slots, weights: Weights) -> None:
        for row in np.flatnonzero(self._written[slots] < len(self._prompt)):
            weights[row] *= self._mask(int(self._written[slots[row]]))
        doublings = np.clip(4 * (self._lengths[slots] / self._enough - 1), 0, _MOST_DOUBLINGS)
        for row in np.flatnonzero(doublings):
            weights[row, self._indents < self._nestings[slots[row]].indent] *= 2 ** doublings[row]

    def draw(self, slots: Slots, weights: Weights, streams: Streams) -> Tokens:
        self.weigh(slots, weights)
        return draw_plainly(slots, weights, streams)

    def _mask(self, written: int) -> list[bool]:
        """Give the tokens that agree with the rest of the prompt, as far as both go."""
        if written not in self._masks:
            rest = self._prompt[written:]
            self._masks[written] = [
                bool(data) and (rest.startswith(data) or data.startswith(rest))
                for data in self._spellings
            ]
        return self._masks[written]


def _indent_after(token: bytes) -> float:
    """Give the indentation of the line that a token begins, or infinity if it begins none."""
    return len(token.lstrip(b"\n")) if token.startswith(b"\n") else np.inf
