"""The CPU decoder's linear layers, in 16-bit integers, which multiply twice as fast as floats.

Each row of inputs or of weights is scaled to one length. So every element fits in 16 bits, and by
the Cauchy-Schwarz inequality every sum fits in 32. A result is right to about four digits.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from progsmith.models.decoding.decoder import Floats, round_up
from progsmith.models.decoding.tiles import INTEGER_LANES, multiply
from progsmith.native import helper

Integers = NDArray[np.int16]

_LENGTH, _TINY = np.float32(32_000), np.float32(1e-30)


class Quantised(NamedTuple):
    """Stands for each row's integers times its scale. Weights are laid out as panels of tiles."""

    integers: Integers
    scales: Floats


@np.errstate(invalid="ignore")  # A weight that is not finite shows in its scale.
def quantise_weights(layers: Sequence[Floats]) -> Quantised:
    """Stack weights [outputs, inputs] as [layer, panel, inputs / 2, INTEGER_LANES x 2]."""
    outputs, inputs = layers[0].shape
    weights = np.pad(layers, ((0, 0), (0, round_up(outputs, INTEGER_LANES) - outputs), (0, 0)))
    scales = np.sqrt(np.square(weights).sum(axis=2) + _TINY) / _LENGTH
    integers = np.rint(weights / scales[..., None]).astype(np.int16)
    pairs = integers.reshape(len(layers), -1, INTEGER_LANES, inputs // 2, 2).swapaxes(2, 3)
    return Quantised(pairs.reshape(*pairs.shape[:3], -1), scales)


@helper
def apply(
    weights: Quantised, layer: int, inputs: Floats, rows: int, room: Quantised, out: Floats
) -> None:
    """Apply one layer to the first rows. `room` is for their integers."""
    for row in range(rows):
        room.scales[row] = _quantise(inputs[row], room.integers[row])
    multiply(room.integers, rows, weights.integers[layer], out)
    scales = weights.scales[layer]
    for row in range(rows):
        own, scale = out[row], room.scales[row]
        for column in range(len(scales)):
            own[column] *= scale * scales[column]


@helper
def _quantise(x: Floats, out: Integers) -> np.float32:
    squares = _TINY
    for index in range(len(x)):
        squares += x[index] * x[index]
    factor = _LENGTH / np.sqrt(squares)
    for index in range(len(x)):
        out[index] = np.int32(np.rint(x[index] * factor))
    return np.float32(1) / factor
