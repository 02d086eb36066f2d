"""Keeps track of which pages of a key-value cache belong to which slot."""

import numpy as np

from progsmith.models.decoding.decoder import Indices

SPARE_PAGE = 0  # Rows that only pad a batch write here.


class PageTable:
    def __init__(self, slots: int, most_per_slot: int) -> None:
        self.pages = np.full((slots, most_per_slot), SPARE_PAGE, np.int32)
        self.size = 1
        """The most pages that have been in use at once. All page numbers are below it."""
        self._counts = np.zeros(slots, np.int32)
        self._free: list[int] = []

    def resize(self, slots: Indices, counts: Indices) -> None:
        """Let each slot keep its first pages, and have as many as its count."""
        changed = counts != self._counts[slots]
        for slot, count in zip(slots[changed].tolist(), counts[changed].tolist(), strict=True):
            pages, held = self.pages[slot], self._counts[slot]
            self._free += pages[count:held].tolist()
            pages[held:count] = [self._take() for _ in range(held, count)]
            self._counts[slot] = count

    def _take(self) -> int:
        if self._free:
            return self._free.pop()
        self.size += 1
        return self.size - 1
