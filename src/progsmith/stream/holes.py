"""Finds the data that a dataset lacks, for which HDF5 would give fill values without a word."""

import math
import os
from contextlib import ExitStack
from pathlib import Path

import h5py
from h5py import h5d

from progsmith.stream.chunks import chunk_grid
from progsmith.stream.errors import StreamError
from progsmith.stream.files import open_dataset
from progsmith.stream.virtual import mappings_of, source_file

MAX_NESTING = 32


class StorageCheck:
    """Checks a dataset and all that it draws on, and raises OSError for data that is missing.

    Attributes:
        files: Every file that the rows come from.
        unfilled: Where values were left out although no fill value was chosen for them.
    """

    def __init__(self, dataset: h5py.Dataset) -> None:
        self.files: set[Path] = set()
        self.unfilled: list[str] = []
        self._shapes: dict[tuple[Path, str], tuple[int, ...]] = {}
        self._visit(dataset, 0)

    def _visit(self, dataset: h5py.Dataset, depth: int) -> None:
        self.files.add(Path(dataset.file.filename))
        if not dataset.size:
            return
        if dataset.is_virtual:
            self._visit_sources(dataset, depth)
        elif dataset.external:
            self._visit_raw_files(dataset)
        elif not _has_chosen_fill_value(dataset) and (gap := _unwritten(dataset)):
            if not _has_fill_value(dataset):
                raise OSError(f"{_name(dataset)} has no fill value, and {gap}")
            self.unfilled.append(f"in {_name(dataset)}, {gap}")

    def _visit_sources(self, dataset: h5py.Dataset, depth: int) -> None:
        if depth == MAX_NESTING:
            raise OSError(
                f"{_name(dataset)} is its own source, or virtual datasets are nested over "
                f"{MAX_NESTING} deep"
            )
        unmapped = dataset.size
        for mapping in mappings_of(dataset):
            if not (path := source_file(dataset, mapping.file_name)):
                raise OSError(f"{mapping.file_name}, a source of {_name(dataset)}, is missing")
            shape = self._source_shape(path, mapping.dataset_name, depth)
            if not mapping.fits(shape):
                raise OSError(
                    f"the source {mapping.dataset_name!r} of {path} has the shape {shape}, which "
                    f"does not fit what {_name(dataset)} maps from it"
                )
            unmapped -= mapping.size
        if unmapped > 0 and not _has_chosen_fill_value(dataset):
            self.unfilled.append(f"in {_name(dataset)}, {unmapped:,} values have no source")

    def _source_shape(self, path: Path, name: str, depth: int) -> tuple[int, ...]:
        if (path, name) not in self._shapes:
            # A source can be a link to a third file, and is lost if either goes.
            self.files.add(path)
            with ExitStack() as stack:
                try:
                    source = stack.enter_context(open_dataset(path, name))
                except (OSError, StreamError) as error:
                    raise OSError(f"its source {path} cannot be read: {error}") from error
                self._visit(source, depth + 1)
                self._shapes[path, name] = source.shape or ()
        return self._shapes[path, name]

    def _visit_raw_files(self, dataset: h5py.Dataset) -> None:
        prefix = os.fsdecode(dataset.id.get_access_plist().get_efile_prefix())
        remaining = dataset.size * dataset.id.get_type().get_size()
        for name, offset, size in dataset.external:
            if not (used := min(size, remaining)):
                continue
            remaining -= used
            self.files.add(path := Path(prefix, name))
            if not path.is_file():
                raise OSError(f"{path}, which holds the data of {_name(dataset)}, is missing")
            if (length := path.stat().st_size) < offset + used:
                raise OSError(
                    f"{path} has {length:,} bytes, but the data of {_name(dataset)} reaches to "
                    f"{offset + used:,}"
                )


def _name(dataset: h5py.Dataset) -> str:
    return f"{dataset.name.lstrip('/')!r} of {dataset.file.filename}"


def _has_fill_value(dataset: h5py.Dataset) -> bool:
    properties = dataset.id.get_create_plist()
    is_defined = properties.fill_value_defined() != h5d.FILL_VALUE_UNDEFINED
    return is_defined and properties.get_fill_time() != h5d.FILL_TIME_NEVER


def _has_chosen_fill_value(dataset: h5py.Dataset) -> bool:
    state = dataset.id.get_create_plist().fill_value_defined()
    return state == h5d.FILL_VALUE_USER_DEFINED and _has_fill_value(dataset)


def _unwritten(dataset: h5py.Dataset) -> str | None:
    if not dataset.chunks:
        return None if dataset.id.get_storage_size() else "nothing was ever written"
    cells = math.prod(chunk_grid(dataset))
    if (absent := cells - dataset.id.get_num_chunks()) > 0:
        return f"{absent:,} of {cells:,} chunks were never written"
    return None
