"""Writes that happen whole or not at all, and one writer at a time."""

import contextlib
import errno
import os
import secrets
import shutil
from collections.abc import Iterator
from pathlib import Path

from progsmith.errors import BusyError
from progsmith.store.failures import naming

LOCK_NAME = ".lock"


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


@contextlib.contextmanager
def exclusive(folder: Path, what: str) -> Iterator[None]:
    """Be the only writer to a folder, which is made if need be. The lock ends with the process."""
    import filelock

    folder.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(folder / LOCK_NAME)
    try:
        lock.acquire(blocking=False)
    except filelock.Timeout:
        raise BusyError(f"{what} is in use by another process ({folder})") from None
    try:
        yield
    finally:
        lock.release()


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
