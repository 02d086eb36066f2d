"""The input data of an exported benchmark, and the checksum of what its kernel does to them.

`export/common/benchmark.c` does the same in C, so both keep to what a few lines of C can do.

Devices round floats differently, so the checksum is a number that is compared within a tolerance.
It adds up the change of each element on a logarithmic scale, each with a random sign. Errors of a
relative size e in n elements then move it by about e times the root of n, wherever they are.
"""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from progsmith.contracts.launch import Argument, Bytes, Launch

_MOST_DRAWN, _MOST_PERMUTED, _PRIME = 16, 1 << 31, 2_654_435_761
_SCALE, _MOST, _NAN = 1024, 100, 101
_ITEMS_PER_OUTLIER, _DEVIATIONS, _MOST_ERROR = 32, 4, 0.05

Payload = Mapping[int, Bytes]
"""The data of arguments, by their indices."""


class Checksum(NamedTuple):
    value: float
    changed: int
    """The numbers that the kernel changed."""
    sensitivity: float
    """The standard deviation of the value, when the last bits of the input's floats change."""

    def slack(self, tolerance: float) -> float:
        """Allow for this error everywhere, a few outliers, and what rounding was seen to do.

        The last has a limit, beyond which the check could not fail.
        """
        root = math.sqrt(self.changed)
        rounding = min(_DEVIATIONS * self.sensitivity, _MOST_ERROR * root)
        return tolerance * (root + self.changed / _ITEMS_PER_OUTLIER) + rounding


def host_data(launch: Launch, index: int) -> Bytes:
    argument = launch.arguments[index]
    data = np.zeros(argument.bytes, np.uint8)
    for field, numbers in enumerate(argument.numbers_in(data)):
        places = np.arange(numbers.size, dtype=np.uint64).reshape(numbers.shape)
        with np.errstate(over="ignore"):
            numbers[:] = _drawn(argument, numbers.dtype.kind, _key(launch, index, field), places)
    return data


def perturbed(launch: Launch, payload: Payload) -> dict[int, Bytes]:
    """Change the last two bits of each float in the buffers, as a built-in's error might."""
    copies = {index: data.copy() for index, data in payload.items()}
    for index, data in copies.items():
        argument = launch.arguments[index]
        for numbers in argument.numbers_in(data) if argument.kind != "value" else ():
            if numbers.dtype.kind == "f":
                bits = numbers.view(f"u{numbers.itemsize}")
                bits ^= np.random.default_rng(index).integers(4, size=bits.shape, dtype=bits.dtype)
    return copies


def checksum_of(launch: Launch, before: Payload, after: Payload, again: Payload) -> Checksum:
    """`after` has the arguments that may be written, and `again` has them for perturbed input."""
    total, changed, squares = 0.0, 0, 0.0
    for index in after:
        fields = (launch.arguments[index].numbers_in(p[index]) for p in (before, after, again))
        for field, views in enumerate(zip(*fields, strict=True)):
            places = np.flatnonzero(views[0] != views[1])
            old, new, other = (_measure(view.ravel()[places]) for view in views)
            weights = _fraction(_mixed(~_key(launch, index, field) + places.astype(np.uint64)))
            weights = np.where(weights < 0.5, weights - 1.25, weights + 0.25)
            total += float((weights * (new - old)).sum())
            changed, squares = changed + len(places), squares + float(((new - other) ** 2).sum())
    return Checksum(total, changed, math.sqrt(squares))


def _drawn(argument: Argument, kind: str, key: NDArray[Any], places: NDArray[Any]) -> NDArray[Any]:
    if kind == "f":
        least, most = argument.floats
        return least + (most - least) * _fraction(_mixed(key + places))
    low, high = (0, 1) if kind == "b" else argument.integers
    width = np.uint64(min(high - low + 1, 2**64 - 1))
    if _MOST_DRAWN < width <= _MOST_PERMUTED:  # These may be indices, which should not collide.
        drawn = places % width * np.uint64(_PRIME) + _mixed(key + places // width) % width
    else:
        drawn = _mixed(key + places)
    return (drawn % width).astype(np.int64) + low


def _measure(numbers: NDArray[Any]) -> NDArray[Any]:
    """Integers must be exact, so they count by a hash."""
    if numbers.dtype.kind != "f":
        return _fraction(_mixed(numbers.view(f"u{numbers.itemsize}").astype(np.uint64)))
    with np.errstate(all="ignore"):
        scaled = np.arcsinh(numbers.astype(np.float64) * _SCALE)
    return np.nan_to_num(scaled.clip(-_MOST, _MOST), nan=_NAN)


def _key(launch: Launch, index: int, field: int) -> NDArray[Any]:
    seed = _mixed(np.array([launch.seed % 2**64], np.uint64))
    return _mixed(seed + np.uint64(index << 32 | field))


def _mixed(numbers: NDArray[Any]) -> NDArray[Any]:
    """The output function of SplitMix64 (Steele et al., 2014)."""
    bits = (numbers + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
        bits = (bits ^ bits >> np.uint64(shift)) * np.uint64(factor)
    return bits


def _fraction(bits: NDArray[Any]) -> NDArray[Any]:
    return (bits >> np.uint64(11)) / 2.0**53
