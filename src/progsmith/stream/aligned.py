"""Joins the datasets of a stream end to end and side by side, into one sequence of rows."""

import bisect
import itertools
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from progsmith.stream.buffers import Buffers
from progsmith.stream.datasets import FileDataset
from progsmith.stream.errors import Span, StreamError, abridged, describe_rows
from progsmith.stream.readers import Request

OnePath = str | os.PathLike[str]
Paths = OnePath | Iterable[OnePath] | Mapping[str, OnePath | Iterable[OnePath]]
Names = str | Iterable[str] | Mapping[str, str | Iterable[str]]
Arrays = dict[str, np.ndarray]

_CACHE_BYTES = 16 << 20
_MAX_BLOCK_BYTES = 128 << 20


class Concatenation:
    """Joins datasets with the same kind of row end to end."""

    def __init__(self, parts: Sequence[FileDataset]) -> None:
        first = parts[0]
        for part in parts:
            if (part.dtype, part.row_shape) != (first.dtype, first.row_shape):
                raise StreamError(
                    f"{part} has rows of shape {part.row_shape} and type {part.dtype}, "
                    f"but {first} has {first.row_shape} and {first.dtype}"
                )
        self.parts = [part for part in parts if part.rows]
        if not self.parts:
            raise StreamError(f"{first} is empty")
        self.edges = [0, *itertools.accumulate(part.rows for part in self.parts)]
        self.rows = self.edges[-1]
        self.dtype, self.row_shape, self.row_bytes = first.dtype, first.row_shape, first.row_bytes
        self._buffers = Buffers()

    def allocate(self, rows: int) -> np.ndarray:
        return np.empty((rows, *self.row_shape), self.dtype)

    def read(self, spans: Sequence[Span]) -> np.ndarray:
        pieces = list(self._locate(spans))
        if len(pieces) == 1 and (view := pieces[0][0].view(pieces[0][1])) is not None:
            return view
        count = sum(stop - start for start, stop in spans)
        rows = self._buffers.empty((count, *self.row_shape), self.dtype)
        requests: dict[FileDataset, list[Request]] = defaultdict(list)
        filled = 0
        for part, (start, stop) in pieces:
            requests[part].append((start, rows[filled : filled + stop - start]))
            filled += stop - start
        for part, wanted in requests.items():
            part.fill(wanted)
        return rows

    def describe(self, spans: Sequence[Span]) -> Iterator[str]:
        for part, pieces in itertools.groupby(self._locate(spans), lambda piece: piece[0]):
            yield f"{describe_rows([span for _, span in pieces])} of {part}"

    def release(self) -> None:
        self._buffers = Buffers()
        for part in self.parts:
            part.release()

    def _locate(self, spans: Sequence[Span]) -> Iterator[tuple[FileDataset, Span]]:
        for start, stop in spans:
            while start < stop:
                index = bisect.bisect_right(self.edges, start) - 1
                first, end = self.edges[index], min(stop, self.edges[index + 1])
                yield self.parts[index], (start - first, end - first)
                start = end


class AlignedDatasets:
    """Holds concatenations of equal length. Every read takes the same rows from all of them."""

    def __init__(self, paths: Paths, datasets: Names, *, memory_map: bool) -> None:
        places = _places(paths, datasets)
        cache_bytes = _CACHE_BYTES // sum(map(len, places.values()))
        parts = {
            key: [
                FileDataset(*place, memory_map=memory_map, cache_bytes=cache_bytes)
                for place in found
            ]
            for key, found in places.items()
        }
        self._by_key = {key: Concatenation(found) for key, found in parts.items()}
        _check_lengths(list(parts.values()))
        self._widest = max(self._by_key.values(), key=lambda joined: joined.row_bytes)
        self.rows = self._widest.rows
        self.edges = self._widest.edges
        self.row_bytes = max(1, sum(joined.row_bytes for joined in self._by_key.values()))
        self.dtypes = {key: joined.dtype for key, joined in self._by_key.items()}

    def __str__(self) -> str:
        return abridged([str(part) for part in self._widest.parts], 3)

    def rows_in_block(self, wanted_bytes: int) -> int:
        """Choose a row count of about that size that splits no chunk of the widest dataset."""
        largest = max(self._widest.parts, key=lambda part: part.rows)
        step = min(largest.chunk_rows, largest.rows, max(1, _MAX_BLOCK_BYTES // self.row_bytes))
        return step * max(1, wanted_bytes // (step * self.row_bytes))

    def allocate(self, rows: int) -> Arrays:
        return {key: joined.allocate(rows) for key, joined in self._by_key.items()}

    def read(self, spans: Sequence[Span]) -> Arrays:
        return {key: joined.read(spans) for key, joined in self._by_key.items()}

    def describe(self, rows: np.ndarray) -> str:
        """Name the files, datasets and rows behind these row numbers."""
        rows = np.unique(rows)
        runs = np.split(rows, np.flatnonzero(np.diff(rows) > 1) + 1)
        spans = [(int(run[0]), int(run[-1]) + 1) for run in runs if len(run)]
        return abridged(
            [text for joined in self._by_key.values() for text in joined.describe(spans)]
        )

    def release(self) -> None:
        for joined in self._by_key.values():
            joined.release()


def join(pieces: Sequence[Arrays]) -> Arrays:
    return {key: np.concatenate([piece[key] for piece in pieces]) for key in pieces[0]}


def _places(paths: Paths, datasets: Names) -> dict[str, list[tuple[Path, str]]]:
    """List for each key of a batch the files and dataset names that it reads, in order."""
    if not isinstance(datasets, Mapping) or not datasets:
        datasets = {name: name for name in _listed(datasets, (str,), "dataset name")}
    if not isinstance(paths, Mapping):
        paths = dict.fromkeys(datasets, _listed(paths, (str, bytes, os.PathLike), "path"))
    if set(paths) != set(datasets):
        raise StreamError(f"paths are given for {list(paths)}, but datasets are {list(datasets)}")
    places = {}
    for key, names in datasets.items():
        files = _listed(paths[key], (str, bytes, os.PathLike), "path")
        absolute = [Path(os.fsdecode(file)).expanduser().absolute() for file in files]
        places[key] = list(itertools.product(absolute, _listed(names, (str,), "dataset name")))
    return places


def _listed(given: Any, kinds: tuple[type, ...], what: str) -> list[Any]:
    # An open h5py file or dataset is iterable too, but not over what is wanted here.
    single = isinstance(given, (*kinds, h5py.HLObject)) or not isinstance(given, Iterable)
    items = [given] if single else list(given)
    if not items:
        raise StreamError(f"no {what} was given")
    for item in items:
        if not isinstance(item, kinds):
            raise StreamError(f"expected a {what}, not {item!r}")
    return items


def _by_file(parts: Sequence[FileDataset]) -> list[Sequence[FileDataset]]:
    return [list(group) for _, group in itertools.groupby(parts, lambda part: part.path)]


def _check_lengths(by_key: Sequence[Sequence[FileDataset]]) -> None:
    first = by_key[0]
    for other in by_key[1:]:
        pairs = [(first, other)]
        if [part.path for part in first] == [part.path for part in other]:
            # Equal totals would hide that rows of the same file do not line up.
            pairs = list(zip(_by_file(first), _by_file(other), strict=True))
        for left, right in pairs:
            lengths = [sum(part.rows for part in side) for side in (left, right)]
            if lengths[0] != lengths[1]:
                names = [abridged([str(part) for part in side], 3) for side in (left, right)]
                raise StreamError(
                    f"datasets differ in length: {lengths[0]} rows in {names[0]}, "
                    f"but {lengths[1]} in {names[1]}"
                )
