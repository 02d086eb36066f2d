"""What a virtual dataset takes from its sources, and where HDF5 looks for them."""

import math
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import h5py
from h5py import h5s


class _Axis(NamedTuple):
    """One axis of a regular hyperslab."""

    start: int
    stride: int
    blocks: int
    block: int

    @property
    def is_unlimited(self) -> bool:
        return h5s.UNLIMITED in (self.blocks, self.block)

    def selected(self, length: int) -> int:
        """How many of the first `length` indices it selects."""
        reach = max(length - self.start, 0)
        if self.blocks == 1:
            return min(reach, self.block)
        whole, rest = divmod(reach, self.stride)
        return min(whole * self.block + min(rest, self.block), self.blocks * self.block)


@dataclass(frozen=True)
class Mapping:
    file_name: str
    dataset_name: str
    selection: h5s.SpaceID
    """What is selected in the source."""
    size: int
    """The number of values that it gives."""
    box: tuple[int, ...]
    """The shape of their place in the virtual dataset."""

    def fits(self, shape: tuple[int, ...]) -> bool:
        """Whether a source of this shape holds all that is taken from it."""
        if self.selection.get_select_type() == h5s.SEL_ALL:
            # The shape that the source had is not stored. It may have gained rows since.
            has_same_rows = shape[1:] == self.box[len(self.box) - len(shape) + 1 :]
            return math.prod(shape) == self.size or (math.prod(shape) > self.size and has_same_rows)
        if self.selection.get_simple_extent_ndims() != len(shape):
            return False
        if axes := _unlimited_axes(self.selection):
            return math.prod(map(_Axis.selected, axes, shape)) >= self.size
        _, last = self.selection.get_select_bounds()
        return all(index < length for index, length in zip(last, shape, strict=True))


def mappings_of(dataset: h5py.Dataset) -> Iterator[Mapping]:
    """Yield the mappings within the dataset's shape. A name with `%b` gives one a block."""
    properties = dataset.id.get_create_plist()
    for index in range(properties.get_virtual_count()):
        place = properties.get_virtual_vspace(index)
        if place.get_select_type() == h5s.SEL_NONE:
            continue
        names = properties.get_virtual_filename(index), properties.get_virtual_dsetname(index)
        selection = properties.get_virtual_srcspace(index)
        numbers = range(1)
        if axes := _unlimited_axes(place):
            sides = list(map(_Axis.selected, axes, dataset.shape))
            if not _unlimited_axes(selection):
                growing = next(i for i, axis in enumerate(axes) if axis.is_unlimited)
                numbers = range(-(-sides[growing] // axes[growing].block))
                sides[growing] = axes[growing].block
            size, box = math.prod(sides), tuple(sides)
        else:
            size = place.get_select_npoints()
            box = tuple(
                high - low + 1 for low, high in zip(*place.get_select_bounds(), strict=True)
            )
        for number in numbers:
            file_name, dataset_name = (_expanded(name, number) for name in names)
            yield Mapping(file_name, dataset_name, selection, size, box)


def source_file(dataset: h5py.Dataset, name: str) -> Path | None:
    """Find the file that HDF5 would open, by the order of its `H5F_prefix_open_file`."""
    own = Path(dataset.file.filename)
    if name == ".":
        return own
    folders: list[str | Path] = [
        *filter(None, os.environ.get("HDF5_VDS_PREFIX", "").split(os.pathsep)),
        # The same variable as it was when HDF5 started, with ${ORIGIN} filled in.
        *filter(None, [os.fsdecode(dataset.id.get_access_plist().get_virtual_prefix())]),
        *(own.parent, Path(), own.resolve().parent),
    ]
    given = Path(name)
    places = [Path(folder, given.name if given.is_absolute() else given) for folder in folders]
    if given.is_absolute():
        places.insert(0, given)
    return next(filter(os.path.exists, places), None)


def _unlimited_axes(space: h5s.SpaceID) -> list[_Axis]:
    """Return the axes of a selection if it grows with its dataset, and otherwise none."""
    if space.get_select_type() != h5s.SEL_HYPERSLABS or not space.is_regular_hyperslab():
        return []
    axes = list(map(_Axis, *space.get_regular_hyperslab()))
    return axes if any(axis.is_unlimited for axis in axes) else []


def _expanded(name: str, block: int) -> str:
    return re.sub("%[%b]", lambda found: "%" if found[0] == "%%" else str(block), name)
