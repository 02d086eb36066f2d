"""The table of kernels with their features and their run times on two devices."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from progsmith.analysis.features.vectors import MAPPING_COLUMNS, GreweCounts
from progsmith.errors import SourceError
from progsmith.store.tables import TableRow, not_a_kernel, read_table

DEVICES = ("CPU", "GPU")
_TIMES = ("runtime_cpu", "runtime_gpu")
_NOT_KERNELS = ("", "sum", "average", "mean")  # A benchmark's name has its program's too.
_MOST_FEATURE = 3e38  # scikit-learn's trees work in float32
# SUITE-VERSION-PROGRAM-KERNEL, as in npb-3.3-BT-add.
_VERSIONED = re.compile(r"(\D+-[\d.]+-[^-]+)-")


@dataclass(frozen=True)
class TimingRow:
    """One kernel on one data set."""

    benchmark: str
    dataset: str
    features: tuple[float, ...]
    times: tuple[float, ...]
    """The run time on each of `DEVICES`."""

    @property
    def best(self) -> int:
        return self.times.index(min(self.times))

    @property
    def program(self) -> str:
        """The benchmark's name without its kernel's."""
        versioned = _VERSIONED.match(self.benchmark)
        return versioned[1] if versioned else self.benchmark.rpartition("-")[0] or self.benchmark


def read_timings(path: Path) -> Sequence[TimingRow]:
    timings = [_timing(row) for row in read_table(path, ("benchmark", *_TIMES))]
    if not timings:
        raise SourceError(f"{path} has no rows")
    return timings


def _timing(row: TableRow) -> TimingRow:
    if row.text("benchmark").lower() in _NOT_KERNELS:
        raise not_a_kernel(row.path, row.line, row.text("benchmark"))
    times, features = tuple(map(row.number, _TIMES)), _features(row)
    if min(times) <= 0:
        raise SourceError(f"{row.path}, line {row.line}: run times must be above 0")
    if max(map(abs, features)) > _MOST_FEATURE:
        raise SourceError(f"{row.path}, line {row.line}: a feature is above {_MOST_FEATURE:.0e}")
    dataset = row.text("dataset") if "dataset" in row else ""
    return TimingRow(row.text("benchmark"), dataset, features, times)


def _features(row: TableRow) -> tuple[float, ...]:
    """Take the features from the table, or else work them out from its counts."""
    if all(column in row for column in MAPPING_COLUMNS):
        return tuple(map(row.number, MAPPING_COLUMNS))
    counts = GreweCounts(*(round(row.number(column)) for column in GreweCounts._fields))
    return counts.for_mapping(row.number("transfer"), row.number("wgsize"))
