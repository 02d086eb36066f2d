"""One iteration: threads read windows, the consumer cuts batches, threads transform them."""

import bisect
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from progsmith.stream.aligned import AlignedDatasets, Arrays, join
from progsmith.stream.columns import Batch, Selection, split_columns
from progsmith.stream.errors import StreamError
from progsmith.stream.plan import RowOrder, Schedule, Window
from progsmith.stream.pool import ThreadPool

_MAX_VIEW_RATIO = 16
"""A view keeps its whole window alive, so batches that are smaller by more than this are copied."""


@dataclass(frozen=True)
class _Loaded:
    window: Window
    steps: range
    arrays: Arrays
    mixing: np.ndarray | None

    def cut(self, start: int, stop: int) -> Arrays:
        rows = slice(start - self.window.start, stop - self.window.start)
        if self.mixing is not None:
            return {key: array.take(self.mixing[rows], 0) for key, array in self.arrays.items()}
        if (stop - start) * _MAX_VIEW_RATIO < self.window.stop - self.window.start:
            return {key: array[rows].copy() for key, array in self.arrays.items()}
        return {key: array[rows] for key, array in self.arrays.items()}


@dataclass(frozen=True)
class Batcher:
    data: AlignedDatasets
    order: RowOrder
    schedule: Schedule
    selection: Selection
    transform: Callable[[Batch], Any] | None
    ordered: bool
    windows_ahead: int
    transforms_ahead: int

    def batches(self, pool: ThreadPool, steps: range) -> Iterator[tuple[int, Any]]:
        """Yield each of these steps' batches, with the first step that is then still to come."""
        loaded = pool.run_ahead(self._load, self._windows(steps), self.windows_ahead, self.ordered)
        batches = self._assemble(loaded)
        if self.transform:
            batches = pool.run_ahead(self._transform, batches, self.transforms_ahead, self.ordered)
        if self.ordered:
            return ((step + steps.step, batch) for step, batch in batches)
        return self._keep_passes_apart(batches, steps)

    def _windows(self, steps: range) -> Iterator[tuple[Window, range]]:
        """The windows that these steps need, each with the steps that need it."""
        if not steps:
            return
        slots = self.schedule.slots
        for window in self.order.windows(slots(steps[0])[0]):
            # No step is empty, so a window serves at most as many steps as it has slots.
            nearby = steps[: window.stop - window.start]
            served = steps[: bisect.bisect_left(nearby, window.stop, key=lambda s: slots(s)[0])]
            if served:
                start, stop = slots(served[0])[0], slots(served[-1])[1]
                yield window.trimmed(start, stop), served
                steps = steps[len(served) - (stop > window.stop) :]
            if not steps:
                return

    def _load(self, job: tuple[Window, range]) -> _Loaded:
        window, steps = job
        return _Loaded(window, steps, self.data.read(window.spans), window.mixing())

    def _assemble(self, windows: Iterator[_Loaded]) -> Iterator[tuple[int, Batch]]:
        pieces: dict[int, dict[int, Arrays]] = defaultdict(dict)
        gathered: dict[int, int] = defaultdict(int)
        for loaded in windows:
            for step in loaded.steps:
                start, stop = self.schedule.slots(step)
                low, high = max(start, loaded.window.start), min(stop, loaded.window.stop)
                arrays = loaded.cut(low, high)
                if high - low < stop - start:
                    pieces[step][low] = arrays
                    gathered[step] += high - low
                    if gathered[step] < stop - start:
                        continue
                    del gathered[step]
                    arrays = join([piece for _, piece in sorted(pieces.pop(step).items())])
                yield step, split_columns(arrays, self.selection)

    def _transform(self, job: tuple[int, Batch]) -> tuple[int, Any]:
        step, batch = job
        assert self.transform
        try:
            return step, self.transform(batch)
        except KeyboardInterrupt:
            raise
        except BaseException as error:  # Even SystemExit: it is how a thread dies.
            rows = self.data.describe(self.order.rows_at(*self.schedule.slots(step)))
            raise StreamError(f"the transform failed on {rows}: {error!r}") from error

    def _keep_passes_apart(
        self, batches: Iterator[tuple[int, Any]], steps: range
    ) -> Iterator[tuple[int, Any]]:
        """Pass batches on as they come, but hold back those that would overtake a pass's end."""
        waiting: dict[tuple, dict[int, Any]] = defaultdict(dict)
        delivered: set[int] = set()
        oldest = steps.start
        for step, batch in batches:
            waiting[self.schedule.phase(step)][step] = batch
            while oldest in steps and (ready := waiting.pop(self.schedule.phase(oldest), None)):
                for step, batch in ready.items():
                    delivered.add(step)
                    while oldest in delivered:
                        delivered.remove(oldest)
                        oldest += steps.step
                    yield oldest, batch
