"""Makes the data of arguments, and compares results. Data is a flat array of bytes."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from progsmith.contracts.launch import Argument, Bytes

_PERIOD = 65_537
_MOST_SHUFFLED = 1 << 24


def noise(size: int, *seed: int) -> Bytes:
    # Only the raw stream is promised to stay the same in every version of NumPy.
    return np.random.PCG64(seed).random_raw(-(-size // 8)).view(np.uint8)[:size]


def make_data(argument: Argument, *seed: int) -> Bytes:
    """Return random data for the argument's margin, followed by that for its elements."""
    data = np.zeros(argument.bytes + argument.margin * argument.stride, np.uint8)
    source = np.random.PCG64(seed)
    for numbers in argument.numbers_in(data):
        if numbers.dtype.kind == "f":
            low, high = argument.floats
            drawn = low + (high - low) * (source.random_raw(min(numbers.size, _PERIOD)) / 2.0**64)
        else:
            bounds = (0, 1) if numbers.dtype.kind == "b" else argument.integers
            drawn = _integers(source, numbers.size, *bounds)
        with np.errstate(over="ignore"):
            _tile(numbers, drawn.astype(numbers.dtype))
    return data


def _tile(numbers: NDArray[Any], pattern: NDArray[Any]) -> None:
    if not numbers.flags.c_contiguous:
        numbers[:] = np.resize(pattern, numbers.shape)
        return
    flat = numbers.reshape(-1)
    for start in range(0, flat.size, pattern.size):
        flat[start : start + pattern.size] = pattern[: flat.size - start]


def _integers(source: np.random.PCG64, count: int, low: int, high: int) -> NDArray[Any]:
    """Draw shuffles of the whole range, so that indices collide no more than they must."""
    width = high - low + 1
    if width > _MOST_SHUFFLED:
        drawn = source.random_raw(count) % np.uint64(min(width, 2**64 - 1))
        return drawn.astype(np.int64) + low
    shuffles = math.ceil(min(count, _PERIOD) / width)
    return source.random_raw((shuffles, width)).argsort(kind="stable").ravel() + low


def changed(before: NDArray[Any], after: NDArray[Any]) -> NDArray[np.bool_]:
    bits = f"u{before.itemsize}"
    return np.asarray(before.view(bits) != after.view(bits))


def differ(a: NDArray[Any], b: NDArray[Any], tolerance: float) -> NDArray[np.bool_]:
    """Tell which numbers differ by more than the relative tolerance. All NaNs are equal."""
    if a.dtype.kind != "f":
        return np.asarray(a != b)
    with np.errstate(all="ignore"):
        return ~np.isclose(a, b, rtol=tolerance, atol=0, equal_nan=True)
