"""Sets bytes aside on disk, so that memory does not grow with the sources."""

import os
import tempfile
from pathlib import Path

SpoolRange = tuple[int, int]  # an offset and a size


class Spool:
    """Keeps them in a file without a name, which vanishes even if the process is killed."""

    def __init__(self, folder: Path) -> None:
        self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115 - see `close`

    def put(self, data: bytes) -> SpoolRange:
        return self._file.seek(0, os.SEEK_END), self._file.write(data)

    def get(self, where: SpoolRange) -> bytes:
        offset, size = where
        self._file.seek(offset)
        return self._file.read(size)

    def close(self) -> None:
        self._file.close()
