"""Runs batches of kernels on one device of this machine, in worker processes."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from progsmith.config import Settings
from progsmith.execution import tasks
from progsmith.execution.devices import Address
from progsmith.execution.health import require_room
from progsmith.execution.outcomes import Failure
from progsmith.execution.running import Timing
from progsmith.execution.selection import open_inventory
from progsmith.execution.steps import begin_attempt, blame
from progsmith.execution.tasks import CheckedFile, Job, Setup
from progsmith.workers import MachineError, Pool, WorkerLost, surviving_kills

TimedBatch = tuple[str, list[list[Timing] | Failure]]
"""The name of a device, and its result for each launch of a batch."""
_MOST_TIMERS = 8  # Each has a thread for every core.


class Testbed:
    """Checks and compiles batches in several workers at once, and times them one at a time."""

    def __init__(self, settings: Settings, choice: str) -> None:
        self._settings, self.workers = settings, settings.workers
        with ExitStack() as stack:
            self._inventory = inventory = stack.enter_context(open_inventory(settings))
            self._threads = ThreadPoolExecutor(self.workers, "progsmith-driver")
            stack.callback(self._threads.shutdown, cancel_futures=True)
            self._oclgrind = inventory.oclgrind() if settings.execution.oclgrind else None
            if self._oclgrind:
                self._inspectors = stack.enter_context(inventory.pool(self._oclgrind, self.workers))
            self.device, tried = inventory.choose(choice)
            self._timers = [stack.enter_context(tried)]
            """Each pool has one worker, so that a batch is timed where it was compiled."""
            for _ in range(
                1, min(self.workers, _MOST_TIMERS) if self.device.address.runtime else 1
            ):
                self._timers.append(stack.enter_context(inventory.timer(self.device)))
            self._checkers = stack.enter_context(inventory.pool(self.device, self.workers))
            self._stack = stack.pop_all()

    def close(self) -> None:
        self._stack.close()

    def installed_devices(self) -> list[str]:
        return [device.name for device in self._inventory.devices]

    def check(self, jobs: Sequence[Job]) -> Future[list[CheckedFile]]:
        return self._threads.submit(self._check, jobs)

    def time(self, batches: Sequence[Sequence[CheckedFile]]) -> Iterator[TimedBatch]:
        for start in range(0, len(batches), len(self._timers)):
            with ExitStack() as stack:
                runs = []
                for timer, files in zip(self._timers, batches[start:], strict=False):
                    timed = [each for each in files if any(kernel.launches for kernel in each)]
                    runs.append(stack.enter_context(self._runs(timer, self.device.address, timed)))
                for future in [self._threads.submit(run, tasks.prepare_batch) for run in runs]:
                    future.result()
                for run in runs:
                    yield self.device.name, run(tasks.time_batch)

    def _check(self, jobs: Sequence[Job]) -> list[CheckedFile]:
        # On one thread no race is left to chance, so a verdict is the same each time.
        with self._runs(self._checkers, self.device.address.serial(), jobs) as run:
            files: list[CheckedFile] = run(tasks.check_batch)
        if self._oclgrind and any(k.verdict.passed for kernels in files for k in kernels):
            with self._runs(self._inspectors, self._oclgrind.address, files) as run:
                files = run(tasks.inspect_batch)
        return files

    @contextmanager
    def _runs(
        self, pool: Pool, address: Address, batch: Sequence[Any]
    ) -> Iterator[Callable[..., Any]]:
        """Yield a function that runs tasks on the batch, all with one journal."""
        folder = self._inventory.folder
        setup = Setup(address, self._settings.execution, self._settings.seed, folder)
        with tempfile.NamedTemporaryFile(dir=folder) as journal:
            yield partial(_run, pool, setup, batch, Path(journal.name))


def _run(
    pool: Pool, setup: Setup, batch: Sequence[Any], journal: Path, task: Callable[..., Any]
) -> Any:
    """Submit the task until it gets through, blaming each loss on the step that caused it."""

    def submit() -> Any:
        begin_attempt(journal)
        return pool.submit(task, setup, batch, journal).result()

    while batch:
        try:
            return surviving_kills(submit)
        except WorkerLost as lost:
            require_room(setup.cache_folder)
            if not blame(journal, lost):
                raise MachineError(f"the OpenCL worker {lost}") from None
    return []
