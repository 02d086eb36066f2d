"""Checks and times kernels in worker processes. A fault in a kernel is that kernel's outcome."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, groupby, islice
from typing import TYPE_CHECKING, Self

from progsmith.config import Settings
from progsmith.execution import tasks
from progsmith.execution.building import Source
from progsmith.execution.launch import Launch
from progsmith.execution.outcomes import Failure, Row, Verdict
from progsmith.execution.remote import RemoteStations
from progsmith.execution.sources import KernelFile, self_contained
from progsmith.execution.station import Station
from progsmith.execution.tasks import Checked, Job, Order
from progsmith.progress import Progress, silent

if TYPE_CHECKING:
    from progsmith.analysis.inputs import ProgramFile

Batch = Sequence[tuple[tuple[int, KernelFile], list[Checked]]]
"""Numbered files, each with its checked kernels."""
_BATCH = 32
_LEAST_BATCH = 8


class Driver:
    """Use it in a `with` block. `device` overrides the setting `execution.device`."""

    def __init__(self, settings: Settings, device: str | None = None) -> None:
        self._settings = settings
        device = (device or settings.execution.device).strip()
        self._station = (RemoteStations if settings.cluster else Station)(settings, device)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._station.close()

    @property
    def device_name(self) -> str:
        return self._station.device_name

    def installed_devices(self) -> list[str]:
        """The names of the installed devices, in the order of their indices."""
        return self._station.installed_devices()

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
        corpus = self._settings.corpus
        whole = (f if isinstance(f, KernelFile) else self_contained(f, corpus) for f in files)
        wanted = ((n, file) for n, file in enumerate(whole) if not skip(n, file))
        progress("Driving kernels", 0, total)
        while wave := dict(islice(wanted, _BATCH * self._station.workers)):
            sizes = self._settings.execution.sizes
            checked = self._start([Job(file.text, file.launch, sizes) for file in wave.values()])()
            entries = list(zip(wave.items(), checked, strict=True))
            batches = [entries[start : start + _BATCH] for start in range(0, len(entries), _BATCH)]
            timed = self._station.time(list(map(_orders, batches)))
            for batch, (device, results) in zip(batches, timed, strict=True):
                rows = self._timed_rows(device, batch, iter(results))
                yield from (list(own) for _, own in groupby(rows, lambda row: row.instance))
                progress("Driving kernels", batch[-1][0][0] + 1, total)

    def _start(self, jobs: Sequence[Job]) -> Callable[[], list[list[Checked]]]:
        size = min(max(math.ceil(len(jobs) / self._station.workers), _LEAST_BATCH), _BATCH)
        futures = [
            self._station.check(jobs[start : start + size]) for start in range(0, len(jobs), size)
        ]
        return lambda: [kernels for future in futures for kernels in future.result()]

    def _timed_rows(
        self, device: str, batch: Batch, results: Iterator["list[tasks.Timing] | Failure"]
    ) -> Iterator[Row]:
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


def _orders(batch: Batch) -> list[Order]:
    return [
        Order(Source(instance, file.text, kernels[0].names), launches)
        for (instance, file), kernels in batch
        if (launches := tuple(launch for kernel in kernels for launch in kernel.launches))
    ]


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
