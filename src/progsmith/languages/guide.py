"""What the sampler needs from a guide, and the random draws that both of them make."""

from functools import partial
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from progsmith.native import entry_point, helper

Slots = NDArray[np.int32]
Tokens = NDArray[np.int32]
Inputs = NDArray[np.int64]  # tokens with their cues
Weights = NDArray[np.float32]
Streams = NDArray[np.uint64]

STUCK = -1
"""Drawn in place of a token when none has any weight."""


class Guide(Protocol):
    """Follows a batch of unfinished programs, each in a slot, and judges their next tokens."""

    def push(self, slots: Slots, tokens: Tokens, with_scopes: bool = False) -> Inputs:
        """Append tokens to slots, in order. A START token empties its slot first.

        Only a guide for typed tokens can give rows of `languages.scopes`.
        """

    def weigh(self, slots: Slots, weights: Weights) -> None:
        """Change each slot's row of token weights in place. A token that is refused gets 0."""

    def draw(self, slots: Slots, weights: Weights, streams: Streams) -> Tokens:
        """Draw from each row as if it had been weighed, judging only the tokens that come up."""


@helper
def uniform(streams: Streams, slot: int) -> float:
    """Give the next number in [0, 1) of a slot's own stream (SplitMix64)."""
    streams[slot] += np.uint64(0x9E3779B97F4A7C15)
    bits = streams[slot]
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return float((bits ^ (bits >> np.uint64(31))) >> np.uint64(11)) / 2.0**53


@partial(helper, fastmath=True)
def total_of(weights: Weights) -> float:
    """Sum in double precision, so that the order of the sum has no practical effect on a draw."""
    total = 0.0
    for token in range(len(weights)):
        total += weights[token]
    return total


@helper
def pick(weights: Weights, share: float) -> int:
    """Give the token at this share of the way through the total weight, or STUCK."""
    left, chosen = share * total_of(weights), STUCK
    for token in range(len(weights)):
        if weights[token] > 0:
            left, chosen = left - weights[token], token
            if left < 0:
                break
    return chosen


@entry_point
def draw_plainly(slots: Slots, weights: Weights, streams: Streams) -> Tokens:
    tokens = np.empty(len(slots), np.int32)
    for row in range(len(slots)):
        tokens[row] = pick(weights[row], uniform(streams, slots[row]))
    return tokens
