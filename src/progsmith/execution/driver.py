"""Takes files of kernels to rows of times. A fault in a kernel is that kernel's outcome.

Each file becomes a `Job`. A `Testbed` checks batches of jobs, which finds the launches of their
kernels, and then times those launches. Its workers run `checking` and `tasks`.
"""

import logging
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import chain, islice
from typing import TYPE_CHECKING, Self

from progsmith.arguments import checked
from progsmith.config import Settings
from progsmith.contracts.contract import Contract
from progsmith.contracts.launch import Launch
from progsmith.execution.batches import CheckedFile, Job
from progsmith.execution.devices import Device
from progsmith.execution.jobs import job_for, keeps_meaning
from progsmith.execution.outcomes import Row, Verdict
from progsmith.execution.remote import RayTestbed
from progsmith.execution.rows import rows_of
from progsmith.execution.selection import open_inventory
from progsmith.execution.sources import KernelFile, self_contained
from progsmith.execution.testbed import MOST_BATCH, Testbed, batches_for
from progsmith.progress import Progress, silent

if TYPE_CHECKING:
    from progsmith.analysis.inputs import ProgramFile

logger = logging.getLogger(__name__)


class Driver:
    """Checks and times kernels. Use it in a `with` block. `device` overrides `execution.device`.

    A device that does not work, or a failure of the machine, raises a `ProgsmithError`.
    """

    @checked
    def __init__(self, settings: Settings, device: str | None = None) -> None:
        self._settings = settings
        choice = device or settings.execution.device
        self._testbed = (RayTestbed if settings.cluster else Testbed)(settings, choice)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._testbed.close()

    @property
    def device(self) -> Device:
        return self._testbed.device

    @property
    def device_name(self) -> str:
        return self.device.name

    @property
    def files_at_once(self) -> int:
        """This many files give each worker a full batch."""
        return MOST_BATCH * self._testbed.workers

    def installed_devices(self) -> list[str]:
        """Return the names of the installed devices, in the order of their indices."""
        return self._testbed.installed_devices()

    @checked
    def check(
        self,
        texts: Sequence[str],
        launches: Sequence[Launch | None] | None = None,
        contracts: Sequence[Contract | None] | None = None,
    ) -> Callable[[], list[Verdict]]:
        """Start the check, and give a function that waits for a verdict on each text.

        Of several kernels in a text, the first that fails speaks for it. A launch is replayed.
        A contract spares the analysis, and gives its least launch to a text that has none.
        """
        nothing = [None] * len(texts)
        given = zip(texts, launches or nothing, contracts or nothing, strict=True)
        wait = self.check_jobs([self.job_for(KernelFile("", *each)) for each in given])
        return lambda: [
            min((kernel.verdict for kernel in kernels), key=lambda verdict: verdict.passed)
            for kernels in wait()
        ]

    def time(
        self, files: Iterable["KernelFile | ProgramFile"], *, progress: Progress = silent
    ) -> Iterator[Row]:
        """Yield a row for each run of each kernel at each size, or one for its failure.

        A file that has a launch and no contract is timed with that launch alone. Nothing else
        runs while a kernel is timed.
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
        corpus, sizes = self._settings.corpus, self._settings.execution.sizes
        whole = (f if isinstance(f, KernelFile) else self_contained(f, corpus) for f in files)
        wanted = ((n, file) for n, file in enumerate(whole) if not skip(n, file))
        if not self.device.is_timed:
            logger.warning("%s is a simulator: kernels are checked, not timed", self.device_name)
        progress("Driving kernels", 0, total)
        while some := dict(islice(wanted, self.files_at_once)):
            wait = self.check_jobs([self.job_for(file, sizes) for file in some.values()])
            for rows in self.time_checked(some, wait()):
                yield rows
                progress("Driving kernels", rows[0].instance + 1, total)

    def job_for(self, file: KernelFile, sizes: tuple[int, ...] = ()) -> Job:
        return job_for(file, self._settings.seed, sizes, is_as_proved=self._keeps_meaning)

    @cached_property
    def _keeps_meaning(self) -> bool:
        return keeps_meaning(self._settings.execution.build_options)

    def check_jobs(self, jobs: Sequence[Job]) -> Callable[[], list[CheckedFile]]:
        """Share the jobs among the workers, and give a function that waits for their results."""
        futures = [self._testbed.check(batch) for batch in batches_for(self._testbed.workers, jobs)]
        return lambda: [kernels for future in futures for kernels in future.result()]

    def time_checked(
        self, files: Mapping[int, KernelFile], results: Sequence[CheckedFile]
    ) -> Iterator[list[Row]]:
        """Time the launches that the check found in these numbered files, and yield their rows."""
        batches, numbered = batches_for(self._testbed.workers, results), iter(files.items())
        options = self._settings.execution.build_options
        for batch, (device, timings) in zip(batches, self._testbed.time(batches), strict=True):
            left = iter(timings)
            for kernels in batch:
                instance, file = next(numbered)
                yield list(rows_of(instance, file.name, device, options, kernels, left))


def installed_devices(settings: Settings) -> list[str]:
    """Return the names of the devices. On this machine, none of them has to work."""
    if settings.cluster:
        with Driver(settings) as driver:
            return driver.installed_devices()
    with open_inventory(settings) as inventory:
        return [device.name for device in inventory.devices]
