"""Keeps an inverted index: for each gram, the list of items that hold it.

An open-addressing table says where a list lies in one pool. Its block's size is a power of two,
and a list that outgrows its block moves to the end. Compiled code checks no bounds, so room is
reserved before each call.
"""

import numpy as np

from progsmith.analysis.nearness import Array, Grams
from progsmith.native import entry_point, helper

SLOT = np.dtype([("gram", np.uint64), ("start", np.uint32), ("length", np.uint32)])
"""A slot of length 0 is free."""
MAX_LOAD = 0.7
GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)


class Postings:
    def __init__(self) -> None:
        self._table = np.zeros(64, SLOT)
        self._distinct_grams = 0
        self._pool = np.zeros(0, np.uint32)
        self._pool_used = 0

    def lengths(self, grams: Grams) -> Array:
        """Return how many items each gram lists."""
        lengths = np.empty(len(grams), np.int64)
        _look_up(self._table, grams, lengths)
        return lengths

    def add(self, grams: Grams, item: int) -> Array:
        """List an item under distinct grams. Returns their lengths before."""
        lengths = self.lengths(grams)
        self._distinct_grams += len(grams) - int(np.count_nonzero(lengths))
        while self._distinct_grams > MAX_LOAD * len(self._table):
            larger = np.zeros(2 * len(self._table), SLOT)
            _rehash(self._table, larger)
            self._table = larger
        most = self._pool_used + 2 * int(lengths.sum()) + len(grams)
        self._pool = with_room(self._pool, most, self._pool_used)
        self._pool_used = _insert(self._table, self._pool, self._pool_used, grams, item)
        return lengths

    def count(self, grams: Grams, hits: Array, touched: Array, found: int) -> int:
        """Add to `hits` how many of the grams list each item.

        Items hit for the first time are appended to `touched[:found]`, which needs a place for
        every item and one more. Returns its new length.
        """
        return _count(self._table, self._pool, grams, hits, touched, found)


def with_room(array: Array, length: int, used: int) -> Array:
    """Return the array if it is this long, or else a longer one that starts with its used part."""
    if length <= len(array):
        return array
    larger = np.zeros(2 * length, array.dtype)  # Pages cost memory only once they are written.
    larger[:used] = array[:used]
    return larger


@helper
def _slot_of(table: Array, gram: np.uint64) -> np.int64:
    last = len(table) - 1
    slot = np.int64((gram * GOLDEN_RATIO) >> np.uint64(32)) & last
    while table[slot]["length"] and table[slot]["gram"] != gram:
        slot = (slot + 1) & last
    return slot


@entry_point
def _look_up(table: Array, grams: Grams, lengths: Array) -> None:
    for i in range(len(grams)):
        lengths[i] = table[_slot_of(table, grams[i])]["length"]


@entry_point
def _insert(table: Array, pool: Array, used: int, grams: Grams, item: int) -> int:
    for gram in grams:
        entry = table[_slot_of(table, gram)]
        start, length = np.int64(entry["start"]), np.int64(entry["length"])
        if length & (length - 1) == 0:
            for i in range(length):
                pool[used + i] = pool[start + i]
            start = np.int64(used)
            used += max(1, 2 * int(length))
        pool[start + length] = item
        entry["gram"], entry["start"], entry["length"] = gram, start, length + 1
    return used


@entry_point
def _rehash(old: Array, new: Array) -> None:
    for entry in old:
        if entry["length"]:
            new[_slot_of(new, entry["gram"])] = entry


@entry_point
def _count(table: Array, pool: Array, grams: Grams, hits: Array, touched: Array, found: int) -> int:
    for gram in grams:
        entry = table[_slot_of(table, gram)]
        for item in pool[entry["start"] : entry["start"] + entry["length"]]:
            # Written always and kept only if new: a branch here would be unpredictable.
            touched[found] = item
            found += hits[item] == 0
            hits[item] += 1
    return found
