"""From logits to tokens: temperature, top-k, top-p, and the guide if there is one."""

import math
from functools import partial

import numpy as np

from progsmith.config import SamplingSettings
from progsmith.languages.guide import Guide, Slots, Streams, Tokens, Weights, draw_plainly
from progsmith.native import entry_point
from progsmith.tokens.vocabulary import PAD, START

_FLOOR = np.float32(-60)  # keeps every token possible, for when the masks leave only unlikely ones
_SQUARINGS = 8
_SERIES = tuple(np.float32(1 / math.factorial(power)) for power in range(6, -1, -1))


def draw(
    logits: Weights, slots: Slots, streams: Streams, guide: Guide | None, settings: SamplingSettings
) -> Tokens:
    """Give a token for each slot, or STUCK. The logits are overwritten."""
    weights = to_weights(logits, settings.temperature)
    weights[:, [PAD, START]] = 0
    truncates = settings.top_k > 0 or settings.top_p < 1
    if guide and not truncates:
        return guide.draw(slots, weights, streams)
    if guide:
        guide.weigh(slots, weights)
    if truncates:
        truncate(weights, settings.top_k, settings.top_p)
    return draw_plainly(slots, weights, streams)


@partial(entry_point, fastmath=True)
def to_weights(logits: Weights, temperature: float) -> Weights:
    """Compute `exp((logit - the row's greatest) / temperature)` in place, to about 1e-4."""
    scale = np.float32(1 / temperature)
    for row in range(len(logits)):
        own, greatest = logits[row], logits[row, 0]
        for token in range(len(own)):
            greatest = own[token] if own[token] > greatest else greatest
        for token in range(len(own)):
            exponent = (own[token] - greatest) * scale
            # A short series for a small power, squared up, vectorises where `exp` does not.
            small = (exponent if exponent > _FLOOR else _FLOOR) * np.float32(0.5**_SQUARINGS)
            power = np.float32(0)
            for term in _SERIES:
                power = power * small + term
            for _ in range(_SQUARINGS):
                power *= power
            own[token] = power
    return logits


def truncate(weights: Weights, top_k: int, top_p: float) -> None:
    """Keep each row's `top_k` heaviest, and of those the fewest that make up `top_p`."""
    ranked = np.sort(weights, axis=1)[:, ::-1][:, : top_k or None]
    totals = ranked.cumsum(axis=1, dtype=np.float64)
    last = (totals < top_p * totals[:, -1:]).sum(axis=1, keepdims=True)
    weights[weights < np.take_along_axis(ranked, last, axis=1)] = 0
