"""HDF5Stream checks its arguments, and sets up the plan and the threads that read."""

import os
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from typing import Any, Self
from weakref import WeakSet

import numpy as np

from progsmith.stream.aligned import AlignedDatasets, Names, Paths
from progsmith.stream.batches import Batcher
from progsmith.stream.columns import Batch, Columns, row_of, rows_in, select_columns
from progsmith.stream.dataloader import IterableDataset, loader_worker, needs_splitting
from progsmith.stream.errors import StreamError, whole_number
from progsmith.stream.locking import inside_h5py
from progsmith.stream.lookup import Lookup, RowFunction, Rows
from progsmith.stream.plan import RowOrder, Schedule
from progsmith.stream.pool import ThreadPool

_BLOCK_BYTES = 4 << 20
_READ_AHEAD_BYTES = 256 << 20
_MAX_DEFAULT_WORKERS = 4

# These decide the shuffled order. Changing them would make saved positions mean other rows.
_SHUFFLED_BLOCK_BYTES = 64 << 10
_WINDOW_BYTES = 8 << 20
_MIN_WINDOW_BLOCKS = 4
_INDEX_BYTES = 8


class HDF5Stream(IterableDataset):
    """Batches of aligned rows from HDF5 datasets, read ahead by threads.

        with HDF5Stream("data.h5", ["images", "labels"], 256, shuffle=True) as stream:
            for batch in stream:
                train(batch["images"], batch["labels"])

    Every iteration begins at batch `start`, and gives the same batches.

    Args:
        path_or_paths: A file, several to join end to end, or a mapping from each key of the
            batch to its own files.
        datasets: A dataset's name, several names, or a mapping from each key of the batch to a
            name or to names to join end to end.
        batch_size: Rows in a batch. None gives batches of `block_rows`.
        ordered: If false, the same batches come as they are ready, though pass by pass.
        cyclic: Go on for ever, in full batches that may span the end of a pass.
        shuffle: Read blocks in random order and mix their rows, anew in each pass of a cycle.
        seed: Decides the shuffled order.
        workers: Threads that read and transform; with 0 the caller's does. By default one for
            each core, up to 4.
        drop_last: Leave out the rows at the end of a single pass that do not fill a batch.
        start: The batch to begin at: an earlier stream's `position`.
        rank: Which of the `world_size` disjoint shares to give.
        world_size: How many shares there are. All have the same number of batches.
        block_rows: Rows that are read together. By default a whole number of chunks.
        transform: Run by the workers on each batch; its result is yielded instead.
        columns: The columns to give of every table, or a mapping from a table's key to its
            columns. "position/x" names a column of a nested record.
        memory_map: Give contiguous datasets as read-only views of the file where possible.
            The process is killed if the file then shrinks.
        split_workers: Whether DataLoader workers divide the batches among them. By default they
            do, unless each creates its stream with a rank of its own.

    Attributes:
        position: The number of the first batch not yet yielded. If the stream is unordered, a
            few later ones may have been, and come again on resuming; none is lost.
        row_count: Rows in one pass, of all ranks together.
    """

    def __init__(
        self,
        path_or_paths: Paths,
        datasets: Names,
        batch_size: int | None,
        *,
        ordered: bool = True,
        cyclic: bool = False,
        shuffle: bool = False,
        seed: int = 0,
        workers: int | None = None,
        drop_last: bool = False,
        start: int = 0,
        rank: int = 0,
        world_size: int = 1,
        block_rows: int | None = None,
        transform: Callable[[Batch], Any] | None = None,
        columns: Columns | None = None,
        memory_map: bool = False,
        split_workers: bool | None = None,
    ) -> None:
        rank, world_size = whole_number("rank", rank, 0), whole_number("world_size", world_size, 1)
        if rank >= world_size:
            raise StreamError(f"rank {rank} must be below world_size {world_size}")
        if transform is not None and not callable(transform):
            raise StreamError(f"transform must be a function, not {transform!r}")
        workers = whole_number("workers", _default_workers() if workers is None else workers, 0)
        data = AlignedDatasets(path_or_paths, datasets, memory_map=memory_map)
        if block_rows is None:
            block_rows = data.rows_in_block(_SHUFFLED_BLOCK_BYTES if shuffle else _BLOCK_BYTES)
        block_rows = whole_number("block_rows", block_rows, 1)
        batch_size = whole_number("batch_size", block_rows if batch_size is None else batch_size, 1)
        window_blocks = _blocks_to_mix(data, block_rows) if shuffle else 1
        window_bytes = min(window_blocks * block_rows, data.rows) * data.row_bytes
        order_seed = whole_number("seed", seed, 0) if shuffle else None
        self._batcher = Batcher(
            data,
            RowOrder(data.edges, block_rows, window_blocks, order_seed),
            Schedule(data.rows, batch_size, rank, world_size, cyclic=cyclic, drop_last=drop_last),
            select_columns(data.dtypes, columns),
            transform,
            ordered,
            windows_ahead=min(workers + 1, max(2, _READ_AHEAD_BYTES // window_bytes)),
            transforms_ahead=2 * workers + 1,
        )
        self.row_count = data.rows
        self.position = self._start = whole_number("start", start, 0)
        if not cyclic and start > len(self):
            raise StreamError(f"start is {start}, but the stream has only {len(self)} batches")
        self._workers = workers
        self._split = needs_splitting(rank, world_size) if split_workers is None else split_workers
        self._pools: WeakSet[ThreadPool] = WeakSet()
        self._lookup_pool: ThreadPool | None = None

    def __len__(self) -> int:
        """Count this rank's batches in one whole pass."""
        return self._batcher.schedule.steps_per_pass

    def __iter__(self) -> Iterator[Any]:
        worker, workers = loader_worker() if self._split else (0, 1)
        end = sys.maxsize if self._batcher.schedule.cyclic else len(self)
        steps = range(self._start + worker, end, workers)
        self.position = self._start
        return self._iterate(self._new_pool(), steps)

    def rows(self) -> Iterator[Any]:
        """Iterate row by row instead of batch by batch."""
        return (row_of(batch, index) for batch in self for index in range(rows_in(batch)))

    def read(
        self,
        rows: Rows = slice(None),
        *,
        columns: Columns | None = None,
        where: RowFunction | None = None,
        order_by: RowFunction | None = None,
    ) -> Future[Batch]:
        """Read rows in the background, apart from any iteration, and without the transform.

        `rows` is a number, slice, list of numbers or mask, as in NumPy, and counts in disk order.
        `where` and `order_by` are given batches with all columns, and return for each row
        whether to keep it and what to sort it by. A bad request fails only its own future.
        """
        pool = self._lookup_pool
        if inside_h5py():
            pool = self._new_pool()
        elif not (pool and pool.usable):
            pool = self._lookup_pool = self._new_pool()
        lookup = Lookup(self._batcher.data, self._batcher.selection, pool)
        if isinstance(rows, list | np.ndarray):
            rows = rows.copy()  # The caller may reuse it before a thread gets to it.
        return pool.submit(lookup.read, rows, columns, where, order_by)

    def close(self) -> None:
        """End all iterations and unfinished reads. The stream can be used again afterwards."""
        for pool in list(self._pools):
            pool.close()
        self._batcher.data.release()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_pools": None, "_lookup_pool": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state, _pools=WeakSet())

    def _new_pool(self) -> ThreadPool:
        pool = ThreadPool(0 if inside_h5py() else self._workers)
        self._pools.add(pool)
        return pool

    def _iterate(self, pool: ThreadPool, steps: range) -> Iterator[Any]:
        try:
            for position, batch in self._batcher.batches(pool, steps):
                self.position = position
                yield batch
                pool.check_usable()
        finally:
            pool.close()


def _default_workers() -> int:
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count()
    return min(cores or 1, _MAX_DEFAULT_WORKERS)


def _blocks_to_mix(data: AlignedDatasets, block_rows: int) -> int:
    # Short files make for short blocks, and a window should hold more of those.
    typical_rows = min(block_rows, data.rows // (len(data.edges) - 1))
    blocks = _WINDOW_BYTES // (typical_rows * (data.row_bytes + _INDEX_BYTES))
    return max(blocks, _MIN_WINDOW_BLOCKS)
