"""The guide for typed tokens."""

import numpy as np

from progsmith.config import SamplingSettings
from progsmith.languages.guide import Inputs, Slots, Streams, Tokens, Weights
from progsmith.languages.scopes import ROW_LENGTH
from progsmith.languages.typed.codec import Codec
from progsmith.languages.typed.guidance import weighing
from progsmith.languages.typed.guidance.goals import Goals
from progsmith.languages.typed.parser import reading
from progsmith.native import dtype_of, table


class TypedGuide:
    """Holds a parser state for each slot."""

    def __init__(
        self, codec: Codec, slots: int, settings: SamplingSettings, prompt_tokens: int = 0
    ) -> None:
        self._codec, self._states = codec, codec.new_states(slots)
        sizes = settings.min_tokens, settings.max_tokens
        goals = Goals(*sizes, settings.require_store, prompt_tokens, settings.proves)
        self._goals = table(Goals, [goals] if settings.guidance == "full" else [])

    def push(self, slots: Slots, tokens: Tokens, with_scopes: bool = False) -> Inputs:
        codec, steps = self._codec, reading.steps_for(tokens)
        tables = (codec.words, codec.signatures, codec.token_ids)
        rows = np.zeros((len(tokens) * with_scopes, ROW_LENGTH), np.int64)
        reading.follow(self._states, slots, steps, *tables, rows)
        return rows if with_scopes else steps["input"]

    def weigh(self, slots: Slots, weights: Weights) -> None:
        self._judge(False, slots, weights, np.zeros(0, np.uint64))

    def draw(self, slots: Slots, weights: Weights, streams: Streams) -> Tokens:
        return self._judge(True, slots, weights, streams)

    def _judge(self, draws: bool, slots: Slots, weights: Weights, streams: Streams) -> Tokens:
        codec, chosen = self._codec, np.empty(len(slots), np.int32)
        batch = (slots, weights, streams, chosen, self._states)
        scratch = np.zeros(1, dtype_of(weighing.Scratch))
        weighing.judge(draws, *batch, scratch, codec.words, codec.signatures, self._goals)
        return chosen
