"""Times kernels on two devices under the same launches."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from itertools import islice

from progsmith import __version__
from progsmith.config import Settings
from progsmith.execution.driver import Driver
from progsmith.execution.outcomes import Outcome, Row
from progsmith.execution.rows import require_device
from progsmith.execution.sources import KernelFile
from progsmith.execution.tasks import CheckedFile, Job
from progsmith.progress import Progress
from progsmith.store import digest_of
from progsmith.store.cache import DiskCache


def time_on_both(
    drivers: Sequence[Driver],
    files: Sequence[KernelFile],
    settings: Settings,
    purpose: str,
    progress: Progress,
) -> tuple[list[Row], list[Row]]:
    """Return each device's rows, reusing those of an earlier call with the same `purpose`."""
    execution = settings.execution.model_dump(mode="json", exclude={"device"})
    setup = [__version__, purpose, execution, settings.seed, [d.device.name for d in drivers]]
    keys = [digest_of(setup, f.name, f.text, f.contract and f.contract.to_json()) for f in files]
    with DiskCache(settings.work_dir / "cache" / "timings.sqlite") as cache:
        known = {n: rows for n, key in enumerate(keys) if (rows := cache.get(key))}
        wanted = ((n, file) for n, file in enumerate(files) if n not in known)
        progress("Driving kernels", len(known), len(files))
        while wave := dict(islice(wanted, drivers[0].files_at_once)):
            for n, *both in zip(wave, *_time_wave(drivers, wave, settings), strict=True):
                for rows, driver in zip(both, drivers, strict=True):
                    require_device(rows[0], driver.device.name)
                known[n] = [list(map(asdict, rows)) for rows in both]
                cache.put(keys[n], known[n])
                progress("Driving kernels", len(known), len(files))
    first, second = (
        [
            Row(**row | {"instance": n, "outcome": Outcome(row["outcome"])})
            for n in sorted(known)
            for row in known[n][side]
        ]
        for side in (0, 1)
    )
    return first, second


def _time_wave(
    drivers: Sequence[Driver], files: dict[int, KernelFile], settings: Settings
) -> list[Iterator[list[Row]]]:
    """The first device derives the launches, within the limits of both. The second replays them."""
    one, other = drivers
    sizes = settings.execution.sizes
    # A launch that stands alone has only one size.
    growing = (file if file.contract else replace(file, launch=None) for file in files.values())
    jobs = [replace(one.job_for(file, sizes), peers=(other.device,)) for file in growing]
    derived = one.check_jobs(jobs)()
    replayed = other.check_jobs(list(map(_replay, jobs, derived)))()
    first = list(one.time_checked(files, list(map(_shared, derived, replayed, derived))))
    second = other.time_checked(files, list(map(_shared, replayed, derived, derived)))
    return [iter(first), second]


def _replay(job: Job, derived: CheckedFile) -> Job:
    launches = tuple(kernel.verdict.launch for kernel in derived if kernel.verdict.launch)
    return Job(job.text, launches, contract=job.contract if launches == job.launches else None)


def _shared(own: CheckedFile, theirs: CheckedFile, derived: CheckedFile) -> CheckedFile:
    """A kernel is timed only if it passed on both devices."""
    passed = {kernel.verdict.kernel for kernel in theirs if kernel.verdict.passed}
    launches = {k.verdict.kernel: k.launches for k in derived if k.verdict.kernel in passed}
    return [
        replace(k, launches=launches.get(k.verdict.kernel, {}) if k.verdict.passed else {})
        for k in own
    ]
