"""Opens the parts of a .deb file, which is an `ar` archive of two tar files."""

import contextlib
import io
import os
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

MAGIC = b"!<arch>\n"
_HEADER_BYTES = 60
_MAX_PARTS = 100


@contextlib.contextmanager
def open_part(path: Path, name: str) -> Iterator[IO[bytes]]:
    """Open a part by the start of its name, such as `data.tar`, as a file of its own."""
    with path.open("rb") as file:
        file.seek(len(MAGIC))
        for _ in range(_MAX_PARTS):
            header = file.read(_HEADER_BYTES)
            if not header.endswith(b"`\n") or not header[48:58].strip().isdigit():
                break
            size = int(header[48:58])
            if header.startswith(name.encode()):
                yield io.BufferedReader(_Slice(file, size))
                return
            file.seek(size + size % 2, os.SEEK_CUR)
    raise EOFError(f"it has no {name}")


class _Slice(io.RawIOBase):
    """Presents the next `size` bytes of a file as a whole file."""

    def __init__(self, file: IO[bytes], size: int) -> None:
        self._file, self._start, self._size = file, file.tell(), size

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        base = (self._start, self._file.tell(), self._start + self._size)[whence]
        return self._file.seek(base + offset) - self._start

    def readinto(self, buffer: Any) -> int:
        data = self._file.read(max(0, min(len(buffer), self._size - self.tell())))
        buffer[: len(data)] = data
        return len(data)
