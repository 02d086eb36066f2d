"""A limit of file size fails a write as a full disk does, and needs no privileges."""

import resource
from contextlib import contextmanager


@contextmanager
def file_size_limit(size):
    """For this process, and those that it starts meanwhile."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
