"""One decoding step of the transformer for a few rows, compiled as a single call.

Each row reads only its own length of the cache, and its result does not depend on the other rows.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from progsmith.languages.cues import CUE_BITS, CUE_VALUES, TOKEN_BITS, TOKEN_MASK
from progsmith.languages.scopes import (
    FACT_BITS,
    FACT_VALUES,
    FACTS,
    FARTHEST,
    FIRST_FACT_BIT,
    FIRST_NAME,
    LINK_BITS,
    LINKS,
    MARKS,
    NAME_BITS,
    NAME_MASK,
    OWN_ENTRY,
    TOKEN,
)
from progsmith.models.decoding.decoder import Floats, Indices, Inputs
from progsmith.models.decoding.linear import Quantised, apply
from progsmith.models.decoding.tiles import LANES, ROWS, multiply, multiply_tile
from progsmith.models.pointer import EMPTY_SCORE, KEY_SIZE, KINDS_OF_NAME, NAME_BIAS
from progsmith.native import entry_point, helper

ZERO, ONE = np.float32(0), np.float32(1)
KEY_SCALE = np.float32(KEY_SIZE**-0.5)
EXP_SQUARINGS = 5
# Taylor coefficients of exp(x / 32), highest power first.
EXP_TERMS = tuple(np.float32(term) for term in np.cumprod([1, *2**-5 / np.arange(1, 7)])[::-1])


class PackedWeights(NamedTuple):
    """Linear layers are stacked over the blocks."""

    embedding: Floats
    cues: Floats
    facts: Floats  # Without a pointer head, this and the next two are empty.
    counts: Floats
    marks: Floats
    query_key_value: Quantised
    attention_out: Quantised
    mlp_in: Quantised
    mlp_out: Quantised
    head: Quantised  # A pointer head adds its facts, queries and keys after the vocabulary.
    turns: Floats  # [position, head size]: cosines and sines in turn
    context: int
    score_scale: np.float32
    epsilon: np.float32


class KeyValueCache(NamedTuple):
    """Keys and values are laid out as panels, so that attention is two products of tiles."""

    keys: Floats  # [layer, slot, position / 16, head size, 16]
    values: Floats  # [layer, slot, head size / 16, position, 16]
    pointer_keys: Floats  # [slot, position, link x key size]


class Workspace(NamedTuple):
    """One thread's working arrays, with rows and columns rounded up to whole tiles."""

    stream: Floats  # [row, width]
    inputs: Floats  # [row, width]
    outputs: Floats  # [row, the widest layer's outputs]
    hidden: Floats  # [row, MLP width]
    attended: Floats  # [row, the width of all heads, with those that follow links]
    queries: Floats  # [head, head size]
    scores: Floats  # [head, position]
    mixed: Floats  # [head, head size]
    counts: Floats  # [kind of name]
    quantised: Quantised  # [row, the widest layer's inputs]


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
    rows, points = len(slots), len(weights.facts) > 0
    stream, inputs, outputs, hidden, attended = space[:5]
    width, room = stream.shape[1], space.quantised
    for row in range(rows):
        _embed(weights, tokens[row], space.counts, stream[row])
        _normalise(stream[row], weights.epsilon, inputs[row])
    for layer in range(len(cache.keys)):
        apply(weights.query_key_value, layer, inputs, rows, room, outputs)
        for row in range(rows):
            keys, values = cache.keys[layer, slots[row]], cache.values[layer, slots[row]]
            _split_heads(weights, space, outputs[row], positions[row], keys, values)
            _attend(weights.context, space, positions[row], keys, values, attended[row, :width])
            if points:
                _follow(tokens[row, OWN_ENTRY], positions[row], values, attended[row, width:])
        apply(weights.attention_out, layer, attended, rows, room, outputs)
        _add_and_normalise(space, rows, weights.epsilon)
        apply(weights.mlp_in, layer, inputs, rows, room, hidden)
        for row in range(rows):
            _square_positives(hidden[row])
        apply(weights.mlp_out, layer, hidden, rows, room, outputs)
        _add_and_normalise(space, rows, weights.epsilon)
    apply(weights.head, 0, inputs, rows, room, outputs)
    for row in range(rows):
        _scale(outputs[row], ONE, logits[row])
        if points:
            extra, pointer_keys = outputs[row, logits.shape[1] :], cache.pointer_keys[slots[row]]
            _point(tokens[row], positions[row], extra, pointer_keys, logits[row])


@helper
def _embed(weights: PackedWeights, row: Inputs, counts: Floats, out: Floats) -> None:
    token = row[TOKEN]
    is_name = len(row) > OWN_ENTRY and row[OWN_ENTRY] & NAME_MASK != 0
    _scale(weights.embedding[token & TOKEN_MASK], ZERO if is_name else ONE, out)
    for number in range(FACTS * is_name):
        _add(weights.facts[_fact(row[OWN_ENTRY], number)], ONE, out)
    for number in range(len(weights.cues) // CUE_VALUES):
        value = (token >> (TOKEN_BITS + CUE_BITS * number)) % CUE_VALUES
        _add(weights.cues[value + CUE_VALUES * number], ONE, out)
    for number in range(len(weights.marks)):
        if row[MARKS] >> number & 1:
            _add(weights.marks[number], ONE, out)
    for at in range(FIRST_NAME, len(row)):
        counts[row[at] >> FIRST_FACT_BIT & KINDS_OF_NAME - 1] += row[at] != 0
    for kind in range(len(weights.counts)):
        if counts[kind]:
            _add(weights.counts[kind], np.log1p(counts[kind]), out)
            counts[kind] = ZERO


@helper
def _fact(entry: int, number: int) -> int:
    return (entry >> (FIRST_FACT_BIT + FACT_BITS * number)) % FACT_VALUES + FACT_VALUES * number


@helper
def _link(entry: int, number: int, position: int) -> int:
    return max(position - (entry >> (NAME_BITS + LINK_BITS * number) & FARTHEST), 0)


@helper
def _follow(entry: int, position: int, values: Floats, out: Floats) -> None:
    size = len(values) * LANES
    for number in range(LINKS):
        linked = _link(entry, number, position)
        for channel in range(size):
            out[number * size + channel] = values[channel // LANES, linked, channel % LANES]


@helper
def _point(row: Inputs, position: int, outputs: Floats, keys: Floats, logits: Floats) -> None:
    """`outputs` are the head's for each fact, then its queries, then its keys."""
    queries = outputs[FACTS * FACT_VALUES :]
    _scale(queries[LINKS * KEY_SIZE :], ONE, keys[position])
    for at in range(FIRST_NAME, len(row)):
        entry, score = row[at], ZERO
        for number in range(LINKS * (entry != 0)):
            key = keys[_link(entry, number, position)]
            for channel in range(number * KEY_SIZE, (number + 1) * KEY_SIZE):
                score += queries[channel] * key[channel]
        score *= KEY_SCALE
        for number in range(FACTS * (entry != 0)):
            score += outputs[_fact(entry, number)]
        logits[entry & NAME_MASK] = score + NAME_BIAS if entry else EMPTY_SCORE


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
    queries, scores, mixed = space[5:8]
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
        _add(space.outputs[row], ONE, space.stream[row])
        _normalise(space.stream[row], epsilon, space.inputs[row])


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
def _add(x: Floats, factor: np.float32, out: Floats) -> None:
    for index in range(len(out)):
        out[index] += x[index] * factor


@helper
def _sum(x: Floats) -> np.float32:
    total = ZERO
    for index in range(len(x)):
        total += x[index]
    return total
