"""Tells errors of the disk from those of what is being written."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_OF_THE_DISK = {errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO, errno.EROFS}


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Put this path in a disk's error. One from `write` has none, so nobody knows which is full."""
    try:
        yield
    except OSError as error:
        if error.errno in _OF_THE_DISK and not error.filename:
            error.filename = str(path)
        raise


def is_disk_failure(error: BaseException | None) -> bool:
    """Tell whether a full or failing disk led to this error, however it was reworded since."""
    while error and not (isinstance(error, OSError) and error.errno in _OF_THE_DISK):
        error = error.__cause__ or error.__context__
    return error is not None
