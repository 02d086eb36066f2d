"""The worker processes that check and time batches of kernels on this machine."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from progsmith.config import Settings
from progsmith.execution import tasks
from progsmith.execution.devices import Address
from progsmith.execution.health import require_room
from progsmith.execution.outcomes import Failure
from progsmith.execution.running import Timing
from progsmith.execution.selection import Inventory
from progsmith.execution.steps import begin_attempt, blame
from progsmith.execution.tasks import Checked, Job, Order, Setup
from progsmith.workers import MachineError, Pool, WorkerLost, surviving_kills

Result = TypeVar("Result")
Timed = tuple[str, list[list[Timing] | Failure]]
"""The name of a device, and its result for each launch of a batch."""


@contextmanager
def open_inventory(settings: Settings) -> Iterator[Inventory]:
    """This machine's devices, with a folder for their compilers that is removed afterwards."""
    (parent := settings.work_dir / "cache" / "opencl").mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=parent, ignore_cleanup_errors=True) as folder:
        yield Inventory(Path(folder).resolve(), settings.execution)


class Station:
    def __init__(self, settings: Settings, choice: str) -> None:
        self._settings, self.workers = settings, settings.workers
        with ExitStack() as stack:
            self._inventory = inventory = stack.enter_context(open_inventory(settings))
            self._threads = ThreadPoolExecutor(self.workers, "progsmith-driver")
            stack.callback(self._threads.shutdown, cancel_futures=True)
            self._oclgrind = inventory.oclgrind() if settings.execution.oclgrind else None
            if self._oclgrind:
                self._inspectors = stack.enter_context(inventory.pool(self._oclgrind, self.workers))
            self.device, self._timers = inventory.choose(choice)
            stack.enter_context(self._timers)
            self._checkers = stack.enter_context(inventory.pool(self.device, self.workers))
            self._stack = stack.pop_all()

    def close(self) -> None:
        self._stack.close()

    def installed_devices(self) -> list[str]:
        """The names of the installed devices, in the order of their indices."""
        return [device.name for device in self._inventory.devices]

    def check(self, jobs: Sequence[Job]) -> Future[list[list[Checked]]]:
        return self._threads.submit(self._check, jobs)

    def time(self, batches: Sequence[Sequence[Order]]) -> Iterator[Timed]:
        device = self.device
        for orders in batches:
            yield device.name, self._finish(self._timers, device.address, tasks.time_batch, orders)

    def _check(self, jobs: Sequence[Job]) -> list[list[Checked]]:
        # On one thread no race is left to chance, so a verdict is the same each time.
        serial = self.device.address.serial()
        checked = self._finish(self._checkers, serial, tasks.check_batch, jobs)
        if not self._oclgrind:
            return checked
        orders = [
            Order(kernels[0].source(n, job.text), launches)
            for n, (job, kernels) in enumerate(zip(jobs, checked, strict=True))
            if (
                launches := tuple(v.launch for k in kernels if (v := k.verdict).passed and v.launch)
            )
        ]
        findings = iter(
            self._finish(self._inspectors, self._oclgrind.address, tasks.inspect_batch, orders)
        )
        return [
            [_overruled(k, next(findings)) if k.verdict.passed else k for k in kernels]
            for kernels in checked
        ]

    def _finish(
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


def _overruled(kernel: Checked, finding: Failure | None) -> Checked:
    if not finding:
        return kernel
    detail = finding.detail if "Oclgrind" in finding.detail else f"Oclgrind: {finding.detail}"
    verdict = replace(kernel.verdict, outcome=finding.outcome, detail=detail)
    return replace(kernel, verdict=verdict, launches={})
