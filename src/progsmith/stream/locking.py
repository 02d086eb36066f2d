"""Keeps the stream's threads from deadlocking with h5py, and its open files out of forks.

h5py guards each of its calls with a global lock. The stream's own lock is held for as long as a
file is open, and always taken before h5py's.
"""

import os
import threading
import traceback
from contextlib import AbstractContextManager, nullcontext
from typing import Any

_lock = threading.RLock()


def inside_h5py() -> bool:
    """Whether h5py has called this thread back, as `visititems` does, and so holds its lock."""
    modules = (frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_stack(None))
    return any(module.startswith("h5py.") for module in modules)


def file_lock() -> AbstractContextManager[Any]:
    """Return the lock to hold while a file is open. In a callback, h5py's own lock serves."""
    return nullcontext() if inside_h5py() else _lock


def _unlock_in_child() -> None:
    global _lock
    _lock = threading.RLock()


# A child that inherited an open file would keep HDF5's lock on it for as long as it lived.
os.register_at_fork(
    before=lambda: file_lock().__enter__(),
    after_in_parent=lambda: file_lock().__exit__(None, None, None),
    after_in_child=_unlock_in_child,
)
