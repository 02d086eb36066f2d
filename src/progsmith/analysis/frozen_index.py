"""Searches a fixed set of functions for near copies. It is small on disk and quick to load.

Each distinct gram is kept once, with the list of the functions that hold it. Grams are cut to their
upper 40 bits, so among a million of them a stranger is taken for one once in a million times.
"""

import zlib
from collections.abc import Mapping, Sequence
from typing import Self

import numpy as np

from progsmith.analysis.nearness import Array, Grams, as_grams, overlap_needed
from progsmith.errors import FormatError
from progsmith.formats.versions import check_version
from progsmith.native import entry_point

VERSION = 2
MAX_GRAMS = 1 << 30
_DROPPED_BITS = np.uint64(24)
_PACKED = {"gram_steps": "<u8", "lengths": "<u4", "item_steps": "<u4"}


class FrozenIndex:
    """Its functions are numbered from 0. `NearCopyIndex` is the one that can grow."""

    def __init__(self, grams: Grams, lengths: Array, items: Array, count: int) -> None:
        """The sorted `grams` own consecutive parts of `items`, of these `lengths`."""
        self._grams, self._items = grams, items
        self._bounds = np.concatenate([[0], lengths.cumsum(dtype=np.int64)])
        self._sizes = np.bincount(items, minlength=count)

    def __len__(self) -> int:
        return len(self._sizes)

    @classmethod
    def of(cls, functions: Sequence[Grams]) -> Self:
        shortened = [np.zeros(0, np.uint64), *map(_shortened, functions)]
        items = np.arange(len(functions), dtype=np.uint32).repeat([*map(len, shortened[1:])])
        return cls._of_pairs(np.concatenate(shortened), items, len(functions))

    def joined(self, other: Self) -> Self:
        """Give an index of these functions, and then the other's."""
        grams = [each._grams.repeat(np.diff(each._bounds)) for each in (self, other)]
        items = np.concatenate([self._items, other._items + np.uint32(len(self))])
        return self._of_pairs(np.concatenate(grams), items, len(self) + len(other))

    def find_near_copy(self, grams: Grams) -> int | None:
        """Return the first function that is a near copy of this one."""
        size, shared = self._shared(grams)
        for item in np.flatnonzero(2 * shared >= np.maximum(self._sizes, max(size, 1))).tolist():
            if shared[item] >= overlap_needed(size, int(self._sizes[item])):
                return int(item)
        return None

    def nearest(self, grams: Grams) -> tuple[int, float] | None:
        """Return the first function of the highest Jaccard similarity, if any shares a gram."""
        size, shared = self._shared(grams)
        if not shared.any():
            return None
        similarity = shared / (size + self._sizes - shared)
        return int(similarity.argmax()), float(similarity.max())

    def to_arrays(self) -> dict[str, Array]:
        """Store sorted numbers as their differences, which are small and so compress well."""
        item_steps = np.diff(self._items, prepend=np.uint32(0))
        item_steps[self._bounds[:-1]] = self._items[self._bounds[:-1]]
        numbers = np.diff(self._grams, prepend=np.uint64(0)), np.diff(self._bounds), item_steps
        return {
            "version": np.array([VERSION], np.int64),
            "counts": np.array([len(self), len(self._grams), len(self._items)], np.int64),
            **{
                name: _packed(vector.astype(dtype))
                for (name, dtype), vector in zip(_PACKED.items(), numbers, strict=True)
            },
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Self:
        """Read what `to_arrays` gave. Raises FormatError if the arrays are damaged."""
        try:
            (version,) = _stored(arrays, "version", np.int64)
            check_version(int(version), VERSION, "the near-copy index")
            return cls.of(_functions_of_version_1(arrays)) if version == 1 else cls._read(arrays)
        except (ValueError, zlib.error) as error:
            raise FormatError(f"the near-copy index is damaged: {error}") from None

    @classmethod
    def _read(cls, arrays: Mapping[str, Array]) -> Self:
        count, distinct, pairs = counts = _stored(arrays, "counts", np.int64).tolist()
        if not all(0 <= each <= MAX_GRAMS for each in counts):
            raise ValueError("its counts are impossible")
        gram_steps, lengths, item_steps = (
            _unpacked(_stored(arrays, name, np.uint8), np.dtype(dtype), length)
            for (name, dtype), length in zip(
                _PACKED.items(), (distinct, distinct, pairs), strict=True
            )
        )
        if lengths.sum() != pairs or not lengths.all():
            raise ValueError("its lists do not match its grams")
        # Sums wrap around, which does no harm to their differences.
        sums, firsts = item_steps.cumsum(dtype=np.uint32), lengths.cumsum(dtype=np.int64) - lengths
        items = sums - (sums[firsts] - item_steps[firsts]).repeat(lengths)
        if pairs and items.max() >= count:
            raise ValueError("it lists a function that it lacks")
        return cls(gram_steps.cumsum(), lengths, items, count)

    @classmethod
    def _of_pairs(cls, grams: Grams, items: Array, count: int) -> Self:
        """Index pairs of a gram and an item, in which each gram's items come in rising order."""
        order = grams.argsort(kind="stable")
        distinct, lengths = np.unique(grams[order], return_counts=True)
        return cls(distinct, lengths, items[order], count)

    def _shared(self, grams: Grams) -> tuple[int, Array]:
        """Count a function's grams, and how many of them each indexed function has."""
        grams = _shortened(grams)
        # The list of a gram that is not here starts where it stops.
        starts, stops = (
            self._bounds[self._grams.searchsorted(grams, side)] for side in ("left", "right")
        )
        return len(grams), _count_items(self._items, starts, stops, len(self))


@entry_point
def _count_items(items: Array, starts: Array, stops: Array, count: int) -> Array:
    hits = np.zeros(count, np.int32)
    for number in range(len(starts)):
        for item in items[starts[number] : stops[number]]:
            hits[item] += 1
    return hits


def _shortened(grams: Grams) -> Grams:
    return np.unique(as_grams(grams) >> _DROPPED_BITS)


def _packed(numbers: Array) -> Array:
    """Compress all first bytes, then all second bytes and so on: the later ones are mostly 0."""
    planes = numbers.view(np.uint8).reshape(-1, numbers.itemsize).T
    return np.frombuffer(zlib.compress(planes.tobytes(), level=4), np.uint8)


def _unpacked(packed: Array, dtype: np.dtype[np.generic], length: int) -> Array:
    data = zlib.decompressobj().decompress(packed.data, length * dtype.itemsize + 1)
    planes = np.frombuffer(data, np.uint8).reshape(dtype.itemsize, length)
    return np.frombuffer(planes.T.tobytes(), dtype)


def _functions_of_version_1(arrays: Mapping[str, Array]) -> list[Grams]:
    grams, offsets = _stored(arrays, "grams", np.uint64), _stored(arrays, "offsets", np.int64)
    spans_all = len(offsets) and offsets[0] == 0 and offsets[-1] == len(grams)
    if not spans_all or (offsets[1:] < offsets[:-1]).any():
        raise ValueError("its offsets do not match its grams")
    return np.split(grams, offsets)[1:-1]


def _stored(arrays: Mapping[str, Array], name: str, dtype: type[np.generic]) -> Array:
    if name not in arrays or arrays[name].dtype != dtype or arrays[name].ndim != 1:
        raise ValueError(f"it has no vector {name!r} of type {dtype.__name__}")
    return arrays[name]
