"""Measures kernels' features and drives them on two devices, for the evaluation to read."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from progsmith.analysis.features.table import measure_files
from progsmith.analysis.inputs import ProgramFile
from progsmith.config import Settings
from progsmith.errors import SettingsError, SourceError
from progsmith.evaluation.dataset import check_destination, join, summarise, write_dataset
from progsmith.execution import Driver, read_kernel_files
from progsmith.execution.results import count_outcomes, drive_to_file
from progsmith.progress import Progress, silent
from progsmith.store import digest_of
from progsmith.store.tables import read_table

logger = logging.getLogger(__name__)

_RUNS = 5  # as in the paper
_STAND_INS = ("pocl:basic", "pocl")


@dataclass(frozen=True)
class DatasetReport:
    out: Path
    rows: int
    kernels: int
    devices: Sequence[str]
    outcomes: Sequence[dict[str, int]]
    """Of all the kernels, on each device."""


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
    settings, out = settings or Settings(), Path(out)
    check_destination(out)
    if "runs" not in settings.execution.model_fields_set:
        settings = settings.updated({"execution.runs": _RUNS})
    files = [replace(file, launch=None) for file in read_kernel_files(paths, settings.corpus)]
    setup = [str(out.resolve()), settings.execution.model_dump(mode="json"), settings.seed]
    first, second = _devices(cpu, gpu, settings)
    tables = settings.work_dir / "cache" / "tables"
    given = {file.name for file in files}  # The tables keep the runs of earlier calls too.
    timed, outcomes = [], []
    with Driver(settings, first) as one, Driver(settings, second) as other:
        names = [one.device_name, other.device_name]
        if names[0] == names[1]:
            raise SettingsError(f"{first} and {second} are the same device")
        for driver in (one, other):
            table = tables / f"{digest_of(setup, driver.device_name)}.csv"
            drive_to_file(driver, files, table, settings, progress)
            runs = [run for run in read_table(table) if run.text("file") in given]
            outcomes.append(count_outcomes([dict(run.cells) for run in runs]))
            timed.append(summarise(runs))
    passed = {file for file, _, _ in timed[0]}
    sources = (ProgramFile(file.name, file.text) for file in files if file.name in passed)
    if not (rows := list(join(measure_files(sources, settings), *timed))):
        counts = "; ".join(
            f"{name}: " + ", ".join(f"{n} {outcome}" for outcome, n in each.items())
            for name, each in zip(names, outcomes, strict=True)
        )
        raise SourceError(f"no kernel passed on both devices: {counts}")
    write_dataset(rows, out)
    kernels = len({(row["file"], row["kernel"]) for row in rows})
    return DatasetReport(out, len(rows), kernels, names, [dict(each) for each in outcomes])


def _devices(cpu: str | None, gpu: str | None, settings: Settings) -> tuple[str, str]:
    if gpu:
        return cpu or "pocl", gpu
    with Driver(settings) as driver:
        installed = driver.installed_devices()
    if gpus := [index for index, name in enumerate(installed) if name.startswith("GPU")]:
        return cpu or "pocl", str(gpus[0])
    logger.warning("there is no GPU, so PoCL on all cores stands in for one")
    return cpu or _STAND_INS[0], _STAND_INS[1]
