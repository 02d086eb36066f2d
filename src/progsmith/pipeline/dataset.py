"""Measures kernels' features, and times them under several choices, for the evaluation to read."""

import logging
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

from pydantic import TypeAdapter

from progsmith import __version__
from progsmith.analysis.features.table import measure_files
from progsmith.analysis.inputs import ProgramFile
from progsmith.config import Settings
from progsmith.config.unused import warn_unused
from progsmith.errors import SettingsError, SourceError
from progsmith.execution import KernelFile, Outcome, read_kernel_files
from progsmith.execution.batches import Job
from progsmith.execution.choices import Choice, every_choice
from progsmith.execution.comparison import Comparison, MeasuredFile, MeasuredKernel
from progsmith.execution.driver import installed_devices
from progsmith.execution.jobs import (
    keeps_meaning,
    read_launches,
    sized_jobs,
    warn_of_unused_scalars,
)
from progsmith.execution.remote import RayComparison
from progsmith.pipeline.dataset_table import Row, check_destination, row_of
from progsmith.progress import Progress, silent
from progsmith.store import DiskCache, digest_of
from progsmith.store.tables import write_table

logger = logging.getLogger(__name__)

_STORED = TypeAdapter(MeasuredFile)
_STORED_VERSION = 2


@dataclass(frozen=True)
class DatasetRequest:
    """Says what to compare, and what the user fixes of the launches."""

    cpu: str | None = None
    gpu: str | None = None
    devices: Sequence[str] = ()
    work_groups: Sequence[int] = ()
    build_options: Sequence[str] = ()
    scalars: Mapping[str, float] = field(default_factory=dict)
    launches: Sequence[Path] = ()

    def with_devices(self, settings: Settings) -> Self:
        """By default a CPU meets a GPU, but work-groups and options are compared on one device."""
        if self.devices and (self.cpu or self.gpu):
            raise SettingsError("give --device, or --cpu and --gpu, but not both")
        has_others = max(len(self.work_groups), len(self.build_options)) > 1
        if has_others and not (self.devices or self.cpu or self.gpu):
            return replace(self, devices=[settings.execution.device])
        if self.devices != [settings.execution.device]:
            warn_unused("--device, or --cpu and --gpu, name the devices", "execution.device")
        if self.devices:
            return self
        if self.gpu or any(name.startswith("GPU|") for name in installed_devices(settings)):
            return replace(self, cpu=self.cpu or "cpu", gpu=self.gpu or "GPU|")
        logger.warning("there is no GPU, so all the processor's cores stand in for one")
        return replace(self, cpu=self.cpu or "cpu:basic", gpu="cpu")

    def choices(self, settings: Settings) -> list[Choice]:
        own, shared = self.with_devices(settings), settings.execution.build_options
        devices = [(each, each) for each in own.devices]
        options = [(each, f"{shared} {each}".strip()) for each in self.build_options or [""]]
        pair = [("cpu", str(own.cpu)), ("gpu", str(own.gpu))]
        return every_choice(devices or pair, options, self.work_groups)


@dataclass(frozen=True)
class Remark:
    file: str
    kernel: str
    reason: str


@dataclass(frozen=True)
class DatasetReport:
    out: Path | None
    rows: int
    kernels: int
    devices: Sequence[str]
    """That of each choice."""
    outcomes: Sequence[dict[str, int]]
    """Of all the kernels, under each choice."""
    failures: Sequence[Remark] = ()
    """The kernels that lack rows."""
    smaller: Sequence[Remark] = ()
    """The kernels that could not take a size that was asked for."""
    choices: Sequence[str] = ()
    wins: Sequence[int] = ()
    """The rows in which each choice is fastest, without a tie."""
    ties: int = 0


def build_dataset(
    paths: Sequence[str | Path],
    out: str | Path,
    *,
    cpu: str | None = None,
    gpu: str | None = None,
    settings: Settings | None = None,
    progress: Progress = silent,
) -> DatasetReport:
    request = DatasetRequest(cpu, gpu)
    return measure_dataset(paths, Path(out), request, settings or Settings(), progress)[1]


def measure_dataset(
    paths: Sequence[str | Path],
    out: Path | None,
    request: DatasetRequest,
    settings: Settings,
    progress: Progress,
) -> tuple[list[Row], DatasetReport]:
    """The times are kept in the work directory, so an interrupted call goes on."""
    if out:
        check_destination(out)
    files = list(read_kernel_files(paths, settings.corpus))
    launches = [launch for path in request.launches for launch in read_launches(path)]
    choices = request.choices(settings)
    jobs = sized_jobs(
        files,
        settings.seed,
        settings.execution.sizes,
        scalars=request.scalars,
        launches=launches,
        is_as_proved=all(map(keeps_meaning, {choice.build_options for choice in choices})),
    )
    devices, measured = _measure(jobs, choices, str(out and out.resolve()), settings, progress)
    kernels = [(f, kernel) for f, own in zip(files, measured, strict=True) for kernel in own]
    warn_of_unused_scalars(request.scalars, (e.launch for _, k in kernels for e in k.launches))
    rows = list(_rows(kernels, choices, devices, settings))
    report = _report(out, rows, kernels, choices, devices)
    if not rows:
        first = "".join(f". First, {r.file} {r.kernel}: {r.reason}" for r in report.failures[:1])
        counts = "; ".join(describe_outcomes(report))
        raise SourceError(f"no kernel passed under every choice: {counts}{first}")
    if out:
        write_table(out, rows)
    return rows, report


def describe_outcomes(report: DatasetReport) -> Iterator[str]:
    for choice, device, outcomes in zip(
        report.choices, report.devices, report.outcomes, strict=True
    ):
        yield f"{choice}, on {device}: " + ", ".join(f"{n:,} {o}" for o, n in outcomes.items())


def warn_of_failures(report: DatasetReport) -> None:
    for failure in report.failures:
        logger.warning(
            "left out: %s %s: %s", Path(failure.file).name, failure.kernel, failure.reason
        )


def _measure(
    jobs: Sequence[Job],
    choices: Sequence[Choice],
    purpose: str,
    settings: Settings,
    progress: Progress,
) -> tuple[list[str], list[MeasuredFile]]:
    """Give the choices' devices and the results. A call reuses those of its `purpose`."""
    with (
        closing((RayComparison if settings.cluster else Comparison)(settings, choices)) as timer,
        DiskCache(settings.work_dir / "cache" / "timings.sqlite") as cache,
    ):
        execution = settings.execution.model_dump(mode="json", exclude={"device"})
        setup = [__version__, _STORED_VERSION, purpose, execution, settings.seed, timer.devices]
        keys = [digest_of(setup, repr(choices), repr(job)) for job in jobs]
        known = {key: _STORED.validate_json(text) for key in keys if (text := cache.get(key))}
        if done := sum(key in known for key in keys):
            logger.info("%d of the %d files were timed for this table before", done, len(keys))
        wanted = {key: job for key, job in zip(keys, jobs, strict=True) if key not in known}
        order, size = list(wanted), timer.files_at_once
        waves = [order[start : start + size] for start in range(0, len(order), size)]
        progress("Timing kernels", len(known), total := len(known) + len(wanted))
        results = timer.measure([wanted[key] for key in wave] for wave in waves)
        for wave, files in zip(waves, results, strict=True):
            for key, kernels in zip(wave, files, strict=True):
                known[key] = kernels
                cache.put(key, _STORED.dump_json(kernels).decode())
            progress("Timing kernels", len(known), total)
        return timer.devices, [known[key] for key in keys]


def _rows(
    kernels: Sequence[tuple[KernelFile, MeasuredKernel]],
    choices: Sequence[Choice],
    devices: Sequence[str],
    settings: Settings,
) -> Iterator[Row]:
    timed = dict.fromkeys(ProgramFile(f.name, f.text) for f, kernel in kernels if kernel.launches)
    counts = {(each.file, each.name): each.counts for each in measure_files(timed, settings)}
    for file, kernel in kernels:
        if own := counts.get((file.name, kernel.name)):
            yield from (row_of(file.name, own, each, choices, devices) for each in kernel.launches)


def _report(
    out: Path | None,
    rows: Sequence[Row],
    kernels: Sequence[tuple[KernelFile, MeasuredKernel]],
    choices: Sequence[Choice],
    devices: Sequence[str],
) -> DatasetReport:
    names, tabulated = [c.name for c in choices], {(r["file"], r["kernel"]) for r in rows}
    failures, smaller = [], []
    for file, kernel in kernels:
        failed = {n: f for n, f in zip(names, kernel.failures, strict=True) if f}
        if failed:
            name, failure = next(iter(failed.items()))
            place = f" under {name}" if len(failed) < len(names) else ""
            reason = ", ".join(filter(None, [failure.outcome + place, failure.detail]))
            failures.append(Remark(file.name, kernel.name, reason))
        elif (file.name, kernel.name) not in tabulated:
            failures.append(Remark(file.name, kernel.name, "its features could not be measured"))
        smaller += [Remark(file.name, kernel.name, e.note) for e in kernel.launches if e.note]
    outcomes = [
        dict(Counter(str(failure.outcome if failure else Outcome.PASS) for failure in own))
        for own in zip(*(kernel.failures for _, kernel in kernels), strict=True)
    ]
    wins = Counter(str(row["oracle"]).lower() for row in rows if not row["tie"])
    return DatasetReport(
        *(out, len(rows), len(tabulated), devices, outcomes, failures, smaller),
        choices=names,
        wins=[wins[name] for name in names],
        ties=len(rows) - wins.total(),
    )
