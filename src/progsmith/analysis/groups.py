"""Finds the connected components of the near-copy relation.

With grams ordered from rare to common, the first ninth of a set meets the first half of any near
set that is at least as large. So sets are taken from small to large: each looks up its first half,
and is then listed under its first ninth. Runs of a list that already belong to its group are
jumped over, which keeps thousands of near-identical sets from costing quadratic time.
"""

from collections.abc import Sequence

import numpy as np

from progsmith.analysis.nearness import Array, Grams, are_near, as_grams
from progsmith.native import entry_point, helper

# An entry of a linked list: its item, the next entry, and the next that may be of another group.
ITEM, NEXT, SKIP = range(3)
NONE = -1


def near_copy_groups(functions: Sequence[Grams]) -> list[int]:
    """Return, for each function, the first one that a chain of near copies joins it to."""
    if not len(functions):
        return []
    sizes = np.array([len(grams) for grams in functions], np.int64)
    offsets = np.concatenate([[0], sizes.cumsum()])
    ranks, distinct = _ranks_by_rarity(functions, offsets)
    order = np.argsort(sizes, kind="stable")
    parents = np.arange(len(functions))
    _join(
        ranks,
        offsets,
        order[sizes[order] > 0],
        parents,
        np.full(len(functions), NONE),
        np.full(distinct, NONE),
        np.empty((int((sizes // 9 + 1).sum()), 3), np.int64),
    )
    return parents.tolist()


def _ranks_by_rarity(functions: Sequence[Grams], offsets: Array) -> tuple[Array, int]:
    """Return each function's grams as sorted ranks, end to end, and the number of ranks."""
    grams = np.concatenate([as_grams(function) for function in functions])
    _, numbers, counts = np.unique(grams, return_inverse=True, return_counts=True)
    rank_of = np.empty(len(counts), np.int32)
    rank_of[np.argsort(counts, kind="stable")] = np.arange(len(counts))
    ranks = rank_of[numbers]
    for function in np.split(ranks, offsets[1:-1]):
        function.sort()
    return ranks, len(counts)


@entry_point
def _join(
    ranks: Array,
    offsets: Array,
    order: Array,
    parents: Array,
    compared_with: Array,
    heads: Array,
    entries: Array,
) -> None:
    used = 0
    for item in order:
        own = ranks[offsets[item] : offsets[item + 1]]
        for rank in own[: len(own) // 2 + 1]:
            entry = _skip_group(entries, parents, heads[rank], item)
            while entry != NONE:
                other = entries[entry, ITEM]
                if compared_with[other] != item:
                    compared_with[other] = item
                    if are_near(own, ranks[offsets[other] : offsets[other + 1]]):
                        first, second = _root(parents, item), _root(parents, other)
                        parents[max(first, second)] = min(first, second)
                entry = _skip_group(entries, parents, entries[entry, NEXT], item)
        for rank in own[: len(own) // 9 + 1]:
            entries[used, ITEM] = item
            entries[used, NEXT] = entries[used, SKIP] = heads[rank]
            heads[rank] = used
            used += 1
    for item in range(len(parents)):
        parents[item] = _root(parents, item)


@helper
def _skip_group(entries: Array, parents: Array, entry: int, item: int) -> int:
    """Return the first entry from this one on that is outside the item's group."""
    group, stop = _root(parents, item), entry
    while stop != NONE and _root(parents, entries[stop, ITEM]) == group:
        stop = entries[stop, SKIP]
    while entry != stop:  # Groups never part, so the jump holds for good.
        following = entries[entry, SKIP]
        entries[entry, SKIP] = stop
        entry = following
    return stop


@helper
def _root(parents: Array, item: int) -> int:
    while parents[item] != item:
        parents[item] = parents[parents[item]]
        item = parents[item]
    return item
