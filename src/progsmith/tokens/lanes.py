"""Reading a stream of ids as parallel lanes, each of which goes on where its last window ended."""

from collections.abc import Generator

import h5py
import numpy as np
from numpy.typing import NDArray

from progsmith.formats.token_store import Rows, ends_of, reading
from progsmith.tokens.store import TokenStore
from progsmith.tokens.vocabulary import PAD

BLOCK_TOKENS = 1 << 20


def read_lanes(
    store: TokenStore, split: str, lanes: int, steps: range, seed: int | None
) -> Generator[Rows, None, None]:
    """For each of `steps`, a window of `context + 1` ids from each lane.

    The lanes lie end to end, each `steps.stop` windows long, and PAD follows the stream's end.
    With a seed, whole programs are reordered first.
    """
    context = store.context
    block_steps = max(BLOCK_TOKENS // (lanes * context), 1)
    with reading(store.path) as file:
        stream = _Reordered(file[split], file[ends_of(split)], seed)
        for first in steps[::block_steps]:
            count = min(block_steps, steps.stop - first)
            block = np.full((lanes, count * context + 1), PAD, file[split].dtype)
            for lane, ids in enumerate(block):
                stream.read_into(ids, (lane * steps.stop + first) * context)
            for start in range(0, count * context, context):
                yield block[:, start : start + context + 1]


class _Reordered:
    """The stream with its programs in another order. Only their places are held in memory."""

    def __init__(self, ids: h5py.Dataset, ends: h5py.Dataset, seed: int | None) -> None:
        self._ids = ids
        stored: NDArray[np.int64] = np.array([len(ids)]) if seed is None else ends[:]
        order = np.random.default_rng(seed).permutation(len(stored))
        self._ends = np.diff(stored, prepend=0)[order].cumsum()
        self._shifts = stored[order] - self._ends

    def read_into(self, target: Rows, start: int) -> None:
        at, stop = start, min(start + len(target), len(self._ids))
        program = int(self._ends.searchsorted(at, side="right"))
        while at < stop:
            end, shift = min(int(self._ends[program]), stop), int(self._shifts[program])
            target[at - start : end - start] = self._ids[at + shift : end + shift]
            at, program = end, program + 1
