"""From logits to tokens: temperature, top-k, top-p, and the guide if there is one."""

import numpy as np

from progsmith.config import SamplingSettings
from progsmith.languages.guide import Guide, Slots, Streams, Tokens, Weights, pick, uniform
from progsmith.native import entry_point
from progsmith.tokens.vocabulary import PAD, START

_FLOOR = -60.0  # keeps every token possible, for when the masks leave only unlikely ones


def draw(
    logits: Weights, slots: Slots, streams: Streams, guide: Guide | None, settings: SamplingSettings
) -> Tokens:
    """A token for each slot, or STUCK. The logits are overwritten."""
    weights = to_weights(logits, settings.temperature)
    truncates = settings.top_k > 0 or settings.top_p < 1
    if guide and not truncates:
        return guide.draw(slots, weights, streams)
    weights[:, [PAD, START]] = 0
    if guide:
        guide.weigh(slots, weights)
    if truncates:
        truncate(weights, settings.top_k, settings.top_p)
    return draw_plainly(slots, weights, streams)


def to_weights(logits: Weights, temperature: float) -> Weights:
    logits -= logits.max(axis=1, keepdims=True)
    logits *= np.float32(1 / temperature)
    return np.exp(np.maximum(logits, _FLOOR, out=logits), out=logits)


def truncate(weights: Weights, top_k: int, top_p: float) -> None:
    """Keep each row's `top_k` heaviest, and of those the fewest that make up `top_p`."""
    ranked = np.sort(weights, axis=1)[:, ::-1][:, : top_k or None]
    totals = ranked.cumsum(axis=1, dtype=np.float64)
    last = (totals < top_p * totals[:, -1:]).sum(axis=1, keepdims=True)
    weights[weights < np.take_along_axis(ranked, last, axis=1)] = 0


@entry_point
def draw_plainly(slots: Slots, weights: Weights, streams: Streams) -> Tokens:
    tokens = np.empty(len(slots), np.int32)
    for row in range(len(slots)):
        tokens[row] = pick(weights[row], uniform(streams, slots[row]))
    return tokens
