"""The table of kernels with their features, and their run times under two or more choices."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from progsmith.analysis.features.vectors import MAPPING_COLUMNS, GreweCounts
from progsmith.errors import SourceError
from progsmith.store.tables import TableRow, not_a_kernel, read_table

STATIC_COLUMNS = ("dataset", *GreweCounts._fields, "transfer", "wgsize", *MAPPING_COLUMNS)
"""All the numbers that `progsmith dataset` knows of a launch before it runs."""
_DEVICES = ("cpu", "gpu")
_TIME = "runtime_"
_NOT_KERNELS = ("", "sum", "average", "mean")  # A benchmark's name has its program's too.
_MOST_FEATURE = 3e38  # scikit-learn's trees work in float32
_TIES = {
    **dict.fromkeys(("", "0", "0.0", "false", "no"), False),
    **dict.fromkeys(("1", "1.0", "true", "yes"), True),
}
# SUITE-VERSION-PROGRAM-KERNEL, as in npb-3.3-BT-add.
_VERSIONED = re.compile(r"((\D+)-[\d.]+-[^-]+)-")


@dataclass(frozen=True)
class TimingRow:
    """One kernel on one data set."""

    benchmark: str
    dataset: str
    features: tuple[float, ...]
    times: tuple[float, ...]
    """The run time under each choice."""
    is_tie: bool = False
    suite: str = ""
    file: str = ""

    @property
    def best(self) -> int:
        return self.times.index(min(self.times))

    @property
    def program(self) -> str:
        """The benchmark's name without its kernel's."""
        versioned = _VERSIONED.match(self.benchmark)
        return versioned[1] if versioned else self.benchmark.rpartition("-")[0] or self.benchmark


class Timings(NamedTuple):
    choices: Sequence[str]
    rows: Sequence[TimingRow]


def label_of(choice: str) -> str:
    """The published tables spell their two devices in capitals."""
    return choice.upper() if choice in _DEVICES else choice


def read_timings(path: Path, features: Sequence[str] = (), choices: Sequence[str] = ()) -> Timings:
    """By default the features are F1 to F4, and the choices those that have a run time."""
    likely = (*STATIC_COLUMNS, *(_TIME + device for device in _DEVICES))
    required = ("benchmark", *features, *(_TIME + choice for choice in choices))
    rows = list(read_table(path, required, likely))
    if not rows:
        raise SourceError(f"{path} has no rows")
    choices = choices or _choices(rows[0])
    suites = suites_of([_cell(row, "file") or row.text("benchmark") for row in rows])
    return Timings(
        choices, [_timing(row, features, choices, s) for row, s in zip(rows, suites, strict=True)]
    )


def suites_of(files: Sequence[str]) -> list[str]:
    """A suite is what a name has before its version, or else the first folder that differs."""
    folders = [PurePosixPath(file).parent.parts for file in files]
    levels = zip(*folders, strict=False)
    shared = sum(1 for _ in takewhile(lambda names: len(set(names)) == 1, levels))
    versioned = [_VERSIONED.match(f"{PurePosixPath(file).name}-") for file in files]
    return [
        name[2] if name else "".join(folder[shared : shared + 1])
        for name, folder in zip(versioned, folders, strict=True)
    ]


def _choices(row: TableRow) -> list[str]:
    found = [column.removeprefix(_TIME) for column in row.cells if column.startswith(_TIME)]
    if set(_DEVICES) <= set(found):  # Beside these, a column such as `runtime_ratio` is no choice.
        return [*_DEVICES, *(c for c in found if c not in _DEVICES and f"device_{c}" in row)]
    if len(found) < 2:
        missing = ", ".join(_TIME + device for device in _DEVICES if device not in found)
        raise SourceError(
            f"{row.path} has no column named {missing}, nor two others like {_TIME}NAME"
        )
    return found


def _timing(row: TableRow, columns: Sequence[str], choices: Sequence[str], suite: str) -> TimingRow:
    benchmark, place = row.text("benchmark"), f"{row.path}, line {row.line}"
    if benchmark.lower() in _NOT_KERNELS:
        raise not_a_kernel(row.path, row.line, benchmark)
    times = tuple(row.number(_TIME + choice) for choice in choices)
    features = tuple(map(row.number, columns)) or _mapping_features(row)
    if min(times) <= 0:
        raise SourceError(f"{place}: run times must be above 0")
    if max(map(abs, features)) > _MOST_FEATURE:
        raise SourceError(f"{place}: a feature is above {_MOST_FEATURE:.0e}")
    if (is_tie := _TIES.get(_cell(row, "tie").lower())) is None:
        raise SourceError(f"{place}: tie is {row.text('tie')!r}, not 0 or 1")
    suite = _cell(row, "suite") or suite
    dataset, file = _cell(row, "dataset"), _cell(row, "file")
    return TimingRow(benchmark, dataset, features, times, is_tie, suite, file)


def _cell(row: TableRow, column: str) -> str:
    return row.text(column) if column in row else ""


def _mapping_features(row: TableRow) -> tuple[float, ...]:
    """Take them from the table, or else work them out from its counts."""
    if all(column in row for column in MAPPING_COLUMNS):
        return tuple(map(row.number, MAPPING_COLUMNS))
    counts = GreweCounts(*(round(row.number(column)) for column in GreweCounts._fields))
    return counts.for_mapping(row.number("transfer"), row.number("wgsize"))
