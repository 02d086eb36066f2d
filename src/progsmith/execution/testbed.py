"""Runs batches of kernels on one device of this machine, in worker processes."""

import math
import os
import tempfile
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from progsmith.config import Settings
from progsmith.contracts.checksums import Checksum
from progsmith.execution import tasks
from progsmith.execution.batches import CheckedFile, Job, Setup
from progsmith.execution.checking import check_batch
from progsmith.execution.devices import Address
from progsmith.execution.health import require_room
from progsmith.execution.outcomes import Failure
from progsmith.execution.running import Timing
from progsmith.execution.selection import open_inventory
from progsmith.execution.steps import begin_attempt, blame
from progsmith.execution.tasks import Place
from progsmith.workers import MachineError, Pool, WorkerLost, surviving_kills

TimedBatch = tuple[str, list[list[Timing] | Failure]]
"""The name of a device, and its result for each launch of a batch."""
TimeRound = Callable[[Collection[Place]], dict[Place, list[Timing] | Failure]]
"""Times these launches briefly."""
Item = TypeVar("Item")

_MOST_TIMERS = 8  # Each has a thread for every core.
LEAST_BATCH, MOST_BATCH = 8, 32  # files, which a worker builds as one program


def batches_for(workers: int, items: Sequence[Item]) -> list[Sequence[Item]]:
    size = min(max(math.ceil(len(items) / workers), LEAST_BATCH), MOST_BATCH)
    return [items[start : start + size] for start in range(0, len(items), size)]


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
            some = batches[start : start + len(self._timers)]
            timed = [[f for f in files if any(kernel.launches for kernel in f)] for files in some]
            with self._prepared(timed) as runs:
                for run in runs:
                    yield self.device.name, run(tasks.time_batch)

    @contextmanager
    def timing_in_rounds(self, files: Sequence[CheckedFile]) -> Iterator[TimeRound]:
        """Build the files once, for rounds between which other testbeds may take their turns."""
        count = min(len(self._timers), math.ceil(len(files) / LEAST_BATCH))
        shares = [
            [kernels if n % count == own else [] for n, kernels in enumerate(files)]
            for own in range(count)
        ]
        with self._prepared(shares) as runs:

            def time_round(wanted: Collection[Place]) -> dict[Place, Any]:
                task = partial(tasks.time_round, wanted=wanted)
                return {k: v for run in runs for k, v in run(task, is_repeatable=True).items()}

            yield time_round
            for run in runs:
                run(tasks.finish_batch)

    def checksums(self, files: Sequence[CheckedFile]) -> Future[list[Checksum | Failure]]:
        def work() -> Any:
            with self._runs(self._checkers, self.device.address.serial(), files) as run:
                return run(tasks.checksum_batch)

        return self._threads.submit(work)

    @contextmanager
    def _prepared(
        self, batches: Sequence[Sequence[CheckedFile]]
    ) -> Iterator[list[Callable[..., Any]]]:
        """Compile each batch in a timer of its own, and yield what runs tasks there."""
        with ExitStack() as stack:
            runs = [
                stack.enter_context(self._runs(timer, self.device.address, files))
                for timer, files in zip(self._timers, batches, strict=False)
            ]
            for future in [self._threads.submit(run, tasks.prepare_batch) for run in runs]:
                future.result()
            yield runs

    def _check(self, jobs: Sequence[Job]) -> list[CheckedFile]:
        # On one thread no race is left to chance, so a verdict is the same each time.
        with self._runs(self._checkers, self.device.address.serial(), jobs) as run:
            files: list[CheckedFile] = run(check_batch)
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
    pool: Pool,
    setup: Setup,
    batch: Sequence[Any],
    journal: Path,
    task: Callable[..., Any],
    *,
    is_repeatable: bool = False,
) -> Any:
    """Submit the task until it gets through, blaming each loss on the step that caused it.

    The journal then forgets the steps of a repeatable task, so that it can take them again.
    """
    length = journal.stat().st_size

    def submit() -> Any:
        begin_attempt(journal)
        result = pool.submit(task, setup, batch, journal).result()
        if is_repeatable:
            os.truncate(journal, length)
        return result

    while batch:
        try:
            return surviving_kills(submit)
        except WorkerLost as lost:
            require_room(setup.cache_folder)
            if not blame(journal, lost):
                raise MachineError(f"the OpenCL worker {lost}") from None
    return []
