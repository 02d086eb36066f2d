"""The ways to read rows of one dataset, and the choice between them."""

import math
import mmap
import weakref
from collections.abc import Sequence
from io import FileIO
from pathlib import Path
from typing import Protocol

import h5py
import numpy as np

from progsmith.stream.chunks import ChunkReader
from progsmith.stream.errors import Span
from progsmith.stream.files import open_dataset, read_into
from progsmith.stream.filters import filters_of

Request = tuple[int, np.ndarray]
"""A first row, and the array to fill with the rows from there on."""


class Reader(Protocol):
    def fill(self, requests: Sequence[Request]) -> None: ...


def choose_reader(
    path: Path, name: str, dataset: h5py.Dataset, *, memory_map: bool, cache_bytes: int
) -> Reader:
    """Choose the fastest reader that is sure to give what h5py would."""
    behind_external_link = Path(dataset.file.filename) != path
    if _stored_as_in_memory(dataset) and not behind_external_link:
        if dataset.chunks and (reader := ChunkReader.attempt(path, dataset, cache_bytes)):
            return reader
        if _is_one_extent(dataset):
            return (MappedReader if memory_map else ContiguousReader)(path, dataset)
    return PlainReader(path, name)


def _stored_as_in_memory(dataset: h5py.Dataset) -> bool:
    dtype = dataset.dtype
    if dtype.hasobject or dtype.subdtype or not dataset.size:
        return False
    return dataset.id.get_type() == h5py.h5t.py_create(dtype, logical=True)


def _is_one_extent(dataset: h5py.Dataset) -> bool:
    return (
        dataset.id.get_create_plist().get_layout() == h5py.h5d.CONTIGUOUS
        and not dataset.external
        and dataset.id.get_storage_size() == dataset.nbytes
    )


class PlainReader:
    """Reads through h5py: anything it can, but one thread at a time."""

    def __init__(self, path: Path, name: str) -> None:
        self._path, self._name = path, name

    def fill(self, requests: Sequence[Request]) -> None:
        with open_dataset(self._path, self._name) as dataset:
            for start, target in requests:
                try:
                    target[...] = dataset[start : start + len(target)]
                except OSError as error:
                    if missing := [f for f in filters_of(dataset) if not h5py.h5z.filter_avail(f)]:
                        raise OSError(
                            f"h5py lacks the compression filter {missing[0]}; for Blosc, Zstandard "
                            "and others, install hdf5plugin and import it first"
                        ) from error
                    raise


class ContiguousReader:
    """Reads a dataset that lies in the file as one run of plain bytes."""

    def __init__(self, path: Path, dataset: h5py.Dataset) -> None:
        self._path = path
        self._offset: int = dataset.id.get_offset()
        self._dtype: np.dtype = dataset.dtype
        self._row_shape: tuple[int, ...] = dataset.shape[1:]
        self._row_bytes = math.prod(self._row_shape) * self._dtype.itemsize

    def fill(self, requests: Sequence[Request]) -> None:
        with FileIO(self._path) as file:
            for start, target in requests:
                read_into(file, self._offset + start * self._row_bytes, target)


class MappedReader(ContiguousReader):
    """Also gives rows without copying them, as read-only views of the mapped file."""

    def __init__(self, path: Path, dataset: h5py.Dataset) -> None:
        super().__init__(path, dataset)
        with FileIO(path) as file:
            self._map = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)

    def view(self, span: Span) -> np.ndarray:
        start, stop = (self._offset + row * self._row_bytes for row in span)
        data = np.frombuffer(self._map, np.uint8, stop - start, start)
        # Touched pages count as resident until they are given back.
        page = start - start % mmap.PAGESIZE
        weakref.finalize(data, self._map.madvise, mmap.MADV_DONTNEED, page, stop - page)
        return data.view(self._dtype).reshape(-1, *self._row_shape)
