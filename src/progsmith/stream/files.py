"""Opening files. Each read opens its own, so nothing open is shared, forked or left behind."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from io import FileIO
from pathlib import Path

import h5py
import numpy as np
from h5py._objects import phil

from progsmith.stream.errors import StreamError, abridged

# h5py's own lock: a second one could be taken in the opposite order. Holding it over a fork keeps
# a child process from inheriting the library in the middle of another thread's read.
hdf5_lock = phil
os.register_at_fork(
    before=hdf5_lock.acquire, after_in_parent=hdf5_lock.release, after_in_child=hdf5_lock.release
)


def inside_h5py() -> bool:
    """True in a callback such as that of `visititems`, where no other thread can use h5py."""
    return hdf5_lock._is_owned()


@contextmanager
def open_dataset(path: Path, name: str) -> Iterator[h5py.Dataset]:
    if not stat.S_ISREG(path.stat().st_mode):
        raise OSError("it is not a regular file")
    with hdf5_lock, h5py.File(path, "r") as file:
        found = file.get(name)
        if isinstance(found, h5py.Dataset):
            yield found
        elif isinstance(found, h5py.Group):
            raise StreamError(f"{path}: {name!r} is a group, not a dataset; {_contents(found)}")
        else:
            raise StreamError(f"{path} has no dataset {name!r}; {_contents(file)}")


def _contents(group: h5py.Group) -> str:
    names: list[str] = []

    def note(_: str, item: h5py.HLObject) -> bool | None:
        if isinstance(item, h5py.Dataset):
            names.append(repr(item.name.lstrip("/")))
        return len(names) > 1000 or None

    group.visititems(note)
    return f"it holds {abridged(names) or 'no datasets'}"


def read_into(file: FileIO, offset: int, target: np.ndarray) -> None:
    """Fill a contiguous array with the file's bytes from `offset` on."""
    remaining = target.reshape(-1).view(np.uint8).data
    while remaining:
        count = os.preadv(file.fileno(), [remaining], offset)
        if not count:
            raise OSError("the file is truncated")
        remaining, offset = remaining[count:], offset + count
