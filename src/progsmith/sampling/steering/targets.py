"""What `sampling.like` names: kernels, or a table of their features."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from progsmith.analysis.features.vectors import GreweCounts
from progsmith.analysis.inputs import OPENCL_SUFFIXES, read_programs
from progsmith.config import Settings
from progsmith.errors import SettingsError, SourceError
from progsmith.languages.protocol import Fingerprint, Language
from progsmith.store.tables import TableRow, not_a_kernel, read_table

MAX_TARGETS, MAX_COUNT = 20_000, 1_000_000
_TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".csv.gz", ".tsv.gz", ".xlsx", ".ods")


@dataclass(frozen=True)
class Target:
    name: str
    counts: GreweCounts


@dataclass(frozen=True)
class Targets:
    """Distinct, and in such an order that any number of the first ones covers their spread."""

    targets: Sequence[Target]
    functions: Sequence[Fingerprint]
    """Of the targets' source, which no sample may copy. A table has none."""

    def for_sample(self, number: int) -> Target:
        return self.targets[number % len(self.targets)]


def read_targets(path: Path, language: Language, settings: Settings) -> Targets:
    if language.name != "opencl":
        raise SettingsError(
            f"steering is by features of OpenCL, and the model is of {language.name}"
        )
    if path.name.lower().endswith(_TABLE_SUFFIXES) and not path.is_dir():
        rows = read_table(path, GreweCounts._fields)
        return Targets(_farthest_first(map(_from_row, rows), path), ())

    from progsmith.analysis.features.table import measure_files

    files = list(read_programs([path], OPENCL_SUFFIXES))
    kernels = (function for function in measure_files(files, settings) if function.is_kernel)
    targets = (
        Target(f"{Path(kernel.file).name}:{kernel.name}", kernel.counts) for kernel in kernels
    )
    functions = [function for file in files for function in language.fingerprints(file.text)]
    return Targets(_farthest_first(targets, path), functions)


def _from_row(row: TableRow) -> Target:
    counts = [row.number(column) for column in GreweCounts._fields]
    if not all(0 <= count <= MAX_COUNT for count in counts):
        raise SourceError(f"{row.path}, line {row.line}: counts must be from 0 to {MAX_COUNT:,}")
    names = [row.text(column) for column in ("benchmark", "file", "kernel") if column in row]
    if names and not any(names):
        raise not_a_kernel(row.path, row.line, "")
    return Target(":".join(names) or f"line {row.line}", GreweCounts(*map(round, counts)))


def _farthest_first(targets: Iterable[Target], path: Path) -> list[Target]:
    """Put the most central first, and then always the one farthest from those before it."""
    by_counts: dict[GreweCounts, Target] = {}
    for target in targets:
        by_counts.setdefault(target.counts, target)
        if len(by_counts) > MAX_TARGETS:
            raise SourceError(f"{path} holds more than {MAX_TARGETS:,} distinct targets")
    if not by_counts:
        raise SourceError(f"{path} holds no kernel to steer towards")
    distinct = list(by_counts.values())
    vectors = np.array([target.counts.vector() for target in distinct])
    order = [int(np.linalg.norm(vectors - np.median(vectors, axis=0), axis=1).argmin())]
    gaps = np.full(len(distinct), np.inf)
    while len(order) < len(distinct):
        gaps = np.minimum(gaps, np.linalg.norm(vectors - vectors[order[-1]], axis=1))
        order.append(int(gaps.argmax()))
    return [distinct[index] for index in order]
