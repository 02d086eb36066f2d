"""Times kernels on two devices under the same launches."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from itertools import islice

from progsmith import __version__
from progsmith.config import Settings
from progsmith.execution.batches import BATCH, AnyStation, require_device, start_checks, timed_files
from progsmith.execution.outcomes import Outcome, Row
from progsmith.execution.sources import KernelFile
from progsmith.execution.tasks import Checked, Job
from progsmith.progress import Progress
from progsmith.store import digest_of
from progsmith.store.cache import DiskCache


def time_on_both(
    stations: Sequence[AnyStation],
    files: Sequence[KernelFile],
    settings: Settings,
    purpose: str,
    progress: Progress,
) -> tuple[list[Row], list[Row]]:
    """Return each device's rows, reusing those of an earlier call with the same `purpose`."""
    execution = settings.execution.model_dump(mode="json", exclude={"device"})
    setup = [__version__, purpose, execution, settings.seed, [s.device.name for s in stations]]
    keys = [digest_of(setup, file.name, file.text) for file in files]
    with DiskCache(settings.work_dir / "cache" / "timings.sqlite") as cache:
        known = {n: rows for n, key in enumerate(keys) if (rows := cache.get(key))}
        wanted = ((n, file) for n, file in enumerate(files) if n not in known)
        progress("Driving kernels", len(known), len(files))
        while wave := dict(islice(wanted, BATCH * stations[0].workers)):
            for n, *both in zip(wave, *_time_wave(stations, wave, settings), strict=True):
                for rows, station in zip(both, stations, strict=True):
                    require_device(rows[0], station.device.name)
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
    stations: Sequence[AnyStation], files: dict[int, KernelFile], settings: Settings
) -> list[Iterator[list[Row]]]:
    """The first device derives the launches, within the limits of both. The second replays them."""
    one, other = stations
    sizes, options = settings.execution.sizes, settings.execution.build_options
    jobs = [Job(file.text, sizes=sizes, peers=(other.device,)) for file in files.values()]
    derived = start_checks(one, jobs)()
    replays = [
        Job(job.text, tuple(k.verdict.launch for k in kernels if k.verdict.launch))
        for job, kernels in zip(jobs, derived, strict=True)
    ]
    replayed = start_checks(other, replays)()
    first = list(timed_files(one, files, list(map(_shared, derived, replayed, derived)), options))
    second = timed_files(other, files, list(map(_shared, replayed, derived, derived)), options)
    return [iter(first), second]


def _shared(own: list[Checked], theirs: list[Checked], derived: list[Checked]) -> list[Checked]:
    """A kernel is timed only if it passed on both devices."""
    passed = {kernel.verdict.kernel for kernel in theirs if kernel.verdict.passed}
    launches = {k.verdict.kernel: k.launches for k in derived if k.verdict.kernel in passed}
    return [
        replace(k, launches=launches.get(k.verdict.kernel, {}) if k.verdict.passed else {})
        for k in own
    ]
