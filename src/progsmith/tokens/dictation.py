"""A guide that holds samples to a prompt's text, in whichever tokens the model prefers.

A prompt such as `def load_` ends inside what the model knows as one token. Cut there, it would
be a sequence that the model has never seen.
"""

from collections.abc import Sequence

import numpy as np

from progsmith.languages.guide import Inputs, Slots, Streams, Tokens, Weights, pick, uniform
from progsmith.native import entry_point
from progsmith.tokens.vocabulary import START


class Dictation:
    def __init__(self, spellings: Sequence[bytes], text: bytes, slots: int) -> None:
        self._spellings, self._text = spellings, text
        self._written = np.zeros(slots, np.int64)  # bytes
        self._masks: dict[int, list[bool]] = {}

    def push(self, slots: Slots, tokens: Tokens) -> Inputs:
        for slot, token in zip(slots.tolist(), tokens.tolist(), strict=True):
            before = 0 if token == START else self._written[slot]
            self._written[slot] = before + len(self._spellings[token])
        return tokens.astype(np.int64)

    def weigh(self, slots: Slots, weights: Weights) -> None:
        for row in np.flatnonzero(self._written[slots] < len(self._text)):
            weights[row] *= self._mask(int(self._written[slots[row]]))

    def draw(self, slots: Slots, weights: Weights, streams: Streams) -> Tokens:
        self.weigh(slots, weights)
        return np.array(
            [_draw(*row, streams) for row in zip(weights, slots, strict=True)], np.int32
        )

    def _mask(self, written: int) -> list[bool]:
        """The tokens that agree with the rest of the text, as far as both go."""
        if written not in self._masks:
            rest = self._text[written:]
            self._masks[written] = [
                bool(data) and (rest.startswith(data) or data.startswith(rest))
                for data in self._spellings
            ]
        return self._masks[written]


@entry_point
def _draw(weights: Weights, slot: int, streams: Streams) -> int:
    return pick(weights, uniform(streams, slot))
