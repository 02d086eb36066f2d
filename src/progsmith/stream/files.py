"""Opening files. Each read opens its own, so nothing open is shared, forked or left behind."""

import os
import posixpath
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from io import FileIO
from itertools import accumulate
from pathlib import Path

import h5py
import numpy as np

from progsmith.stream.errors import StreamError, abridged
from progsmith.stream.locking import file_lock


@contextmanager
def open_dataset(path: Path, name: str) -> Iterator[h5py.Dataset]:
    if not stat.S_ISREG(path.stat().st_mode):
        raise OSError("it is not a regular file")
    with file_lock(), _open(path) as file:
        found = file.get(name)
        if isinstance(found, h5py.Dataset):
            yield found
        elif isinstance(found, h5py.Group):
            raise StreamError(f"{path}: {name!r} is a group, not a dataset; {_contents(found)}")
        else:
            target = _dangling_link(file, name)
            why = f"it is linked to {target}, which cannot be opened" if target else _contents(file)
            raise StreamError(f"{path} has no dataset {name!r}; {why}")


def _open(path: Path) -> h5py.File:
    try:
        return h5py.File(path, "r")
    except OSError as error:
        if "signature not found" in str(error):
            raise OSError("it is not an HDF5 file") from error
        raise


def _dangling_link(file: h5py.File, name: str) -> str | None:
    """The target of the first link on the way to `name` that leads nowhere."""
    steps = accumulate(filter(None, name.split("/")), posixpath.join)
    broken = next((step for step in steps if not isinstance(file.get(step), h5py.Group)), None)
    link = file.get(broken, getlink=True) if broken and file.get(broken) is None else None
    if isinstance(link, h5py.ExternalLink):
        return f"{link.path!r} of {link.filename}"
    return repr(link.path) if isinstance(link, h5py.SoftLink) else None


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
