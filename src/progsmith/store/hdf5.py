"""Writes an HDF5 file on a disk that may fill up.

After a failed write the HDF5 library cannot close the file, and crashes the process. So it writes
through a file object that keeps failures to itself, in a thread where no signal can raise.
"""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from io import FileIO
from pathlib import Path
from typing import Any, TypeVar

import h5py

from progsmith.store import atomic_write

Result = TypeVar("Result")


class _ForgivingFile(FileIO):
    failure: OSError | None = None

    def write(self, data: Any) -> int:
        rest = memoryview(data)
        try:
            while rest and not self.failure:
                rest = rest[super().write(rest) :]
        except OSError as error:
            self.failure = error
        return len(data)

    def truncate(self, size: int | None = None) -> int:
        try:
            return super().truncate(size)
        except OSError as error:
            self.failure = self.failure or error
            return 0


@dataclass
class Draft:
    """Holds a file that is being written. Whatever changes it must go through `run`."""

    file: h5py.File
    _path: Path
    _raw: _ForgivingFile
    _thread: ThreadPoolExecutor

    def run(self, function: Callable[..., Result], *arguments: Any, **options: Any) -> Result:
        try:
            return self._thread.submit(function, *arguments, **options).result()
        finally:
            if failure := self._raw.failure:
                raise OSError(failure.errno, failure.strerror, str(self._path)) from None


@contextmanager
def drafting(path: Path) -> Iterator[Draft]:
    """The file appears whole or not at all. A failed write is an OSError that names it."""
    with (
        atomic_write(path) as temporary,
        _ForgivingFile(temporary, "w+") as raw,
        ThreadPoolExecutor(1) as thread,
    ):
        draft = Draft(thread.submit(h5py.File, raw, "w").result(), path, raw, thread)
        try:
            yield draft
        finally:
            draft.run(draft.file.close)
