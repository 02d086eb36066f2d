"""Reads one dataset of one file, and notices if the file changes meanwhile."""

import logging
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import h5py
import numpy as np

from progsmith.stream.errors import Span, StreamError, abridged, describe_rows
from progsmith.stream.files import open_dataset
from progsmith.stream.holes import StorageCheck
from progsmith.stream.locking import file_lock
from progsmith.stream.readers import MappedReader, Reader, Request, choose_reader

logger = logging.getLogger(__name__)

# What h5py turns the errors of the HDF5 library into.
_HDF5_ERRORS = (OSError, RuntimeError, ValueError, KeyError, TypeError)


class _Version(NamedTuple):
    size: int
    modified_ns: int
    inode: int


_Prepared = tuple[Reader, dict[Path, _Version]]


class FileDataset:
    """Knows the dataset's shape and type from the start, and prepares a reader on first use."""

    def __init__(self, path: Path, name: str, *, memory_map: bool, cache_bytes: int) -> None:
        self.path, self.name = path, name
        self._memory_map, self._cache_bytes = memory_map, cache_bytes
        self._prepared: _Prepared | None = None
        try:
            with open_dataset(path, name) as dataset:
                self._inspect(dataset)
        except FileNotFoundError:
            raise StreamError(f"cannot open {self}: there is no such file") from None
        except _HDF5_ERRORS as error:
            raise StreamError(f"cannot open {self}: {error}") from error

    def __str__(self) -> str:
        return f"dataset {self.name!r} of {self.path}"

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_prepared": None}

    def _inspect(self, dataset: h5py.Dataset) -> None:
        if not dataset.shape:
            raise StreamError(f"{self} is a scalar (rank 0), so it has no rows")
        self.rows, self.row_shape, self.dtype = _form(dataset)
        self.row_bytes = math.prod(self.row_shape) * self.dtype.itemsize
        self.chunk_rows: int = dataset.chunks[0] if dataset.chunks else 1
        if unfilled := StorageCheck(dataset).unfilled:
            logger.warning("%s gives zeros where it has no data: %s", self, abridged(unfilled, 3))

    def fill(self, requests: Sequence[Request]) -> None:
        with self._reading([(start, start + len(target)) for start, target in requests]) as reader:
            reader.fill(requests)

    def view(self, span: Span) -> np.ndarray | None:
        """Return the rows without a copy, if the dataset is mapped into memory."""
        if not self._memory_map:
            return None
        with self._reading([span]) as reader:
            return reader.view(span) if isinstance(reader, MappedReader) else None

    def release(self) -> None:
        self._prepared = None

    @contextmanager
    def _reading(self, spans: Sequence[Span]) -> Iterator[Reader]:
        try:
            reader, versions = self._prepared or self._prepare()
            self._check_unchanged(versions)
            yield reader
            if len(versions) > 1:  # HDF5 does not tell if a source went during the read.
                self._check_unchanged(versions)
        except (*_HDF5_ERRORS, LookupError, MemoryError) as error:
            raise StreamError(f"cannot read {describe_rows(spans)} of {self}: {error}") from error

    def _check_unchanged(self, versions: dict[Path, _Version]) -> None:
        """Addresses from an earlier version, or a lost source, would give wrong rows silently."""
        for path, version in versions.items():
            if (current := _version(path)) != version:
                file = "the file" if path == self.path else path
                change = "truncated" if current.size < version.size else "changed"
                raise OSError(f"{file} was {change} while the stream was open")

    def _prepare(self) -> _Prepared:
        with file_lock():
            prepared = self._prepared = self._prepared or self._open_reader()
        return prepared

    def _open_reader(self) -> _Prepared:
        with open_dataset(self.path, self.name) as dataset:
            if _form(dataset) != (self.rows, self.row_shape, self.dtype):
                raise OSError("its shape or type changed after the stream was created")
            # If this process is also writing the file, some rows may still be in memory.
            dataset.file.flush()
            files = {self.path, *StorageCheck(dataset).files}
            reader = choose_reader(
                self.path,
                self.name,
                dataset,
                memory_map=self._memory_map,
                cache_bytes=self._cache_bytes,
            )
        return reader, {path: _version(path) for path in files}


def _form(dataset: h5py.Dataset) -> tuple[int, tuple[int, ...], np.dtype]:
    """Return the number, shape and type of the rows. An array type's axes join the shape."""
    return len(dataset), dataset.shape[1:] + dataset.dtype.shape, dataset.dtype.base


def _version(path: Path) -> _Version:
    status = path.stat()
    return _Version(status.st_size, status.st_mtime_ns, status.st_ino)
