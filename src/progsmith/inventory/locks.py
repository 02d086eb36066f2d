"""The writers' locks, seen from outside. No lock file is made or changed."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from progsmith.errors import BusyError


@contextmanager
def keeping_writers_out(lock: Path | None) -> Iterator[None]:
    """Raises BusyError if a writer is there already."""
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
