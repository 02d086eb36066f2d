"""Checks and times kernels in worker processes. A fault in a kernel is that kernel's outcome."""

import math
import os
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property
from itertools import chain, groupby, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar

from progsmith.config import Settings
from progsmith.errors import ToolchainError
from progsmith.execution import devices, tasks
from progsmith.execution.building import Source
from progsmith.execution.launch import Launch
from progsmith.execution.outcomes import Failure, Row, Verdict
from progsmith.execution.sources import KernelFile, self_contained
from progsmith.execution.steps import blame
from progsmith.execution.tasks import Checked, Job, Order, Setup
from progsmith.progress import Progress, silent
from progsmith.workers import Pool, WorkerLost

if TYPE_CHECKING:
    from progsmith.analysis.inputs import ProgramFile

Result = TypeVar("Result")
_BATCH = 32
_LEAST_BATCH = 8
_BYTES_FOR_A_THREAD = 128 << 20  # its stack, and its arena for malloc


class Driver:
    """Use it in a `with` block. `device` overrides the setting `execution.device`."""

    def __init__(self, settings: Settings, device: str | None = None) -> None:
        self._settings = settings
        self._device = (device or settings.execution.device).strip()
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

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._stack.close()

    @cached_property
    def device_name(self) -> str:
        return self._describe(self._timers).name

    def installed_devices(self) -> list[str]:
        """The names of the installed devices, in the order of their indices."""
        with Pool(1, timeout_seconds=120, memory_bytes=None) as pool:
            return pool.submit(devices.list_devices, self._folder).result()

    def check(
        self, texts: Sequence[str], launches: Sequence[Launch | None] | None = None
    ) -> Callable[[], list[Verdict]]:
        """Start the check, and give a function that waits for a verdict on each text.

        Of several kernels in a text, the first that fails speaks for it. A launch is replayed.
        """
        pairs = zip(texts, launches or [None] * len(texts), strict=True)
        wait = self._start([Job(text, launch) for text, launch in pairs])
        return lambda: [
            min((kernel.verdict for kernel in kernels), key=lambda verdict: verdict.passed)
            for kernels in wait()
        ]

    def time(
        self, files: Iterable["KernelFile | ProgramFile"], *, progress: Progress = silent
    ) -> Iterator[Row]:
        """A row for each run of each kernel at each size, or one for its failure, file by file.

        A file that has a launch is timed with that alone. Nothing else runs while one is timed.
        """
        return chain.from_iterable(self.time_by_file(files, progress=progress))

    def time_by_file(
        self,
        files: Iterable["KernelFile | ProgramFile"],
        *,
        skip: Callable[[int, KernelFile], bool] = lambda instance, file: False,
        progress: Progress = silent,
    ) -> Iterator[list[Row]]:
        total = len(files) if isinstance(files, Sequence) else None
        name, corpus = self.device_name, self._settings.corpus
        whole = (f if isinstance(f, KernelFile) else self_contained(f, corpus) for f in files)
        wanted = ((n, file) for n, file in enumerate(whole) if not skip(n, file))
        progress("Driving kernels", 0, total)
        while wave := dict(islice(wanted, _BATCH * self._settings.workers)):
            sizes = self._settings.execution.sizes
            checked = self._start([Job(file.text, file.launch, sizes) for file in wave.values()])()
            entries = list(zip(wave.items(), checked, strict=True))
            for start in range(0, len(entries), _BATCH):
                batch = entries[start : start + _BATCH]
                rows = self._timed_rows(name, batch)
                yield from (list(own) for _, own in groupby(rows, lambda row: row.instance))
                progress("Driving kernels", batch[-1][0][0] + 1, total)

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

    def _start(self, jobs: Sequence[Job]) -> Callable[[], list[list[Checked]]]:
        size = min(max(math.ceil(len(jobs) / self._settings.workers), _LEAST_BATCH), _BATCH)
        futures: list[Future[list[list[Checked]]]] = [
            self._threads.submit(self._check, jobs[start : start + size])
            for start in range(0, len(jobs), size)
        ]
        return lambda: [kernels for future in futures for kernels in future.result()]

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

    def _timed_rows(
        self, device: str, batch: Sequence[tuple[tuple[int, KernelFile], list[Checked]]]
    ) -> Iterator[Row]:
        orders = [
            Order(Source(instance, file.text, kernels[0].names), launches)
            for (instance, file), kernels in batch
            if (launches := tuple(launch for kernel in kernels for launch in kernel.launches))
        ]
        results = iter(self._finish(self._timers, self._device, tasks.time_batch, orders))
        for (instance, file), kernels in batch:
            for kernel in kernels:
                row = Row(
                    instance=instance,
                    device=device,
                    build_opts=self._settings.execution.build_options,
                    kernel=kernel.verdict.kernel,
                    outcome=kernel.verdict.outcome,
                    file=file.name,
                    detail=kernel.verdict.detail,
                )
                if not kernel.launches:
                    yield _sized(row, kernel.verdict.launch)
                for launch in kernel.launches:
                    yield from _runs(_sized(row, launch), next(results))


def _overruled(kernel: Checked, finding: Failure | None) -> Checked:
    if not finding:
        return kernel
    detail = finding.detail if "Oclgrind" in finding.detail else f"Oclgrind: {finding.detail}"
    return Checked(replace(kernel.verdict, outcome=finding.outcome, detail=detail), kernel.names)


def _sized(row: Row, launch: Launch | None) -> Row:
    if not launch:
        return row
    return replace(
        row,
        global_size=launch.work_items,
        local_size=math.prod(launch.local_size),
        global_shape="x".join(map(str, launch.global_size)),
        local_shape="x".join(map(str, launch.local_size)),
    )


def _runs(row: Row, result: "list[tasks.Timing] | Failure") -> Iterator[Row]:
    if isinstance(result, Failure):
        yield replace(row, outcome=result.outcome, detail=result.detail)
        return
    for timing in result:
        yield replace(
            row,
            work_item_local_mem_size=timing.local_bytes,
            work_item_private_mem_size=timing.private_bytes,
            transferred_bytes=timing.transferred_bytes,
            transfer_time_ns=timing.transfer_ns,
            kernel_time_ns=timing.kernel_ns,
        )
