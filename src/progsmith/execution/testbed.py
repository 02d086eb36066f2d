"""Runs batches of kernels on one device of this machine, in worker processes."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import Any, TypeVar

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

Result = TypeVar("Result")
TimedBatch = tuple[str, list[list[Timing] | Failure]]
"""The name of a device, and its result for each launch of a batch."""


class Testbed:
    """Checks batches in several workers at once, and times them in one other."""

    def __init__(self, settings: Settings, choice: str) -> None:
        self._settings, self.workers = settings, settings.workers
        with ExitStack() as stack:
            self._inventory = inventory = stack.enter_context(open_inventory(settings))
            self._threads = ThreadPoolExecutor(self.workers, "progsmith-driver")
            stack.callback(self._threads.shutdown, cancel_futures=True)
            self._oclgrind = inventory.oclgrind() if settings.execution.oclgrind else None
            if self._oclgrind:
                self._inspectors = stack.enter_context(inventory.pool(self._oclgrind, self.workers))
            self.device, self._timer = inventory.choose(choice)
            stack.enter_context(self._timer)
            self._checkers = stack.enter_context(inventory.pool(self.device, self.workers))
            self._stack = stack.pop_all()

    def close(self) -> None:
        self._stack.close()

    def installed_devices(self) -> list[str]:
        return [device.name for device in self._inventory.devices]

    def check(self, jobs: Sequence[Job]) -> Future[list[CheckedFile]]:
        return self._threads.submit(self._check, jobs)

    def time(self, batches: Sequence[Sequence[CheckedFile]]) -> Iterator[TimedBatch]:
        name, address = self.device.name, self.device.address
        for files in batches:
            timed = [kernels for kernels in files if any(kernel.launches for kernel in kernels)]
            yield name, self._run(self._timer, address, tasks.time_batch, timed)

    def _check(self, jobs: Sequence[Job]) -> list[CheckedFile]:
        # On one thread no race is left to chance, so a verdict is the same each time.
        files = self._run(self._checkers, self.device.address.serial(), tasks.check_batch, jobs)
        if not (self._oclgrind and any(k.verdict.passed for kernels in files for k in kernels)):
            return files
        return self._run(self._inspectors, self._oclgrind.address, tasks.inspect_batch, files)

    def _run(
        self, pool: Pool, address: Address, task: Callable[..., list[Result]], batch: Sequence[Any]
    ) -> list[Result]:
        """Submit the task until it gets through, blaming each loss on the step that caused it."""
        folder = self._inventory.folder
        setup = Setup(address, self._settings.execution, self._settings.seed, folder)

        def submit() -> list[Result]:
            begin_attempt(journal)
            return pool.submit(task, setup, batch, journal).result()

        with tempfile.NamedTemporaryFile(dir=folder) as file:
            journal = Path(file.name)
            while batch:
                try:
                    return surviving_kills(submit)
                except WorkerLost as lost:
                    require_room(folder)
                    if not blame(journal, lost):
                        raise MachineError(f"the OpenCL worker {lost}") from None
        return []
