"""Reading chunks straight from the file, so that threads decompress outside h5py's lock."""

import itertools
import math
import operator
import os
from collections.abc import Sequence
from functools import lru_cache
from io import FileIO
from pathlib import Path
from typing import Any, Self

import deflate
import h5py
import numpy as np

from progsmith.stream.files import read_into
from progsmith.stream.filters import KNOWN_FILTERS, decode, filters_of

MIN_CHUNK_BYTES = 4096
"""Below this, h5py's loop over chunks in C beats ours in Python."""

MAX_CHUNKS = 1 << 21
"""Keeps the index of one dataset within 32 MiB."""

_ENTRY = np.dtype([("offset", np.uint64), ("size", np.uint32), ("skipped", np.uint32)])

Cell = tuple[int, ...]
"""The place of a chunk in the grid of chunks."""


class ChunkReader:
    """Asks h5py once where the chunks are, and never again."""

    def __init__(self, path: Path, dataset: h5py.Dataset, cache_bytes: int) -> None:
        self._path = path
        self._dtype: np.dtype = dataset.dtype
        self._shape: tuple[int, ...] = dataset.shape
        self._chunk_shape: tuple[int, ...] = dataset.chunks
        self._chunk_bytes = _chunk_bytes(dataset)
        self._filters = filters_of(dataset)
        self._plain_rows = _holds_plain_rows(dataset)
        self._index = _list_chunks(dataset)
        self._fill_value = self._read_unwritten_value(dataset)
        # Only chunks that a read uses in part are cached: another read will want the rest.
        self._cached_chunk = lru_cache(cache_bytes // self._chunk_bytes)(self._open_and_load)

    @classmethod
    def attempt(cls, path: Path, dataset: h5py.Dataset, cache_bytes: int) -> Self | None:
        """Return a reader, or None if the dataset is better left to h5py."""
        filters = filters_of(dataset)
        unlimited_axes = [axis for axis, size in enumerate(dataset.maxshape) if size is None]
        if (
            not hasattr(dataset.id, "chunk_iter")
            or not KNOWN_FILTERS.issuperset(filters)
            or len(set(filters)) < len(filters)
            or (_chunk_bytes(dataset) < MIN_CHUNK_BYTES and not _holds_plain_rows(dataset))
            or _chunk_bytes(dataset) >= 1 << 31
            or math.prod(chunk_grid(dataset)) > MAX_CHUNKS
            # HDF5 can list the wrong places when the only axis that grows is an inner one.
            or (len(unlimited_axes) == 1 and unlimited_axes != [0])
        ):
            return None
        reader = cls(path, dataset, cache_bytes)
        return reader if reader._calibrate(dataset) and not reader._has_plain_edges() else None

    def fill(self, requests: Sequence[tuple[int, np.ndarray]]) -> None:
        height = self._chunk_shape[0]
        with FileIO(self._path) as file:
            for start, target in requests:
                stop = start + len(target)
                bands = range(start // height, (stop - 1) // height + 1)
                for band, count, offset in self._runs(bands):
                    top = band * height
                    low, high = max(start, top), min(stop, top + count * height)
                    part = target[low - start : high - start]
                    if offset is None:
                        self._fill_band(file, band, low - top, part)
                    else:
                        read_into(file, offset + (low - top) * self._chunk_bytes // height, part)

    def _runs(self, bands: range) -> list[tuple[int, int, int | None]]:
        """Group bands into (first, count, offset). Only plain rows in the file have an offset."""
        if not self._plain_rows:
            return [(band, 1, None) for band in bands]
        runs: list[tuple[int, int, int | None]] = []
        entries = self._index[bands.start : bands.stop].ravel().tolist()
        end = None
        for band, (offset, size, _) in zip(bands, entries, strict=True):
            if size and offset == end:
                first, count, start = runs.pop()
                runs.append((first, count + 1, start))
            else:
                runs.append((band, 1, offset if size else None))
            end = offset + size if size else None
        return runs

    def _fill_band(self, file: FileIO, band: int, skip: int, target: np.ndarray) -> None:
        """Fill `target` from the chunks that lie side by side, leaving out their first rows."""
        height, *widths = self._chunk_shape
        partial = len(target) < min(height, self._shape[0] - band * height)
        for inner in itertools.product(*map(range, self._index.shape[1:])):
            cell = (band, *inner)
            chunk = self._cached_chunk(cell) if partial else self._load(file, cell)
            place = (
                slice(i * width, (i + 1) * width) for i, width in zip(inner, widths, strict=True)
            )
            part = target[:, *place]
            part[...] = chunk[skip:][*map(slice, part.shape)]

    def _open_and_load(self, cell: Cell) -> np.ndarray:
        with FileIO(self._path) as file:
            return self._load(file, cell)

    def _load(self, file: FileIO, cell: Cell) -> np.ndarray:
        offset, size, skipped = self._index.item(cell)
        if not size:
            return np.broadcast_to(self._fill_value, self._chunk_shape)
        stored = np.empty(size, np.uint8)
        read_into(file, offset, stored)
        try:
            plain = decode(stored, self._filters, skipped, self._dtype.itemsize, self._chunk_bytes)
        except (deflate.DeflateError, ValueError) as error:
            top = cell[0] * self._chunk_shape[0]
            last = min(top + self._chunk_shape[0], self._shape[0]) - 1
            raise OSError(f"the chunk with rows {top} to {last} is corrupt: {error}") from error
        return plain.view(self._dtype).reshape(self._chunk_shape)

    def _corner(self, number: np.intp) -> tuple[int, ...]:
        cell = np.unravel_index(number, self._index.shape)
        return tuple(int(i) * size for i, size in zip(cell, self._chunk_shape, strict=True))

    def _read_unwritten_value(self, dataset: h5py.Dataset) -> np.ndarray:
        """Asking h5py for one such element settles every combination of fill value and time."""
        sizes = self._index["size"]
        if sizes.all():
            return np.zeros((), self._dtype)
        return dataset[tuple(slice(i, i + 1) for i in self._corner(sizes.argmin()))]

    def _calibrate(self, dataset: h5py.Dataset) -> bool:
        """Check one address against h5py. Older HDF5 leaves the user block out of them."""
        number = self._index["offset"].argmax()
        offset, size, _ = self._index.item(number)
        if not size:
            return True
        _, expected = dataset.id.read_direct_chunk(self._corner(number))
        with FileIO(self._path) as file:
            shifts = {0, dataset.file.userblock_size}
            fitting = [s for s in shifts if os.pread(file.fileno(), size, offset + s) == expected]
        if len(fitting) != 1:
            return False
        self._index["offset"] += np.uint64(fitting[0])
        return True

    def _has_plain_edges(self) -> bool:
        """HDF5 can store partial chunks unfiltered, and h5py does not tell if it did."""
        return bool(self._filters) and any(
            ((edge["size"] == self._chunk_bytes) & (edge["skipped"] == 0)).any()
            for axis, size in enumerate(self._shape)
            if size % self._chunk_shape[axis]
            for edge in [self._index.take([-1], axis)]
        )


def _chunk_bytes(dataset: h5py.Dataset) -> int:
    return math.prod(dataset.chunks) * dataset.dtype.itemsize


def _holds_plain_rows(dataset: h5py.Dataset) -> bool:
    """Such chunks need no work of their own: neighbours are read in one call."""
    return not filters_of(dataset) and dataset.chunks[1:] == dataset.shape[1:]


def chunk_grid(dataset: h5py.Dataset) -> list[int]:
    return [-(-size // step) for size, step in zip(dataset.shape, dataset.chunks, strict=True)]


def _list_chunks(dataset: h5py.Dataset) -> np.ndarray:
    """Make an entry for each cell of the grid. That of an unwritten chunk has size 0."""
    index = np.zeros(chunk_grid(dataset), _ENTRY)
    chunk_shape = dataset.chunks

    def note(chunk: Any) -> None:
        cell = tuple(map(operator.floordiv, chunk.chunk_offset, chunk_shape))
        index[cell] = (chunk.byte_offset, chunk.size, chunk.filter_mask)

    dataset.id.chunk_iter(note)
    return index
