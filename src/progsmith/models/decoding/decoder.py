"""The interface between a network and the sampler."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from progsmith.errors import SettingsError
from progsmith.languages.cues import TOKEN_MASK
from progsmith.languages.scopes import FIRST_NAME, NAME_MASK, ROW_LENGTH, TOKEN
from progsmith.models.spec import ModelSpec

MAX_SLOTS = 65_535  # the most rows that CUDA's attention kernels take
MAX_LENGTH = 8192
STEPS_UNDER_WAY = 2  # at most, in a decoder that overlaps

Indices = NDArray[np.int32]
Inputs = NDArray[np.integer[Any]]  # token ids with any cues, or for a pointer head rows of scopes
Floats = NDArray[np.float32]


class Decoder(ABC):
    """Holds the state of one sample in each slot. Feeding position 0 starts a fresh sample."""

    longest: ClassVar[int] = MAX_LENGTH
    overlaps = False
    """Whether a step for other slots may begin before the last one's logits are used."""

    def __init__(self, spec: ModelSpec, slots: int, max_length: int) -> None:
        if not 1 <= slots <= MAX_SLOTS:
            raise SettingsError(f"can decode 1 to {MAX_SLOTS:,} samples at once, not {slots:,}")
        if not 1 <= max_length <= self.longest:
            raise SettingsError(
                f"a sample may have 1 to {self.longest:,} tokens, not {max_length:,}"
            )
        self.spec = spec
        self.slots = slots
        self.max_length = max_length

    def step(self, slots: Indices, tokens: Inputs, positions: Indices) -> Floats:
        """Give the logits [n, vocabulary] after feeding each listed slot its token at its position.

        A slot is listed at most once, at its next position or at one from `resume_position`.
        Other slots keep their state. The caller may overwrite the result; so will the next step.
        """
        return self.begin(slots, tokens, positions)()

    def begin(self, slots: Indices, tokens: Inputs, positions: Indices) -> Callable[[], Floats]:
        """Start a `step`. The function that is returned waits for its logits."""
        if not len(slots) == len(tokens) == len(positions) <= self.slots:
            raise ValueError("a step takes one token and one position for each of its slots")
        if len(slots) == 0:
            return lambda: np.empty((0, self.spec.vocabulary_size), np.float32)
        tokens = np.ascontiguousarray(tokens, np.int64)
        if tokens.shape[1:] != (ROW_LENGTH,) * self.spec.pointer:
            raise ValueError("a network takes scopes if it has a pointer head, and otherwise none")
        tokens = tokens.reshape(len(slots), -1)
        _checked("token", tokens[:, TOKEN] & TOKEN_MASK, self.spec.vocabulary_size)
        if self.spec.pointer:
            _checked("name", tokens[:, FIRST_NAME:] & NAME_MASK, self.spec.vocabulary_size)
        return self._begin(
            _checked("slot", slots, self.slots),
            tokens,
            _checked("position", positions, self.max_length),
        )

    def resume_position(self, position: int) -> int:
        """Give the greatest position up to this one at which a rewound slot can be fed again."""
        return position

    def close(self) -> None:  # noqa: B027 (optional to override)
        """Stop any threads. May be called twice."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @abstractmethod
    def _begin(self, slots: Indices, tokens: Inputs, positions: Indices) -> Callable[[], Floats]:
        """`tokens` has a row for each slot, of one token or of a scope."""


def round_up(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple


def _checked(what: str, indices: Inputs, limit: int) -> Indices:
    # Neither compiled code nor a CUDA graph survives an index that is out of range.
    if indices.min() < 0 or indices.max() >= limit:
        raise ValueError(f"each {what} must be from 0 to {limit - 1}")
    return np.ascontiguousarray(indices, np.int32)
