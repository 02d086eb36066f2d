"""Defines `progsmith dataset`."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from progsmith.cli.bars import showing_progress
from progsmith.cli.options import KERNEL_PATHS, PREPROCESSOR, TIMING, AsJson, with_settings
from progsmith.cli.terminal import plain, print_result

if TYPE_CHECKING:
    from progsmith import Settings

_MOST_SHOWN = 20


@with_settings(TIMING, PREPROCESSOR)
def dataset(
    paths: Annotated[list[Path], KERNEL_PATHS],
    *,
    out: Annotated[Path, typer.Option("--out", "-o", metavar="CSV", help="Write the table here.")],
    cpu: Annotated[
        str | None, typer.Option(metavar="DEVICE", help="Use this in place of the first CPU.")
    ] = None,
    gpu: Annotated[
        str | None, typer.Option(metavar="DEVICE", help="Use this in place of the first GPU.")
    ] = None,
    as_json: AsJson = False,
    settings: "Settings",
) -> None:
    """Tabulate kernels' features and their run times on two devices, for `evaluate mapping`."""
    from progsmith.pipeline.dataset import build_dataset

    with showing_progress() as progress:
        report = build_dataset(paths, out, cpu=cpu, gpu=gpu, settings=settings, progress=progress)
    lines = [
        plain(f"{device}: " + ", ".join(f"{n:,} {outcome}" for outcome, n in outcomes.items()))
        for device, outcomes in zip(report.devices, report.outcomes, strict=True)
    ]
    for heading, remarks in (("Left out", report.failures), ("Smaller", report.smaller)):
        lines += [
            plain(f"{heading}: {' '.join(filter(None, [r.file, r.kernel]))}: {r.reason}")
            for r in remarks[:_MOST_SHOWN]
        ]
        if len(remarks) > _MOST_SHOWN:
            lines.append(plain(f"{heading}: {len(remarks) - _MOST_SHOWN:,} more; see --json"))
    lines.append(plain(f"{report.rows:,} rows of {report.kernels:,} kernels are in {out}", "bold"))
    print_result(lines, asdict(report), as_json)
