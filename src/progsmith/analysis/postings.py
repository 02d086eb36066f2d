"""The compiled loops of the index. They check no bounds: the caller reserves the room.

An open-addressing table maps each gram to the items that hold it. These lie side by side in a
pool, in a block whose size is a power of two; a list that outgrows its block moves to the end.
"""

import numpy as np

from progsmith.analysis.nearness import Array, Grams, are_near, overlap_needed
from progsmith.native import entry_point, helper

SLOT = np.dtype([("gram", np.uint64), ("start", np.uint32), ("length", np.uint32)])
"""A slot of length 0 is free."""
GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)


@helper
def _slot_of(table: Array, gram: np.uint64) -> int:
    last = len(table) - 1
    slot = np.int64((gram * GOLDEN_RATIO) >> np.uint64(32)) & last
    while table[slot]["length"] and table[slot]["gram"] != gram:
        slot = (slot + 1) & last
    return int(slot)


@entry_point
def look_up(table: Array, grams: Grams, starts: Array, lengths: Array) -> None:
    """Note where each gram's list lies in the pool."""
    for i in range(len(grams)):
        entry = table[_slot_of(table, grams[i])]
        starts[i], lengths[i] = entry["start"], entry["length"]


@entry_point
def insert(table: Array, pool: Array, used: int, grams: Grams, item: int) -> int:
    """Append an item to the list of each of its grams. Returns how much of the pool is used."""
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
def rehash(old: Array, new: Array) -> None:
    for entry in old:
        if entry["length"]:
            new[_slot_of(new, entry["gram"])] = entry


@entry_point
def count_hits(pool: Array, starts: Array, lengths: Array, hits: Array, touched: Array) -> int:
    """Count in `hits` how many of the lists hold each item, and list those items in `touched`."""
    found = 0
    for i in range(len(starts)):
        for item in pool[starts[i] : starts[i] + lengths[i]]:
            # Written always and kept only if new: a branch here would be unpredictable.
            touched[found] = item
            found += hits[item] == 0
            hits[item] += 1
    return found


@entry_point
def first_near(
    query: Grams, unprobed: int, candidates: Array, hits: Array, grams: Grams, offsets: Array
) -> int:
    """The lowest candidate that is near the query, or -1."""
    best = -1
    for item in candidates:
        start, stop = offsets[item], offsets[item + 1]
        possible = hits[item] + unprobed >= overlap_needed(len(query), stop - start)
        if possible and (best < 0 or item < best) and are_near(query, grams[start:stop]):
            best = item
    return best
