"""Gives subword tokens their cues, and holds samples to the prompt in any tokens that spell it.

A prompt such as `def load_` ends inside what the model knows as one token. Cut there, it would
be a sequence that the model has never seen.
"""

from collections.abc import Sequence

import numpy as np

from progsmith.languages.guide import Inputs, Slots, Streams, Tokens, Weights, pick, uniform
from progsmith.native import entry_point
from progsmith.tokens.nesting import Nesting, advance
from progsmith.tokens.vocabulary import START


class SubwordGuide:
    def __init__(self, spellings: Sequence[bytes], prompt: bytes, slots: int) -> None:
        self._spellings, self._prompt = spellings, prompt
        self._nestings = [Nesting()] * slots
        self._written = np.zeros(slots, np.int64)  # bytes
        self._masks: dict[int, list[bool]] = {}

    def push(self, slots: Slots, tokens: Tokens) -> Inputs:
        inputs = []
        for slot, token in zip(slots.tolist(), tokens.tolist(), strict=True):
            if token == START:
                self._nestings[slot], self._written[slot] = Nesting(), 0
            self._nestings[slot], cues = advance(self._nestings[slot], self._spellings[token])
            self._written[slot] += len(self._spellings[token])
            inputs.append(token | cues)
        return np.array(inputs, np.int64)

    def weigh(self, slots: Slots, weights: Weights) -> None:
        for row in np.flatnonzero(self._written[slots] < len(self._prompt)):
            weights[row] *= self._mask(int(self._written[slots[row]]))

    def draw(self, slots: Slots, weights: Weights, streams: Streams) -> Tokens:
        self.weigh(slots, weights)
        tokens = [_draw(row, slot, streams) for row, slot in zip(weights, slots, strict=True)]
        return np.array(tokens, np.int32)

    def _mask(self, written: int) -> list[bool]:
        """The tokens that agree with the rest of the prompt, as far as both go."""
        if written not in self._masks:
            rest = self._prompt[written:]
            self._masks[written] = [
                bool(data) and (rest.startswith(data) or data.startswith(rest))
                for data in self._spellings
            ]
        return self._masks[written]


@entry_point
def _draw(weights: Weights, slot: int, streams: Streams) -> int:
    return pick(weights, uniform(streams, slot))
