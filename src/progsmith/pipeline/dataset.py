"""Measures kernels' features and drives them on two devices, for the evaluation to read."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import fmean

from progsmith.analysis.features.table import measure_files
from progsmith.analysis.inputs import ProgramFile
from progsmith.config import Settings
from progsmith.config.unused import warn_unused
from progsmith.errors import SettingsError, SourceError
from progsmith.evaluation.dataset import Key, Timed, check_destination, join, write_dataset
from progsmith.execution import Driver, Outcome, Row, read_kernel_files
from progsmith.execution.comparison import time_on_both
from progsmith.execution.driver import installed_devices
from progsmith.execution.results import count_outcomes
from progsmith.progress import Progress, silent

logger = logging.getLogger(__name__)

_RUNS = 5  # as in the paper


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
    outcomes: Sequence[dict[str, int]]
    """Of all the kernels, on each device."""
    failures: Sequence[Remark] = ()
    """The kernels that lack rows."""
    smaller: Sequence[Remark] = ()
    """The kernels that could not take a size that was asked for."""


def build_dataset(
    paths: Sequence[str | Path],
    out: str | Path,
    *,
    cpu: str | None = None,
    gpu: str | None = None,
    settings: Settings | None = None,
    progress: Progress = silent,
) -> DatasetReport:
    """The runs are kept in the work directory, so an interrupted call resumes."""
    return measure_dataset(paths, Path(out), cpu, gpu, settings or Settings(), progress)[1]


def measure_dataset(
    paths: Sequence[str | Path],
    out: Path | None,
    cpu: str | None,
    gpu: str | None,
    settings: Settings,
    progress: Progress,
) -> tuple[list[dict[str, object]], DatasetReport]:
    if out:
        check_destination(out)
    warn_unused("--cpu and --gpu name the devices", "execution.device")
    if "runs" not in settings.execution.model_fields_set:
        settings = settings.updated({"execution.runs": _RUNS})
    files = list(read_kernel_files(paths, settings.corpus))
    with Driver(settings, gpu or _usual_gpu(settings)) as other:
        # Where all the cores stand in for the GPU, one of them is the CPU.
        usual = "cpu:basic" if not gpu and other.device.kind == "CPU" else "cpu"
        with Driver(settings, cpu or usual) as one:
            names = _names(one, other)
            runs = time_on_both((one, other), files, settings, str(out and out.resolve()), progress)
    outcomes = [dict(count_outcomes(list(map(asdict, each)))) for each in runs]
    timed = list(map(_summarise, runs))
    passed = {file for file, _, _ in timed[0]}
    sources = (ProgramFile(file.name, file.text) for file in files if file.name in passed)
    rows = list(join(measure_files(sources, settings), *timed))
    failures = _failures(runs, {(row["file"], row["kernel"]) for row in rows})
    if not rows:
        counts = "; ".join(
            f"{name}: " + ", ".join(f"{n} {outcome}" for outcome, n in each.items())
            for name, each in zip(names, outcomes, strict=True)
        )
        first = "".join(f". First, {r.file} {r.kernel}: {r.reason}" for r in failures[:1])
        raise SourceError(f"no kernel passed on both devices: {counts}{first}")
    if out:
        write_dataset(rows, out)
    kernels = len({(row["file"], row["kernel"]) for row in rows})
    smaller = dict.fromkeys(
        Remark(run.file, run.kernel, run.detail)
        for run in runs[0]
        if run.outcome is Outcome.PASS and run.detail
    )
    return rows, DatasetReport(out, len(rows), kernels, names, outcomes, failures, list(smaller))


def warn_of_failures(report: DatasetReport) -> None:
    for failure in report.failures:
        logger.warning(
            "left out: %s %s: %s", Path(failure.file).name, failure.kernel, failure.reason
        )


def _usual_gpu(settings: Settings) -> str:
    if any(name.startswith("GPU|") for name in installed_devices(settings)):
        return "GPU|"
    logger.warning("there is no GPU, so all the processor's cores stand in for one")
    return "cpu"


def _names(*drivers: Driver) -> list[str]:
    names = [driver.device.name for driver in drivers]
    if names[0] == names[1]:
        raise SettingsError(f"--cpu and --gpu are the same device, {names[0]}")
    for driver in drivers:
        if not driver.device.is_timed:
            raise SettingsError(f"{driver.device.name} is a simulator, which cannot be timed")
    return names


def _summarise(runs: Iterable[Row]) -> dict[Key, Timed]:
    """The launches that were timed."""
    nanoseconds: dict[Key, list[int]] = defaultdict(list)
    launches = {}
    for run in runs:
        if run.global_size and run.kernel_time_ns is not None:
            key = run.file, run.kernel, run.global_size
            nanoseconds[key].append((run.transfer_time_ns or 0) + run.kernel_time_ns)
            launches[key] = run.device, run.transferred_bytes or 0, run.local_size or 0
    return {key: Timed(*launches[key], fmean(own) / 1e6) for key, own in nanoseconds.items()}


def _failures(runs: Sequence[list[Row]], tabulated: set[tuple[object, object]]) -> list[Remark]:
    """The first failure of each kernel, which names its device if the other had none."""
    failed = [
        {(r.file, r.kernel): r for r in reversed(own) if r.outcome is not Outcome.PASS}
        for own in runs
    ]
    remarks = {}
    for key in dict.fromkeys((run.file, run.kernel) for own in runs for run in own):
        if found := [each[key] for each in failed if key in each]:
            place = f" on {found[0].device}" if len(found) == 1 else ""
            remarks[key] = ", ".join(filter(None, [found[0].outcome + place, found[0].detail]))
        elif key not in tabulated and not any((key[0], "") in each for each in failed):
            remarks[key] = "its features could not be measured"
    return [Remark(*key, reason) for key, reason in remarks.items()]
