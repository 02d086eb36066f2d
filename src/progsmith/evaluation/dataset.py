"""Joins kernels' features with their runs on two devices, in the columns of the CGO'17 tables."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from progsmith.analysis.features.vectors import MAPPING_COLUMNS, FunctionFeatures, GreweCounts
from progsmith.errors import SettingsError
from progsmith.evaluation.timings import DEVICES
from progsmith.store import atomic_write
from progsmith.store.tables import TableWriter

COLUMNS = (
    *("benchmark", "dataset", *GreweCounts._fields, "transfer", "wgsize", *MAPPING_COLUMNS),
    *("oracle", "runtime", "speedup", "penalty", "runtime_cpu", "runtime_gpu"),
    *("file", "kernel", "device_cpu", "device_gpu"),
)

Key = tuple[str, str, int]  # a file, a kernel and a number of work-items


@dataclass(frozen=True)
class Timed:
    """The time that one launch took on one device."""

    device: str
    transfer: int
    work_group: int
    milliseconds: float
    """The mean of its runs, with the transfers."""


def join(
    functions: Iterable[FunctionFeatures], cpu: Mapping[Key, Timed], gpu: Mapping[Key, Timed]
) -> Iterator[dict[str, object]]:
    """Yield a row for each launch that was timed on both devices."""
    counts_of = {(function.file, function.name): function.counts for function in functions}
    for (file, kernel, size), first in cpu.items():
        second, counts = gpu.get((file, kernel, size)), counts_of.get((file, kernel))
        if not (counts and second and first.milliseconds and second.milliseconds):
            continue
        times = (first.milliseconds, second.milliseconds)
        benchmark = f"{PurePosixPath(file).name}-{kernel}"
        cells = (
            *(benchmark, size, *counts, first.transfer, first.work_group),
            *counts.for_mapping(first.transfer, first.work_group),
            *(DEVICES[times.index(min(times))], min(times)),
            *(round(max(times) / min(times), 3), round(min(times) / max(times), 3), *times),
            *(file, kernel, first.device, second.device),
        )
        yield dict(zip(COLUMNS, cells, strict=True))


def check_destination(path: Path) -> None:
    if path.is_dir():
        raise SettingsError(f"{path} is a folder; name a CSV file")
    if path.is_file() and path.stat().st_size:
        with path.open("rb") as file:
            if file.readline(4096).strip() != ",".join(COLUMNS).encode():
                raise SettingsError(f"{path} was not written by `progsmith dataset`; name another")


def write_dataset(rows: Iterable[Mapping[str, object]], path: Path) -> None:
    with atomic_write(path) as temporary, temporary.open("w", encoding="utf-8") as file:
        table = TableWriter(file, COLUMNS)
        for row in rows:
            table.write(row)
