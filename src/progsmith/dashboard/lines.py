"""Any line of a large JSON Lines file, without parsing those before it."""

from collections.abc import Hashable
from functools import lru_cache
from pathlib import Path
from typing import Self, TypeVar

import numpy as np

from progsmith.dashboard.background import version_of
from progsmith.errors import FormatError
from progsmith.inventory.readers import validated

_BLOCK_BYTES = 1 << 22
Record = TypeVar("Record")


class Lines:
    """The lines that were whole when it was made."""

    def __init__(self, path: Path) -> None:
        if not path.is_file():
            raise FormatError(f"{path} is missing")
        self.path, starts = path, [np.zeros(1, np.int64)]
        with path.open("rb") as file:
            while block := file.read(_BLOCK_BYTES):
                breaks = np.flatnonzero(np.frombuffer(block, np.uint8) == ord("\n"))
                starts.append(breaks + (file.tell() - len(block) + 1))
        self._starts = np.concatenate(starts)

    @classmethod
    def of(cls, path: Path) -> Self:
        """Made again only when the file has changed."""
        return cls._of_version(path, version_of(path))

    @classmethod
    @lru_cache(maxsize=16)
    def _of_version(cls, path: Path, version: Hashable) -> Self:
        return cls(path)

    def __len__(self) -> int:
        return len(self._starts) - 1

    def raw(self, numbers: range) -> list[bytes]:
        """Neighbouring lines, in one read."""
        if numbers.stop > len(self):
            raise FormatError(f"{self.path} is damaged: it ends at line {len(self)}")
        start, end = self._starts[[numbers.start, numbers.stop]].tolist()
        with self.path.open("rb") as file:
            file.seek(start)
            return file.read(end - start).split(b"\n")[: len(numbers)]

    def record(self, number: int, kind: type[Record]) -> Record:
        return self.parse(number, self.raw(range(number, number + 1))[0], kind)

    def parse(self, number: int, line: bytes, kind: type[Record]) -> Record:
        return validated(
            kind, line.removeprefix(b"\xef\xbb\xbf"), f"{self.path}, line {number + 1}"
        )
