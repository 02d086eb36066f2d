"""Finding what a file lacks elsewhere in its source. Each index is built on first use."""

import posixpath
from array import array
from bisect import bisect_left
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from progsmith.corpus.trees import Tree, Unreadable
from progsmith.languages.repair.names import defined_names

MAX_SIBLING_CHARACTERS = 512 << 10
_HEADER_SUFFIXES = (".h", ".hh", ".hpp", ".hxx", ".clh", ".inc", ".inl")
_SUFFIX_PARTS = 4
_SHORTEST_NAME = 3  # Two files that share a shorter name rarely mean the same by it.


class Neighbours:
    """Files are in the order of their paths, so the nearest to one is next to it in any list."""

    def __init__(self, source: Tree, names: Sequence[str], suffix: str) -> None:
        self._source = source
        self._names = sorted(names)
        self._suffixes = (suffix, *_HEADER_SUFFIXES)

    def header(self, included: str, includer: str) -> str | None:
        """The nearest of the files whose paths end most like the included name, in any case."""
        for ending in reversed(_endings(included)):
            if found := self._nearest(self._by_ending, ending, includer):
                return found
        return None

    def definer(self, name: str, user: str) -> str | None:
        """The nearest other file that seems to define the name."""
        if len(name) < _SHORTEST_NAME:
            return None
        return self._nearest(self._by_definition, name, user)

    @cached_property
    def _by_ending(self) -> NDArray[np.uint64]:
        entries = array("Q")
        for number, name in enumerate(self._names):
            entries.extend(_entry(ending, number) for ending in _endings(name))
        return np.sort(np.asarray(entries, np.uint64))

    @cached_property
    def _by_definition(self) -> NDArray[np.uint64]:
        entries = array("Q")
        for number, name in enumerate(self._names):
            if name.lower().endswith(self._suffixes):
                with suppress(Unreadable):
                    text = self._source.read(name) or ""
                    if len(text) <= MAX_SIBLING_CHARACTERS:
                        entries.extend(_entry(found, number) for found in defined_names(text))
        return np.sort(np.asarray(entries, np.uint64))

    def _nearest(self, index: NDArray[np.uint64], key: str, user: str) -> str | None:
        own = _entry(key, bisect_left(self._names, user))
        at = int(index.searchsorted(np.uint64(own)))
        found = [
            self._names[entry & 0xFFFFFF]
            for entry in index[max(at - 1, 0) : at + 2].tolist()
            if entry >> 24 == own >> 24
        ]
        found = [name for name in found if name != user]
        return min(found, key=lambda name: _distance(name, user), default=None)


def _entry(key: str, number: int) -> int:
    """Eight bytes: a 40-bit hash of the key, then the file's number."""
    data = key.encode(errors="replace")
    return (crc32(data) << 8 | sum(data) & 0xFF) << 24 | number


def _endings(path: str) -> list[str]:
    parts = path.lower().split("/")[-_SUFFIX_PARTS:]
    return ["/".join(parts[-count:]) for count in range(1, len(parts) + 1)]


def _distance(path: str, other: str) -> tuple[int, int]:
    """How far up from `other` the common folder is, and how far down from there `path` is."""
    ours, theirs = (posixpath.dirname(name).split("/") for name in (path, other))
    shared = len(posixpath.commonprefix([ours, theirs]))
    return len(theirs) - shared, len(ours) - shared
