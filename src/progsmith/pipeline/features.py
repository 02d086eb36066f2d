"""Tabulates the features of a user's kernels."""

from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path

from progsmith.analysis.features.table import measure_files
from progsmith.analysis.inputs import ProgramFile
from progsmith.config import Settings
from progsmith.errors import SourceError
from progsmith.execution import read_kernel_files


def feature_rows(
    paths: Sequence[Path], settings: Settings, llvm_level: int | None, helpers: bool = False
) -> Iterator[dict[str, object]]:
    """Raise if there is no row. The later ones are measured as they are asked for."""
    # Read as `drive` reads them, so that both find the same headers and give the same names.
    files = (ProgramFile(f.name, f.text) for f in read_kernel_files(paths, settings.corpus))
    functions = measure_files(files, settings, llvm_level=llvm_level)
    rows = (function.row() for function in functions if function.is_kernel or helpers)
    if (first := next(rows, None)) is None:
        raise SourceError("no kernel could be measured")
    return chain([first], rows)
