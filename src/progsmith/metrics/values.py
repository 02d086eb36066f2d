"""Extracts plain numbers from what training reports: nested mappings, arrays and tensors."""

import dataclasses
from collections.abc import Iterator, Mapping
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from progsmith.formats.metrics import Histogram

BUCKETS = 30


def flatten(value: Any, tag: str = "") -> Iterator[tuple[str, float]]:
    """Yield each number in a nested structure, under its slash-separated path."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Real):
        yield tag or "loss", float(value)
        return
    for name, child in _children(value):
        yield from flatten(child, f"{tag}/{name}" if tag else str(name))


def _children(value: Any) -> list[tuple[Any, Any]]:
    if isinstance(value, Mapping):
        return list(value.items())
    if hasattr(value, "_asdict"):
        return list(value._asdict().items())
    if dataclasses.is_dataclass(value):
        return [(field.name, getattr(value, field.name)) for field in dataclasses.fields(value)]
    return list(enumerate(value)) if isinstance(value, list | tuple) else []


def as_array(values: Any) -> NDArray[np.float64]:
    """Convert an array, or a tensor of any layout and device, to double precision."""
    if hasattr(values, "detach"):
        values = values.detach().cpu().to_dense().double()  # NumPy has no bfloat16.
    return np.asarray(values, np.float64)


def histogram_of(values: Any) -> Histogram:
    """Summarise an array or tensor, whatever it holds."""
    array = as_array(values).ravel()
    finite = array[np.isfinite(array)]
    nans = int(np.count_nonzero(np.isnan(array)))
    edges, counts = _buckets(finite) if len(finite) else ([], [])
    return Histogram(edges, counts, nans, infinities=len(array) - len(finite) - nans)


def _buckets(finite: NDArray[np.float64]) -> tuple[list[float], list[int]]:
    low, high = float(finite.min()), float(finite.max())
    # np.histogram refuses a range that overflows, or that is too narrow to divide.
    half_range = high / 2 - low / 2
    if half_range <= BUCKETS * np.spacing(max(-low, high) / 2):
        return [low, high], [len(finite)]
    counts, edges = np.histogram(finite / 2, BUCKETS, (low / 2, high / 2))
    return (edges * 2).tolist(), counts.tolist()
