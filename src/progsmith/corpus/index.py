"""Finds the headers and definitions that a file lacks, elsewhere in its source."""

import posixpath
import re
from array import array
from bisect import bisect_left
from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import NamedTuple
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from progsmith.corpus.hosts import opencl_in
from progsmith.corpus.hosts.holes import defines_kernel
from progsmith.corpus.trees import FileTree, read_or_none
from progsmith.languages.protocol import Language
from progsmith.languages.repair.platforms import names_platform
from progsmith.languages.repair.scanning import code_of, defined_names

MAX_SIBLING_CHARACTERS = 512 << 10
_HEADER_SUFFIXES = (".h", ".hh", ".hpp", ".hxx", ".inc", ".inl")
# What projects add to the name of a ready-made copy of a header that their build would write.
_PREBUILT_SUFFIX = re.compile(r"(?<=\.h)\.(?:prebuilt|generic|default|dist)$")
_SUFFIX_PARTS = 4
_SHORTEST_NAME = 3
_COMPARED = 32  # On either side of a file.
_MAX_DEFINERS = 8


class CodeOrigin(NamedTuple):
    """Names a file, or with a line the string literal that starts there."""

    file: str
    line: int = 0

    @property
    def name(self) -> str:
        return f"{self.file}:{self.line}" if self.line else self.file


class SourceIndex:
    """Builds each index on first use. Files are numbered by path, so near ones sort together."""

    def __init__(self, source: FileTree, names: Sequence[str], language: Language) -> None:
        self._source = source
        self._names = sorted(names)
        self._language = language
        self._code_in = lru_cache(maxsize=16)(self._read_code)
        self._texts: list[CodeOrigin] = []
        self._is_program = bytearray()

    def header(self, included: str, includer: str) -> str | None:
        """Return the nearest file whose path ends most like the included name, in any case."""
        number = bisect_left(self._names, includer)
        for ending in reversed(_endings(included)):
            found = [self._names[n] for n in _around(self._by_ending, ending, number)]
            found = [n for n in found if n != includer and not _is_foreign(n, included, includer)]
            if found:
                return min(found, key=lambda name: _distance(name, includer))
        return None

    def definers(self, name: str, user: CodeOrigin, is_called: bool) -> list[CodeOrigin]:
        """Return the nearest other texts that seem to define the name, preferring libraries.

        Where many define a function, or two a short name, none says what is meant by it.
        """
        index = self._by_definition
        own = bisect_left(self._texts, user)
        ranks = {
            number: (text.file != user.file, _distance(text.file, user.file))
            for number in _around(index, name, own)
            if (text := self._texts[number]) != user
        }
        closest = min(ranks.values(), default=None)
        nearest = [number for number, rank in ranks.items() if rank == closest]
        if len(name) < _SHORTEST_NAME and len(nearest) > 1:
            return []
        nearest = [number for number in nearest if not self._is_program[number]] or nearest
        if is_called and len(nearest) > _MAX_DEFINERS:
            return []
        # A host puts what is shared first.
        nearest.sort(key=lambda number: (number >= own, abs(number - own)))
        return [self._texts[number] for number in nearest]

    def read(self, text: CodeOrigin) -> str:
        return self._code_in(text.file).get(text.line, "")

    @cached_property
    def _by_ending(self) -> NDArray[np.uint64]:
        entries = array("Q")
        for number, name in enumerate(self._names):
            entries.extend(_entry(end, number) for end in _endings(_PREBUILT_SUFFIX.sub("", name)))
        return np.sort(np.asarray(entries, np.uint64))

    @cached_property
    def _by_definition(self) -> NDArray[np.uint64]:
        entries = array("Q")
        for name in self._names:
            for line, code in sorted(self._read_code(name).items()):
                if defined := defined_names(code):
                    entries.extend(_entry(found, len(self._texts)) for found in defined)
                    self._texts.append(CodeOrigin(name, line))
                    self._is_program.append(self._has_programs(name, code))
        return np.sort(np.asarray(entries, np.uint64))

    def _has_programs(self, name: str, code: str) -> bool:
        if self._language.suffixes:
            return not name.lower().endswith(_HEADER_SUFFIXES)
        return defines_kernel(code_of(code))

    def _read_code(self, name: str) -> dict[int, str]:
        """Return the file's own code under 0, and the code in its strings by line."""
        suffixes = self._language.suffixes
        is_header = name.lower().endswith(_HEADER_SUFFIXES)
        if suffixes and not (is_header or name.lower().endswith(suffixes)):
            return {}
        text = read_or_none(self._source, name)
        if not text or len(text) > MAX_SIBLING_CHARACTERS:
            return {}
        return {0: text} if suffixes else opencl_in(name, text, is_header)


def _around(index: NDArray[np.uint64], key: str, number: int) -> list[int]:
    """Return the numbers under a key that are closest to this one."""
    own = _entry(key, number)
    at = int(index.searchsorted(np.uint64(own)))
    near = index[max(at - _COMPARED, 0) : at + _COMPARED].tolist()
    return [entry & 0xFFFFFF for entry in near if entry >> 24 == own >> 24]


def _entry(key: str, number: int) -> int:
    """Pack a 40-bit hash of the key and then the file's number into eight bytes."""
    data = key.encode(errors="replace")
    return (crc32(data) << 8 | sum(data) & 0xFF) << 24 | number


def _endings(path: str) -> list[str]:
    parts = path.lower().split("/")[-_SUFFIX_PARTS:]
    return ["/".join(parts[-count:]) for count in range(1, len(parts) + 1)]


def _is_foreign(path: str, included: str, includer: str) -> bool:
    """Say whether the path leads through a folder for another platform."""
    folders = {*path.lower().split("/")[:-1]} - {*f"{included}/{includer}".lower().split("/")}
    return any(map(names_platform, folders))


def _distance(path: str, other: str) -> tuple[int, int]:
    """Return how far up from `other` the common folder is, and how far down `path` is from it."""
    ours, theirs = (name.split("/")[:-1] for name in (path, other))
    shared = len(posixpath.commonprefix([ours, theirs]))
    return len(theirs) - shared, len(ours) - shared
