"""A growing set of functions that can be searched for near copies."""

import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import pairwise
from typing import Self

import numpy as np

from progsmith.analysis import postings
from progsmith.analysis.nearness import Array, Grams, checked
from progsmith.errors import FormatError, ProgsmithError

VERSION = 1
MAX_GRAMS = 1 << 30  # The pool, up to four times as long, is addressed with 32 bits.
MAX_LOAD = 0.7
SPARE_PROBES = 8
"""Probing more grams than are needed rules out most candidates by their count alone."""


class NearCopyIndex:
    """Exact search over sorted, distinct gram arrays, numbered from 0. Safe across threads."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._size = 0
        self._grams = np.zeros(0, np.uint64)
        self._offsets = np.zeros(1, np.int64)
        self._table = np.zeros(64, postings.SLOT)
        self._distinct_grams = 0
        self._pool = np.zeros(0, np.uint32)
        self._pool_used = 0
        self._hits = np.zeros(0, np.int32)  # All zero between searches.
        self._touched = np.zeros(1, np.uint32)

    def __len__(self) -> int:
        return self._size

    def add(self, grams: Grams) -> int:
        """Add a function, and return its number."""
        grams = checked(grams)
        with self._lock:
            item, start = self._size, int(self._offsets[self._size])
            stop = start + len(grams)
            if stop > MAX_GRAMS:
                raise ProgsmithError(f"a near-copy index holds at most {MAX_GRAMS:,} n-grams")
            _, lengths = self._look_up(grams)
            self._distinct_grams += len(grams) - int(np.count_nonzero(lengths))
            self._reserve(stop, self._pool_used + 2 * int(lengths.sum()) + len(grams))
            self._grams[start:stop] = grams
            self._offsets[item + 1] = stop
            self._size += 1
            self._pool_used = postings.insert(self._table, self._pool, self._pool_used, grams, item)
            return item

    def find_near_copy(self, grams: Grams) -> int | None:
        """The first function that is a near copy of this one."""
        grams = checked(grams)
        # A near copy holds half of these grams, so it cannot miss all of the rarer half.
        unprobed = max(0, (len(grams) + 1) // 2 - 1 - SPARE_PROBES)
        with self._lock:
            starts, lengths = self._look_up(grams)
            rarest = lengths.argsort()[: len(grams) - unprobed]
            with self._counted(starts[rarest], lengths[rarest]) as candidates:
                item = postings.first_near(
                    grams, unprobed, candidates, self._hits, self._grams, self._offsets
                )
        return None if item < 0 else int(item)

    def nearest(self, grams: Grams) -> tuple[int, float] | None:
        """The first function of the highest Jaccard similarity; None if none shares a gram."""
        grams = checked(grams)
        with self._lock, self._counted(*self._look_up(grams)) as items:
            if not len(items):
                return None
            shared = self._hits[items]
            sizes = self._offsets[items + 1] - self._offsets[items]
            similarity = shared / (len(grams) + sizes - shared)
            best = similarity.max()
            return int(items[similarity == best].min()), float(best)

    def to_arrays(self) -> dict[str, Array]:
        """The functions' grams, end to end. The rest is rebuilt on loading."""
        with self._lock:
            offsets = self._offsets[: self._size + 1].copy()
            grams = self._grams[: offsets[-1]].copy()
        return {"version": np.array([VERSION], np.int64), "grams": grams, "offsets": offsets}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Self:
        """The index that `to_arrays` described. Raises FormatError if the arrays are damaged."""
        index = cls()
        try:
            for grams in _stored_functions(arrays):
                index.add(grams)
        except ValueError as error:
            raise FormatError(f"the near-copy index is damaged: {error}") from None
        return index

    def _look_up(self, grams: Grams) -> tuple[Array, Array]:
        starts, lengths = np.empty(len(grams), np.int64), np.empty(len(grams), np.int64)
        postings.look_up(self._table, grams, starts, lengths)
        return starts, lengths

    @contextmanager
    def _counted(self, starts: Array, lengths: Array) -> Iterator[Array]:
        """The items in these lists. Meanwhile `_hits` says how many of the lists hold each."""
        try:
            found = postings.count_hits(self._pool, starts, lengths, self._hits, self._touched)
            yield self._touched[:found]
        except BaseException:
            self._hits[:] = 0
            raise
        self._hits[self._touched[:found]] = 0

    def _reserve(self, grams: int, pool: int) -> None:
        self._grams = _with_room(self._grams, grams, self._offsets[self._size])
        self._pool = _with_room(self._pool, pool, self._pool_used)
        self._offsets = _with_room(self._offsets, self._size + 2, self._size + 1)
        self._hits = _with_room(self._hits, self._size + 1, 0)
        self._touched = _with_room(self._touched, self._size + 2, 0)
        while self._distinct_grams > MAX_LOAD * len(self._table):
            larger = np.zeros(2 * len(self._table), postings.SLOT)
            postings.rehash(self._table, larger)
            self._table = larger


def _with_room(array: Array, length: int, used: int) -> Array:
    if length <= len(array):
        return array
    larger = np.zeros(2 * length, array.dtype)  # Pages cost memory only once they are written.
    larger[:used] = array[:used]
    return larger


def _stored_functions(arrays: Mapping[str, Array]) -> Iterator[Grams]:
    (version,) = _stored(arrays, "version", np.int64)
    if version > VERSION:
        raise FormatError(f"the near-copy index is of a newer version ({version}); upgrade")
    grams, offsets = _stored(arrays, "grams", np.uint64), _stored(arrays, "offsets", np.int64)
    spans_all = len(offsets) and offsets[0] == 0 and offsets[-1] == len(grams)
    if not spans_all or (offsets[1:] < offsets[:-1]).any():
        raise ValueError("its offsets do not match its grams")
    return (grams[start:stop] for start, stop in pairwise(offsets))


def _stored(arrays: Mapping[str, Array], name: str, dtype: type[np.generic]) -> Array:
    if name not in arrays or arrays[name].dtype != dtype or arrays[name].ndim != 1:
        raise ValueError(f"it has no vector {name!r} of type {dtype.__name__}")
    return arrays[name]
