"""Which rows make up which batch. Pure arithmetic: nothing here reads a file or keeps a position.

The passes over the data are laid end to end into one sequence, whose places are called slots.
`RowOrder` says which row fills each slot, and `Schedule` which slots make up each batch.
"""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from progsmith.stream.errors import Span, StreamError


@dataclass(frozen=True)
class Window:
    """Rows that are read together, and fill the slots from `start` up to `stop`."""

    start: int
    stop: int
    spans: list[Span]
    mixing_seed: tuple[int, ...] | None

    def mixing(self) -> np.ndarray | None:
        """For each slot, the index of its row among those read; None if they are not mixed."""
        if self.mixing_seed is None:
            return None
        return _permutation(self.stop - self.start, self.mixing_seed)

    def trimmed(self, start: int, stop: int) -> "Window":
        """The same window, without the rows outside these slots where that is possible."""
        if self.mixing_seed is not None:
            return self
        start, stop = max(start, self.start), min(stop, self.stop)
        shift = self.spans[0][0] - self.start
        return Window(start, stop, [(start + shift, stop + shift)], None)


class RowOrder:
    """Disk order, or with a seed: blocks in random order, then rows mixed within a window."""

    def __init__(
        self, file_edges: Sequence[int], block_rows: int, window_blocks: int, seed: int | None
    ) -> None:
        self._rows = file_edges[-1]
        starts = [np.arange(a, b, block_rows) for a, b in itertools.pairwise(file_edges)]
        self._edges = np.concatenate([*starts, [self._rows]])
        self._window_blocks = window_blocks
        self._seed = seed

    def windows(self, slot: int) -> Iterator[Window]:
        """The window that holds `slot`, and all after it."""
        first_pass, offset = divmod(slot, self._rows)
        for number in itertools.count(first_pass):
            yield from self._windows_of_pass(number, offset if number == first_pass else 0)

    def rows_at(self, start: int, stop: int) -> np.ndarray:
        """The row numbers in these slots."""
        found = []
        for window in itertools.takewhile(lambda w: w.start < stop, self.windows(start)):
            rows = np.concatenate([np.arange(*span) for span in window.spans])
            if (mixing := window.mixing()) is not None:
                rows = rows[mixing]
            found.append(rows[max(start - window.start, 0) : stop - window.start])
        return np.concatenate(found)

    def _windows_of_pass(self, number: int, offset: int) -> Iterator[Window]:
        count = len(self._edges) - 1
        seed = self._seed
        blocks = np.arange(count) if seed is None else _permutation(count, (seed, number, 0))
        # Windows of about equal size: a small last one would be poorly mixed.
        window_count = -(-count // self._window_blocks)
        cuts = np.arange(window_count + 1) * count // window_count
        slots = np.concatenate([[0], np.diff(self._edges)[blocks].cumsum()])[cuts]
        for index in range(int(slots.searchsorted(offset, "right")) - 1, window_count):
            chosen = np.sort(blocks[cuts[index] : cuts[index + 1]])
            spans = zip(self._edges[chosen].tolist(), self._edges[chosen + 1].tolist(), strict=True)
            start, stop = (number * self._rows + int(slot) for slot in slots[index : index + 2])
            mixing_seed = None if seed is None else (seed, number, index + 1)
            yield Window(start, stop, list(spans), mixing_seed)


def _permutation(count: int, seed: tuple[int, ...]) -> np.ndarray:
    # NumPy keeps RandomState's results the same across releases, but not Generator's.
    return np.random.RandomState(np.random.PCG64(seed)).permutation(count)


class Schedule:
    """The batches of one rank. At each step, the ranks take neighbouring runs of slots."""

    def __init__(
        self, rows: int, batch_size: int, rank: int, ranks: int, *, cyclic: bool, drop_last: bool
    ) -> None:
        self._rows, self._batch_size, self._rank, self._ranks = rows, batch_size, rank, ranks
        self.cyclic = cyclic
        self._full_steps, rest = divmod(rows, batch_size * ranks)
        self.steps_per_pass = self._full_steps + (rest > 0 and not drop_last)
        if 0 < rest < ranks and not (cyclic or drop_last):
            # Too few rows are left for all ranks, so the last two steps share theirs.
            if batch_size == 1 or rows < ranks:
                raise StreamError(
                    f"{rows} rows in batches of {batch_size} cannot give {ranks} ranks the same "
                    "number of batches; pass drop_last=True to leave out the last rows"
                )
            self._full_steps -= 1

    def slots(self, step: int) -> Span:
        if self.cyclic or step < self._full_steps:
            start = (step * self._ranks + self._rank) * self._batch_size
            return start, start + self._batch_size
        tail = self._full_steps * self._ranks * self._batch_size
        shares = (self.steps_per_pass - self._full_steps) * self._ranks
        share = (step - self._full_steps) * self._ranks + self._rank
        rest = self._rows - tail
        return tail + rest * share // shares, tail + rest * (share + 1) // shares

    def phase(self, step: int) -> tuple[int, int, bool]:
        """Batches of equal phase can swap places without mixing passes or moving the short one."""
        start, stop = self.slots(step)
        return start // self._rows, (stop - 1) // self._rows, stop - start < self._batch_size
