"""The worker processes that check and time batches of kernels on this machine."""

import math
import os
import tempfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from progsmith.config import Settings
from progsmith.errors import ToolchainError
from progsmith.execution import devices, tasks
from progsmith.execution.building import Source
from progsmith.execution.outcomes import Failure
from progsmith.execution.steps import blame
from progsmith.execution.tasks import Checked, Job, Order, Setup
from progsmith.workers import Pool, WorkerLost

Result = TypeVar("Result")
Timed = tuple[str, list[list[tasks.Timing] | Failure]]
"""The name of a device, and its result for each launch of a batch."""
_BYTES_FOR_A_THREAD = 128 << 20  # its stack, and its arena for malloc


class Station:
    def __init__(self, settings: Settings, device: str) -> None:
        self._settings, self._device, self.workers = settings, device, settings.workers
        if settings.execution.oclgrind:
            devices.oclgrind_library()
        with ExitStack() as stack:
            (parent := settings.work_dir / "cache" / "opencl").mkdir(parents=True, exist_ok=True)
            folder = tempfile.TemporaryDirectory(dir=parent, ignore_cleanup_errors=True)
            self._folder = Path(stack.enter_context(folder)).resolve()
            self._threads = ThreadPoolExecutor(settings.workers, "progsmith-driver")
            stack.callback(self._threads.shutdown, cancel_futures=True)
            self._start_pools(stack)
            self._stack = stack.pop_all()

    def close(self) -> None:
        self._stack.close()

    @cached_property
    def device_name(self) -> str:
        return self._describe(self._timers).name

    def installed_devices(self) -> list[str]:
        """The names of the installed devices, in the order of their indices."""
        with Pool(1, timeout_seconds=120, memory_bytes=None) as pool:
            return pool.submit(devices.list_devices, self._folder).result()

    def check(self, jobs: Sequence[Job]) -> Future[list[list[Checked]]]:
        return self._threads.submit(self._check, jobs)

    def time(self, batches: Sequence[Sequence[Order]]) -> Iterator[Timed]:
        for orders in batches:
            name = self.device_name
            yield name, self._finish(self._timers, self._device, tasks.time_batch, orders)

    def _start_pools(self, stack: ExitStack) -> None:
        def pool(workers: int, memory_bytes: int | None) -> Pool:
            # The workers limit each step's time themselves.
            made = Pool(workers, timeout_seconds=math.inf, memory_bytes=memory_bytes)
            return stack.enter_context(made)

        workers, memory = self._settings.workers, self._settings.execution.memory_mib << 20
        if not (is_pocl := devices.names_pocl(self._device)):
            with Pool(1, timeout_seconds=120, memory_bytes=None) as probe:
                is_pocl = self._describe(probe).is_pocl
        # A GPU's driver reserves more address space than any limit would allow.
        threads = (os.cpu_count() or 1) * _BYTES_FOR_A_THREAD
        self._timers = pool(1, memory + threads if is_pocl else None)
        self._checkers = pool(workers, memory) if is_pocl else pool(1, None)
        self._inspectors = pool(workers, memory)
        # On one thread no race is left to chance, so a verdict is the same each time.
        self._checking_device = devices.SERIAL if is_pocl else self._device

    def _describe(self, pool: Pool) -> devices.Description:
        return pool.submit(
            devices.describe, self._device, self._folder, timeout_seconds=120
        ).result()

    def _check(self, jobs: Sequence[Job]) -> list[list[Checked]]:
        checked = self._finish(self._checkers, self._checking_device, tasks.check_batch, jobs)
        if not self._settings.execution.oclgrind:
            return checked
        orders = [
            Order(Source(n, job.text, kernels[0].names), launches)
            for n, (job, kernels) in enumerate(zip(jobs, checked, strict=True))
            if (
                launches := tuple(v.launch for k in kernels if (v := k.verdict).passed and v.launch)
            )
        ]
        findings = iter(
            self._finish(self._inspectors, devices.OCLGRIND, tasks.inspect_batch, orders)
        )
        return [
            [_overruled(k, next(findings)) if k.verdict.passed else k for k in kernels]
            for kernels in checked
        ]

    def _finish(
        self, pool: Pool, device: str, task: Callable[..., list[Result]], batch: Sequence[Any]
    ) -> list[Result]:
        """Submit the task until it gets through, blaming each loss on the step that caused it."""
        setup = Setup(device, self._settings.execution, self._settings.seed, self._folder)
        with tempfile.NamedTemporaryFile(dir=self._folder) as file:
            journal = Path(file.name)
            while batch:
                try:
                    return pool.submit(task, setup, batch, journal).result()
                except WorkerLost as lost:
                    if not blame(journal, lost):
                        raise ToolchainError(f"the OpenCL worker {lost}") from None
        return []


def _overruled(kernel: Checked, finding: Failure | None) -> Checked:
    if not finding:
        return kernel
    detail = finding.detail if "Oclgrind" in finding.detail else f"Oclgrind: {finding.detail}"
    return Checked(replace(kernel.verdict, outcome=finding.outcome, detail=detail), kernel.names)
