"""Checks and times kernels in worker processes. A fault in a kernel is that kernel's outcome."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import TYPE_CHECKING, Self

from progsmith.arguments import checked
from progsmith.config import Settings
from progsmith.contracts.launch import Launch
from progsmith.execution.batches import BATCH, open_station, start_checks, timed_files
from progsmith.execution.outcomes import Row, Verdict
from progsmith.execution.sources import KernelFile, self_contained
from progsmith.execution.tasks import Job
from progsmith.progress import Progress, silent

if TYPE_CHECKING:
    from progsmith.analysis.inputs import ProgramFile

logger = logging.getLogger(__name__)


class Driver:
    """Use it in a `with` block. `device` overrides the setting `execution.device`.

    A device that does not work, or a failure of the machine, raises a `ProgsmithError`.
    """

    @checked
    def __init__(self, settings: Settings, device: str | None = None) -> None:
        self._settings = settings
        self._station = open_station(settings, device or settings.execution.device)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._station.close()

    @property
    def device_name(self) -> str:
        return self._station.device.name

    def installed_devices(self) -> list[str]:
        """The names of the installed devices, in the order of their indices."""
        return self._station.installed_devices()

    @checked
    def check(
        self, texts: Sequence[str], launches: Sequence[Launch | None] | None = None
    ) -> Callable[[], list[Verdict]]:
        """Start the check, and give a function that waits for a verdict on each text.

        Of several kernels in a text, the first that fails speaks for it. A launch is replayed.
        """
        pairs = zip(texts, launches or [None] * len(texts), strict=True)
        wait = start_checks(self._station, [_job(text, launch) for text, launch in pairs])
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
        execution, station = self._settings.execution, self._station
        if not station.device.is_timed:
            logger.warning("%s is a simulator: kernels are checked, not timed", self.device_name)
        progress("Driving kernels", 0, total)
        while wave := dict(islice(wanted, BATCH * station.workers)):
            jobs = [_job(file.text, file.launch, execution.sizes) for file in wave.values()]
            results = start_checks(station, jobs)()
            for rows in timed_files(station, wave, results, execution.build_options):
                yield rows
                progress("Driving kernels", rows[0].instance + 1, total)


def _job(text: str, launch: Launch | None, sizes: tuple[int, ...] = ()) -> Job:
    return Job(text, (launch,) if launch else (), sizes)
