"""Writes that happen whole or not at all, and quick looks at a file."""

import contextlib
import errno
import os
import secrets
import shutil
from collections.abc import Hashable, Iterator
from pathlib import Path

from progsmith.store.failures import naming

UNFINISHED = r"\..+\.[0-9a-f]{12}\.tmp"
"""Matches the name of what a killed `atomic_write` leaves behind."""
_HEAD_BYTES = 4096


@contextlib.contextmanager
def atomic_write(path: Path) -> Iterator[Path]:
    """Yield an unused sibling path. The file or folder made there replaces `path` on success.

    A folder that is already at `path` is replaced with all that it holds.
    """
    path = Path(os.path.realpath(path))
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = _unused_sibling(path)
    try:
        with naming(path):
            yield temporary
            for written in [*temporary.rglob("*"), temporary]:
                _sync(written)
        if temporary.is_dir() and path.is_dir():
            _replace_folder(temporary, path)
        else:
            temporary.replace(path)
        _sync(path.parent)
    finally:
        if temporary.is_dir():
            shutil.rmtree(temporary, ignore_errors=True)
        else:
            temporary.unlink(missing_ok=True)


def file_stamp(path: Path) -> Hashable:
    """Return a value that changes whenever the file does."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns


def head_contains(path: Path, mark: bytes) -> bool:
    """Look for some bytes near the start of a file, which may be missing or unreadable."""
    with contextlib.suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return mark in file.read(_HEAD_BYTES)
    return False


def _unused_sibling(path: Path) -> Path:
    return path.with_name(f".{path.name[:48]}.{secrets.token_hex(6)}.tmp")


def _replace_folder(new: Path, path: Path) -> None:
    # A rename cannot replace a folder that holds anything, so the old one steps aside first.
    old = path.rename(_unused_sibling(path))
    try:
        new.rename(path)
    except BaseException:
        old.rename(path)
        raise
    shutil.rmtree(old, ignore_errors=True)


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno != errno.EINVAL:  # Some network file systems cannot sync a folder.
            raise
    finally:
        os.close(descriptor)
