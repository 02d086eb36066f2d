"""One decoding step of the transformer for a few rows, compiled as a single call.

Each row reads only its own length of the cache, and its result does not depend on the other rows.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from progsmith.languages.cues import CUE_BITS, CUE_VALUES, TOKEN_BITS, TOKEN_MASK
from progsmith.models.decoding.decoder import Floats, Indices, Inputs
from progsmith.models.decoding.tiles import LANES, ROWS, multiply, multiply_tile
from progsmith.native import entry_point, helper

ZERO, ONE = np.float32(0), np.float32(1)
EXP_SQUARINGS = 5
# Taylor coefficients of exp(x / 32), highest power first.
EXP_TERMS = tuple(np.float32(term) for term in np.cumprod([1, *2**-5 / np.arange(1, 7)])[::-1])


class PackedWeights(NamedTuple):
    """Linear layers are panels (see `tiles`), stacked over the layers."""

    embedding: Floats
    cues: Floats
    query_key_value: Floats
    attention_out: Floats
    mlp_in: Floats
    mlp_out: Floats
    head: Floats
    turns: Floats  # [position, head size]: cosines and sines in turn
    context: int
    score_scale: np.float32
    epsilon: np.float32


class KeyValueCache(NamedTuple):
    """Both halves are laid out as panels, so that attention is two products of tiles."""

    keys: Floats  # [layer, slot, position / 16, head size, 16]
    values: Floats  # [layer, slot, head size / 16, position, 16]


class Workspace(NamedTuple):
    """One thread's working arrays, with rows and columns rounded up to whole tiles."""

    stream: Floats  # [row, width]
    inputs: Floats  # [row, width]
    outputs: Floats  # [row, the widest layer's outputs]
    hidden: Floats  # [row, MLP width]
    queries: Floats  # [head, head size]
    scores: Floats  # [head, position]
    mixed: Floats  # [head, head size]


@partial(entry_point, fastmath=True)
def decode(
    weights: PackedWeights,
    cache: KeyValueCache,
    space: Workspace,
    slots: Indices,
    tokens: Inputs,
    positions: Indices,
    logits: Floats,
) -> None:
    rows = len(slots)
    stream, inputs, outputs, hidden = space[:4]
    for row in range(rows):
        _embed(weights, tokens[row], stream[row])
        _normalise(stream[row], weights.epsilon, inputs[row])
    for layer in range(len(cache.keys)):
        multiply(inputs, rows, weights.query_key_value[layer], outputs)
        for row in range(rows):
            keys, values = cache.keys[layer, slots[row]], cache.values[layer, slots[row]]
            _split_heads(weights, space, outputs[row], positions[row], keys, values)
            _attend(weights.context, space, positions[row], keys, values, inputs[row])
        multiply(inputs, rows, weights.attention_out[layer], outputs)
        _add_and_normalise(space, rows, weights.epsilon)
        multiply(inputs, rows, weights.mlp_in[layer], hidden)
        for row in range(rows):
            _square_positives(hidden[row])
        multiply(hidden, rows, weights.mlp_out[layer], outputs)
        _add_and_normalise(space, rows, weights.epsilon)
    multiply(inputs, rows, weights.head, outputs)
    for row in range(rows):
        _scale(outputs[row], ONE, logits[row])


@helper
def _embed(weights: PackedWeights, token: int, out: Floats) -> None:
    _scale(weights.embedding[token & TOKEN_MASK], ONE, out)
    for number in range(len(weights.cues) // CUE_VALUES):
        value = (token >> (TOKEN_BITS + CUE_BITS * number)) % CUE_VALUES
        cue = weights.cues[value + CUE_VALUES * number]
        for index in range(len(out)):
            out[index] += cue[index]


@helper
def _split_heads(
    weights: PackedWeights,
    space: Workspace,
    heads: Floats,
    position: int,
    keys: Floats,
    values: Floats,
) -> None:
    """Put one row's queries in the workspace, and its key and value in the cache."""
    size, width = space.queries.shape[1], space.stream.shape[1]
    for start in range(0, width + size, size):
        head = heads[start : start + size]
        _normalise(head, weights.epsilon, head)
        _rotate(head, weights.turns[position])
        if start < width:
            _scale(head, weights.score_scale, space.queries[start // size])
    for channel in range(size):
        keys[position // LANES, channel, position % LANES] = heads[width + channel]
        values[channel // LANES, position, channel % LANES] = heads[width + size + channel]


@helper
def _attend(
    context: int, space: Workspace, position: int, keys: Floats, values: Floats, out: Floats
) -> None:
    queries, scores, mixed = space[4:]
    size = queries.shape[1]
    heads = len(out) // size
    oldest = max(0, position + 1 - context)
    first_panel, end_panel = oldest // LANES, position // LANES + 1
    start = first_panel * LANES
    multiply(queries, heads, keys[first_panel:end_panel], scores)
    for head in range(heads):
        _exponentiate(scores[head, : (end_panel - first_panel) * LANES])
        scores[head, : oldest - start] = ZERO
    for part in range(len(values)):
        for head in range(0, heads, ROWS):
            multiply_tile(scores, head, values[part, start : position + 1], mixed, part * LANES)
    for head in range(heads):
        total = _sum(scores[head, : position + 1 - start])
        _scale(mixed[head], ONE / total, out[head * size : (head + 1) * size])


@helper
def _exponentiate(scores: Floats) -> None:
    """Take `exp` in place, to about 1e-5. Scores are within 16, so no maximum is subtracted."""
    for index in range(len(scores)):
        power = ZERO
        for term in EXP_TERMS:
            power = power * scores[index] + term
        for _ in range(EXP_SQUARINGS):
            power *= power
        scores[index] = power


@helper
def _add_and_normalise(space: Workspace, rows: int, epsilon: np.float32) -> None:
    for row in range(rows):
        stream, change = space.stream[row], space.outputs[row]
        for index in range(len(stream)):
            stream[index] += change[index]
        _normalise(stream, epsilon, space.inputs[row])


@helper
def _normalise(x: Floats, epsilon: np.float32, out: Floats) -> None:
    squares = ZERO
    for index in range(len(x)):
        squares += x[index] * x[index]
    _scale(x, ONE / np.sqrt(squares / np.float32(len(x)) + epsilon), out)


@helper
def _rotate(head: Floats, turns: Floats) -> None:
    for pair in range(len(head) // 2):
        real, imaginary = head[2 * pair], head[2 * pair + 1]
        cosine, sine = turns[2 * pair], turns[2 * pair + 1]
        head[2 * pair] = real * cosine - imaginary * sine
        head[2 * pair + 1] = real * sine + imaginary * cosine


@helper
def _square_positives(x: Floats) -> None:
    for index in range(len(x)):
        x[index] *= x[index] if x[index] > ZERO else ZERO


@helper
def _scale(x: Floats, factor: np.float32, out: Floats) -> None:
    for index in range(len(out)):
        out[index] = x[index] * factor


@helper
def _sum(x: Floats) -> np.float32:
    total = ZERO
    for index in range(len(x)):
        total += x[index]
    return total
