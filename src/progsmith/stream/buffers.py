"""Reuse of large arrays. Fresh memory costs a fault a page, which takes longer than filling it."""

import math
import weakref
from collections import deque
from contextlib import suppress

import numpy as np

_MIN_BYTES = 128 << 10
_SPARES = 4


class Buffers:
    """Hands out arrays, and takes each one's memory back when nothing refers to it any more."""

    def __init__(self) -> None:
        self._spares: deque[np.ndarray] = deque(maxlen=_SPARES)

    def __reduce__(self) -> tuple[type, tuple]:
        return Buffers, ()

    def empty(self, shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
        count = math.prod(shape)
        size = count * dtype.itemsize
        if size < _MIN_BYTES or dtype.hasobject:
            return np.empty(shape, dtype)
        memory = self._take(size)
        # Views of an array over a memoryview keep that array alive, not just the memory.
        lease = np.frombuffer(memory.data, dtype, count)
        weakref.finalize(lease, self._spares.append, memory)
        return lease.reshape(shape)

    def _take(self, size: int) -> np.ndarray:
        with suppress(IndexError):
            spare = self._spares.pop()
            if size <= len(spare) <= 2 * size:
                return spare
        # Windows differ a little in size; pages that stay untouched cost nothing.
        return np.empty(size + size // 8, np.uint8)
