"""Defines `progsmith features`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from progsmith.cli.options import KERNEL_PATHS, PREPROCESSOR, AsJson, with_settings
from progsmith.cli.terminal import print_result

if TYPE_CHECKING:
    from progsmith import Settings


@with_settings(PREPROCESSOR)
def features(
    paths: Annotated[list[Path], KERNEL_PATHS],
    *,
    llvm: Annotated[bool, typer.Option(help="Count LLVM instructions, which is slower.")] = True,
    level: Annotated[
        int, typer.Option("--optimise", "-O", min=0, max=3, help="Count them at this level.")
    ] = 1,
    helpers: Annotated[
        bool, typer.Option("--helpers", help="Add a row for each function that is no kernel.")
    ] = False,
    as_json: AsJson = False,
    settings: "Settings",
) -> None:
    """Print each kernel's Grewe features and LLVM instruction counts, as CSV."""
    from progsmith.analysis.features.instructions import LLVM_COLUMNS
    from progsmith.analysis.features.vectors import GREWE_COLUMNS
    from progsmith.config.unused import warn_unused
    from progsmith.pipeline.features import feature_rows
    from progsmith.store.tables import TableWriter

    if not llvm:
        warn_unused("no LLVM instructions are counted", "--optimise", "corpus.clang")
    rows = feature_rows(paths, settings, level if llvm else None, helpers)
    if as_json:
        print_result((), {"kernels": list(rows)}, as_json)
        return
    columns = ("file", "kernel", *GREWE_COLUMNS, *(LLVM_COLUMNS if llvm else ()))
    table = TableWriter(sys.stdout, columns)
    for row in rows:
        table.write(row)
