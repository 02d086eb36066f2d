"""The guide for typed tokens."""

import numpy as np

from progsmith.config import SamplingSettings
from progsmith.languages.guide import Inputs, Slots, Streams, Tokens, Weights
from progsmith.languages.typed import echoes, favours, operands, pressure, reading, weighing
from progsmith.languages.typed import state as s
from progsmith.languages.typed.codec import Codec


class TypedGuide:
    """Holds a parser state for each slot. `runs` are the training text's, or empty."""

    def __init__(
        self, codec: Codec, slots: int, settings: SamplingSettings, runs: echoes.Runs
    ) -> None:
        self._codec, self._runs = codec, runs
        self._states = np.zeros(slots, s.STATE)
        self._cells = self._states.view(np.int64).reshape(slots, -1)
        self._history = np.zeros((slots, settings.max_tokens + 4), np.int32)
        self._shapes = echoes.shapes(codec.words)
        self._bonuses = favours.standing_bonuses(codec.words)
        goals = (settings.min_tokens, settings.max_tokens, settings.require_store)
        self._goals = np.array([goals], pressure.GOALS)

    def push(self, slots: Slots, tokens: Tokens) -> Inputs:
        codec, steps = self._codec, reading.steps_for(tokens)
        tables = (codec.words, codec.signatures, codec.landmarks)
        reading.follow(self._states, slots, steps, *tables, self._history)
        return steps["input"]

    def mask(self, slots: Slots, weights: Weights) -> None:
        """Zero the weights of the tokens that no valid program goes on with, and no others."""
        self._judge(weighing.MASKS, slots, weights, np.zeros(0, np.uint64))

    def weigh(self, slots: Slots, weights: Weights) -> None:
        self._judge(weighing.PRESSURE, slots, weights, np.zeros(0, np.uint64))

    def draw(self, slots: Slots, weights: Weights, streams: Streams) -> Tokens:
        return self._judge(weighing.DRAW, slots, weights, streams)

    def _judge(self, task: int, slots: Slots, weights: Weights, streams: Streams) -> Tokens:
        codec, chosen = self._codec, np.empty(len(slots), np.int32)
        if task != weighing.MASKS:
            weights *= self._bonuses
        scratch = (np.empty(1, s.STATE), np.empty(1, operands.SEARCH))
        batch = (self._states, self._cells, *scratch, self._history)
        tables = (codec.words, codec.signatures, codec.landmarks)
        aims = (self._goals, self._shapes, self._runs)
        weighing.judge(task, slots, weights, streams, chosen, *batch, *tables, *aims)
        return chosen
