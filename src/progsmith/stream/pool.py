"""Threads that work ahead of a consumer, within a bound."""

import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from typing import Any, TypeVar

from progsmith.stream.errors import StreamError

Item = TypeVar("Item")
Result = TypeVar("Result")

_THREAD_NAME = "progsmith-stream"
_CLOSE_SECONDS = 1.0


class ThreadPool:
    """Runs tasks in threads. With no workers, each runs in the caller as it is submitted."""

    def __init__(self, workers: int) -> None:
        self._executor = ThreadPoolExecutor(workers, _THREAD_NAME) if workers else None
        self._unfinished: set[Future] = set()
        self._process = os.getpid()
        self._closed = False

    @property
    def usable(self) -> bool:
        """False once closed, and in a forked child, which has none of the threads."""
        return not self._closed and self._process == os.getpid()

    def check_usable(self) -> None:
        if not self.usable:
            raise StreamError("the stream was closed, or this iterator belongs to another process")

    def submit(self, function: Callable[..., Result], *arguments: Any) -> Future[Result]:
        def task() -> Result:
            self.check_usable()
            return function(*arguments)

        self.check_usable()
        if self._executor is None:
            return _run_now(task)
        try:
            future = self._executor.submit(task)
        except RuntimeError as error:
            raise StreamError(f"the stream was closed or cannot start a thread: {error}") from error
        self._unfinished.add(future)
        future.add_done_callback(self._unfinished.discard)
        return future

    def run_ahead(
        self, function: Callable[[Item], Result], items: Iterator[Item], depth: int, ordered: bool
    ) -> Iterator[Result]:
        """Like `map`, but never more than `depth` items past the oldest one not yet yielded."""
        pending: dict[Future[Result], int] = {}
        number, exhausted = 0, False
        failure: StreamError | None = None
        while True:
            while not exhausted and number < next(iter(pending.values()), number) + depth:
                try:
                    pending[self.submit(function, next(items))] = number
                    number += 1
                except StopIteration:
                    exhausted = True
                except StreamError as error:
                    # What came before the failure is still good, and is delivered first.
                    failure, exhausted = error, True
            if not pending:
                break
            future = next(iter(pending))
            if not ordered:
                future = min(wait(pending, None, FIRST_COMPLETED).done, key=pending.__getitem__)
            del pending[future]
            yield future.result()
        if failure:
            raise failure

    def close(self) -> None:
        """Fail the tasks that have not begun, and wait briefly for the others."""
        was_usable, self._closed = self.usable, True
        if was_usable and self._executor:
            self._executor.shutdown(wait=False)
            # The garbage collector can close a pool from one of the pool's own threads.
            from_worker = threading.current_thread().name.startswith(_THREAD_NAME)
            if not from_worker and not wait(self._unfinished.copy(), _CLOSE_SECONDS).not_done:
                self._executor.shutdown()


def _run_now(task: Callable[[], Result]) -> Future[Result]:
    future: Future[Result] = Future()
    try:
        future.set_result(task())
    except StreamError as error:
        future.set_exception(error)
    return future
