"""The error of this package, and the wording that its messages share."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any

from progsmith.errors import ProgsmithError

Span = tuple[int, int]
"""Rows from the first number up to, but not including, the second."""


class StreamError(ProgsmithError):
    """An HDF5 file cannot be read as asked, or a transform failed."""


def whole_number(name: str, value: Any, minimum: int) -> int:
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < minimum:
        raise StreamError(f"{name} must be a whole number of at least {minimum}, not {value!r}")
    return int(value)


def abridged(items: Sequence[str], limit: int = 8) -> str:
    more = f" and {len(items) - limit} more" if len(items) > limit else ""
    return ", ".join(items[:limit]) + more


def describe_rows(spans: Sequence[Span]) -> str:
    return "rows " + abridged([f"{start} to {stop - 1}" for start, stop in spans])
