"""Random access to the lines of a large JSON Lines file."""

from pathlib import Path

import numpy as np

from progsmith.errors import FormatError

_BLOCK_BYTES = 1 << 22


class LineIndex:
    """Indexes the lines that are whole when it is made: a writer may be in the middle of one."""

    def __init__(self, path: Path) -> None:
        if not path.is_file():
            raise FormatError(f"{path} is missing")
        self.path, starts = path, [np.zeros(1, np.int64)]
        with path.open("rb") as file:
            while block := file.read(_BLOCK_BYTES):
                breaks = np.flatnonzero(np.frombuffer(block, np.uint8) == ord("\n"))
                starts.append(breaks + (file.tell() - len(block) + 1))
        self._starts = np.concatenate(starts)

    def __len__(self) -> int:
        return len(self._starts) - 1

    def __getitem__(self, number: int) -> bytes:
        return self.read(range(number, number + 1))[0]

    def read(self, numbers: range) -> list[bytes]:
        """Fetch neighbouring lines in one read."""
        if numbers.stop > len(self):
            raise FormatError(f"{self.path} is damaged: it ends at line {len(self)}")
        start, end = self._starts[[numbers.start, numbers.stop]].tolist()
        with self.path.open("rb") as file:
            file.seek(start)
            return file.read(end - start).split(b"\n")[: len(numbers)]
