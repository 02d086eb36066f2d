"""Locks that give a folder one writer at a time, and let readers see whether it has one."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from progsmith.errors import BusyError

LOCK_NAME = ".lock"


@contextmanager
def exclusive(folder: Path, what: str) -> Iterator[None]:
    """Be the only writer to a folder, which is made if need be. The lock ends with the process."""
    import filelock

    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = filelock.FileLock(folder / LOCK_NAME).acquire(blocking=False)
    except filelock.Timeout:
        raise BusyError(f"{what} is in use by another process ({folder})") from None
    with lock:
        yield


@contextmanager
def keeping_writers_out(lock: Path | None) -> Iterator[None]:
    """Hold a shared lock, or raise BusyError if a writer is there. No lock file is made."""
    with ExitStack() as stack:
        try:
            if lock:
                descriptor = os.open(lock, os.O_RDONLY | os.O_NONBLOCK)
                stack.callback(os.close, descriptor)
                fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            raise BusyError("another process is writing to it") from None
        except OSError:
            pass  # Without a lock file, or a file system that has locks, nobody holds one.
        yield


def is_locked(lock: Path | None) -> bool:
    try:
        with keeping_writers_out(lock):
            return False
    except BusyError:
        return True
