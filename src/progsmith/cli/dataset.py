"""Defines `progsmith dataset`."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from progsmith.cli.bars import showing_progress
from progsmith.cli.launch_options import (
    BuildOptions,
    Cpu,
    Devices,
    Gpu,
    Launches,
    Scalars,
    WorkGroups,
    parse_scalars,
)
from progsmith.cli.options import KERNEL_PATHS, PREPROCESSOR, TIMING, AsJson, with_settings
from progsmith.cli.terminal import first_few, plain, print_result

if TYPE_CHECKING:
    from progsmith import Settings


@with_settings(TIMING, PREPROCESSOR)
def dataset(
    paths: Annotated[list[Path], KERNEL_PATHS],
    *,
    out: Annotated[Path, typer.Option("--out", "-o", metavar="CSV", help="Write the table here.")],
    cpu: Cpu = None,
    gpu: Gpu = None,
    devices: Devices = None,
    work_groups: WorkGroups = None,
    build_options: BuildOptions = None,
    scalars: Scalars = None,
    launches: Launches = None,
    as_json: AsJson = False,
    settings: "Settings",
) -> None:
    """Tabulate kernels' features and their run times, on several devices or in several ways."""
    from progsmith.pipeline.dataset import DatasetRequest, describe_outcomes, measure_dataset

    request = DatasetRequest(
        *(cpu, gpu, devices or (), work_groups or (), build_options or ()),
        *(parse_scalars(scalars), launches or ()),
    )
    with showing_progress() as progress:
        _, report = measure_dataset(paths, out, request, settings, progress)
    lines = list(map(plain, describe_outcomes(report)))
    for heading, remarks in (("Left out", report.failures), ("Smaller", report.smaller)):
        said = [f"{' '.join(filter(None, [r.file, r.kernel]))}: {r.reason}" for r in remarks]
        lines += first_few(heading, said)
    wins = (f"{name} in {n:,}" for name, n in zip(report.choices, report.wins, strict=True))
    lines.append(plain(f"Fastest: {', '.join(wins)}; a tie in {report.ties:,}"))
    lines.append(plain(f"{report.rows:,} rows of {report.kernels:,} kernels are in {out}", "bold"))
    print_result(lines, asdict(report), as_json)
