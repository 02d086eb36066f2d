"""Defines when two sets of grams (hashed n-grams) are near copies.

They are near when their Jaccard similarity is at least 0.8, or when they share 90% of the smaller
set and half of the larger. Either way they share half of the larger set and 8/9 of the smaller,
which is what lets a search look at the rarest grams only. An empty set is near to nothing.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from progsmith.native import helper

Grams = NDArray[np.uint64]
Array = NDArray[Any]


def as_grams(grams: Grams) -> Grams:
    """Copy grams into the one form that the compiled code takes."""
    copy = np.array(grams, np.uint64)
    if copy.ndim != 1 or (copy[1:] <= copy[:-1]).any():
        raise ValueError("grams must be sorted and distinct")
    return copy


@helper
def overlap_needed(size: int, other_size: int) -> int:
    """Return the fewest shared grams that make sets of these sizes near."""
    small, large = min(size, other_size), max(size, other_size)
    by_similarity = (4 * (small + large) + 8) // 9
    by_containment = max((9 * small + 9) // 10, (large + 1) // 2)
    return min(by_similarity, by_containment)


@helper
def are_near(first: Array, second: Array) -> bool:
    """Merge two sorted, non-empty sets, and give up once either has too many grams of its own."""
    needed = overlap_needed(len(first), len(second))
    i = j = shared = 0
    while shared < needed and min(len(first) - i, len(second) - j) >= needed - shared:
        left, right = first[i], second[j]
        shared += left == right
        i += left <= right
        j += right <= left
    return shared >= needed
