"""Keeps a growing set of functions that can be searched for near copies.

Of two near sets, the smaller has at most a ninth of its grams to itself. So any choice of a little
over a ninth of them, its *signature*, meets the larger set. A search looks up the query's signature
among all stored grams, and all the query's grams among the stored signatures. Signatures are made
of the rarest grams, which keeps both kinds of list short as the index grows.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from progsmith.analysis.nearness import Array, Grams, are_near, as_grams
from progsmith.analysis.postings import Postings, with_room
from progsmith.errors import ProgsmithError
from progsmith.native import entry_point, helper

MAX_GRAMS = 1 << 30  # Their lists take up to four times as many places, addressed with 32 bits.
SPARE_GRAMS = 6
"""A signature longer than needed rules out most candidates by their count of hits alone."""


class NearCopyIndex:
    """Exact search over sorted, distinct gram arrays, numbered from 0. Safe across threads."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._size = 0
        self._grams = np.zeros(0, np.uint64)
        self._offsets = np.zeros(1, np.int64)
        self._by_gram = Postings()
        self._by_signature = Postings()
        self._hits = np.zeros(0, np.int32)  # All zero between searches.
        self._touched = np.zeros(1, np.uint32)

    def __len__(self) -> int:
        return self._size

    def add(self, grams: Grams) -> int:
        """Add a function, and return its number."""
        grams = as_grams(grams)
        with self._lock:
            item = self._append(grams)
            frequencies = self._by_gram.add(grams, item)
            self._by_signature.add(_signature(grams, frequencies), item)
            return item

    def find_near_copy(self, grams: Grams) -> int | None:
        """Return the first function that is a near copy of this one."""
        grams = as_grams(grams)
        with self._lock:
            signature = _signature(grams, self._by_gram.lengths(grams))
            with self._hit_by((self._by_gram, signature), (self._by_signature, grams)) as items:
                item = _first_near(grams, items, self._hits, self._grams, self._offsets)
        return None if item < 0 else int(item)

    def nearest(self, grams: Grams) -> tuple[int, float] | None:
        """Return the first function of the highest Jaccard similarity, if any shares a gram."""
        grams = as_grams(grams)
        with self._lock, self._hit_by((self._by_gram, grams)) as items:
            if not len(items):
                return None
            shared = self._hits[items]
            sizes = self._offsets[items + 1] - self._offsets[items]
            similarity = shared / (len(grams) + sizes - shared)
            best = similarity.max()
            return int(items[similarity == best].min()), float(best)

    def _append(self, grams: Grams) -> int:
        item, start = self._size, int(self._offsets[self._size])
        stop = start + len(grams)
        if stop > MAX_GRAMS:
            raise ProgsmithError(f"a near-copy index holds at most {MAX_GRAMS:,} n-grams")
        self._grams = with_room(self._grams, stop, start)
        self._offsets = with_room(self._offsets, item + 2, item + 1)
        self._hits = with_room(self._hits, item + 1, 0)
        self._touched = with_room(self._touched, item + 2, 0)
        self._grams[start:stop] = grams
        self._offsets[item + 1] = stop
        self._size += 1
        return item

    @contextmanager
    def _hit_by(self, *probes: tuple[Postings, Grams]) -> Iterator[Array]:
        """Yield the items listed under these grams. Meanwhile `_hits` says how often each is."""
        try:
            found = 0
            for postings, grams in probes:
                found = postings.count(grams, self._hits, self._touched, found)
            yield self._touched[:found]
            self._hits[self._touched[:found]] = 0
        except BaseException:
            self._hits[:] = 0
            raise


@helper
def _signature_size(size: int) -> int:
    return min(size, size // 9 + 1 + SPARE_GRAMS)


def _signature(grams: Grams, frequencies: Array) -> Grams:
    return grams[frequencies.argsort()[: _signature_size(len(grams))]]


@entry_point
def _first_near(query: Grams, candidates: Array, hits: Array, grams: Grams, offsets: Array) -> int:
    """Return the lowest candidate that is near the query, or -1."""
    best = -1
    for item in candidates:
        start, stop = offsets[item], offsets[item + 1]
        smaller = min(len(query), stop - start)
        possible = hits[item] >= _signature_size(smaller) - smaller // 9
        if possible and (best < 0 or item < best) and are_near(query, grams[start:stop]):
            best = item
    return best
