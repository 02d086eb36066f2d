"""Ends samples at a closing token that leaves nothing open."""

import numpy as np
from numpy.typing import NDArray

from progsmith.config import SamplingSettings
from progsmith.errors import SamplingError
from progsmith.languages.guide import Slots
from progsmith.tokens.vocabulary import Ids, Vocabulary


class StopPairs:
    """Counts each of `sampling.stop_pairs` on its own, over whole tokens, the prompt's too."""

    def __init__(self, vocabulary: Vocabulary, settings: SamplingSettings, slots: int) -> None:
        self._steps = np.zeros((len(vocabulary), len(settings.stop_pairs)), np.int32)
        for column, pair in enumerate(settings.stop_pairs):
            for label, step in zip(pair, (1, -1), strict=True):
                if label not in vocabulary.ids:
                    raise SamplingError(f"the stop token {label!r} is not one token of the model")
                self._steps[vocabulary.ids[label], column] = step
        self._depths = np.zeros((slots, len(settings.stop_pairs)), np.int32)

    def reset(self, slot: int, ids: Ids) -> None:
        self._depths[slot] = self._steps[ids].sum(axis=0)

    def push(self, slots: Slots, tokens: Ids) -> NDArray[np.bool_]:
        """Say which of these tokens end their samples."""
        steps = self._steps[tokens]
        self._depths[slots] += steps
        return np.asarray(((steps < 0) & (self._depths[slots] <= 0)).any(axis=1))
