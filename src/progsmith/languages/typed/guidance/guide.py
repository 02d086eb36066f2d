"""The guide for typed tokens."""

import numpy as np

from progsmith.config import SamplingSettings
from progsmith.languages.guide import Inputs, Slots, Streams, Tokens, Weights
from progsmith.languages.scopes import ROW_LENGTH
from progsmith.languages.typed.codec import Codec
from progsmith.languages.typed.guidance import boosts, pressure, repetition, weighing
from progsmith.languages.typed.parser import reading
from progsmith.native import dtype_of, table


class TypedGuide:
    """Holds a parser state for each slot. `runs` are the training text's, or empty."""

    def __init__(
        self, codec: Codec, slots: int, settings: SamplingSettings, runs: repetition.Runs
    ) -> None:
        self._codec, self._runs, self._presses = codec, runs, settings.guidance == "full"
        self._states = codec.new_states(slots)
        self._history = np.zeros((slots, settings.max_tokens + 4), np.int32)
        self._classes = repetition.token_classes(codec.words)
        self._boosts, self._ids = boosts.static_boosts(codec.words), boosts.boosted_ids(codec)
        goals = pressure.Goals(settings.min_tokens, settings.max_tokens, settings.require_store)
        self._goals = table(pressure.Goals, [goals])

    def push(self, slots: Slots, tokens: Tokens, with_scopes: bool = False) -> Inputs:
        codec, steps = self._codec, reading.steps_for(tokens)
        tables = (codec.words, codec.signatures, codec.token_ids)
        rows = np.zeros((len(tokens) * with_scopes, ROW_LENGTH), np.int64)
        reading.follow(self._states, slots, steps, *tables, self._history, rows)
        return rows if with_scopes else steps["input"]

    def weigh(self, slots: Slots, weights: Weights) -> None:
        self._judge(False, slots, weights, np.zeros(0, np.uint64))

    def draw(self, slots: Slots, weights: Weights, streams: Streams) -> Tokens:
        return self._judge(True, slots, weights, streams)

    def _judge(self, draws: bool, slots: Slots, weights: Weights, streams: Streams) -> Tokens:
        codec, chosen = self._codec, np.empty(len(slots), np.int32)
        if self._presses:
            weights *= self._boosts
        batch = (slots, weights, streams, chosen, self._states, self._history)
        scratch = (np.zeros(1, dtype_of(weighing.Scratch)), np.full(len(codec.words), -1, np.int32))
        tables = (codec.words, codec.signatures, self._ids, self._goals, self._classes, self._runs)
        weighing.judge(draws, self._presses, *batch, *scratch, *tables)
        return chosen
