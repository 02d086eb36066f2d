"""Finds names that are not in use."""

from collections.abc import Container
from itertools import chain, count


def unused_name(wish: str, taken: Container[str]) -> str:
    numbered = (f"{wish}_{number}" for number in count(2))
    return next(name for name in chain([wish], numbered) if name not in taken)
