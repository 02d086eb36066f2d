"""A pool of worker processes. A thread waits on each busy one, so callers never do."""

import pickle
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from itertools import chain, starmap
from typing import Any, Self, TypeVar

from progsmith.workers.losses import WorkerLost, surviving_kills
from progsmith.workers.process import Worker

DEFAULT_MEMORY_BYTES = 4 << 30
Result = TypeVar("Result")


class Pool:
    """Runs functions in up to `workers` processes, which start when they are first needed.

    A task that hangs, crashes or runs out of memory fails its own future with `WorkerLost`, and
    its process is replaced. The memory limit holds for a worker and for each process it starts.
    With `fork`, a worker only imports a task's modules, and runs it in a fork. Each task then has
    a clean process, which frees its memory and its GPU as it ends, and torch is imported once.
    """

    def __init__(
        self,
        workers: int,
        *,
        timeout_seconds: float,
        memory_bytes: int | None = DEFAULT_MEMORY_BYTES,
        fork: bool = False,
    ) -> None:
        self.workers = workers
        self._timeout_seconds = timeout_seconds
        self._memory_bytes = memory_bytes
        self._fork = fork
        self._threads = ThreadPoolExecutor(workers, thread_name_prefix="progsmith-pool")
        self._lock = threading.Lock()
        self._idle: list[Worker] = []
        self._busy: set[Worker] = set()
        self._closed = False

    def submit(
        self, function: Callable[..., Result], *args: Any, timeout_seconds: float | None = None
    ) -> Future[Result]:
        """Queue a call, without waiting. Its time limit counts from when the call begins.

        The function must be importable from a module other than `__main__`.
        """
        if timeout_seconds is None:
            timeout_seconds = self._timeout_seconds
        return self._threads.submit(self._run, pickle.dumps((function, args)), timeout_seconds)

    def close(self) -> None:
        """Stop at once: queued tasks are cancelled, and running ones are lost."""
        self._threads.shutdown(wait=False, cancel_futures=True)
        with self._lock:
            self._closed = True
            for worker in self._busy:
                worker.kill()
        self._threads.shutdown()
        while self._idle:
            self._idle.pop().close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _run(self, task: bytes, timeout_seconds: float) -> Any:
        worker = self._take()
        try:
            return pickle.loads(worker.run(task, timeout_seconds))
        finally:
            with self._lock:
                self._busy.remove(worker)
                self._idle.append(worker)

    def _take(self) -> Worker:
        with self._lock:
            if self._closed:
                raise WorkerLost("killed", "the pool was closed")
            while self._idle and not self._idle[-1].is_alive():
                self._idle.pop().close()
            worker = self._idle.pop() if self._idle else Worker(self._memory_bytes, self._fork)
            self._busy.add(worker)
            return worker


def results_of(
    pool: Pool, function: Callable[..., Result], calls: Iterable[Sequence[Any]]
) -> Iterator[Result | WorkerLost]:
    """Queue all the calls, and yield in order the result of each, or the loss that it caused."""

    def result(start: Callable[[], Future[Result]], first: Future[Result]) -> Result | WorkerLost:
        tries = chain([first], iter(start, None))
        try:
            return surviving_kills(lambda: next(tries).result())
        except WorkerLost as lost:
            return lost

    starts = [partial(pool.submit, function, *arguments) for arguments in calls]
    return starmap(result, [(start, start()) for start in starts])
