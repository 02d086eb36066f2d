"""Defines `progsmith export`."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from progsmith.cli.bars import showing_progress
from progsmith.cli.launch_options import Launches, Scalars, parse_scalars
from progsmith.cli.options import PREPROCESSOR, AsJson, Flag, Out, with_settings
from progsmith.cli.terminal import first_few, plain, print_result
from progsmith.errors import SettingsError, SourceError

if TYPE_CHECKING:
    from progsmith import Settings

_LANGUAGES = ("opencl", "cuda", "c")
_RECORDING = (
    Flag("--size", "execution.sizes", list[int], "N", "Keep a checksum for N work-items."),
    Flag("--device", "execution.device", str, "DEVICE", "Take the checksums from this device."),
    Flag("--seed", "seed", int, "N", "Fix the random input data."),
)


@with_settings(_RECORDING, PREPROCESSOR)
def export_programs(
    paths: Annotated[
        list[Path],
        typer.Argument(metavar="PATH", help="Read OpenCL kernels or C functions, or folders."),
    ],
    *,
    out: Out,
    target: Annotated[
        str, typer.Option("--as", metavar="LANGUAGE", help="Write opencl, cuda or c.")
    ],
    scalars: Scalars = None,
    launches: Launches = None,
    as_json: AsJson = False,
    settings: "Settings",
) -> None:
    """Write each program with a host that checks and times it, and one Makefile for all."""
    language: Any = target.lower()
    if language not in _LANGUAGES:
        raise SettingsError(f"--as {target}: the languages are {', '.join(_LANGUAGES)}")
    from progsmith.pipeline import export

    with showing_progress() as progress:
        report = export.export_programs(
            *(paths, language, out),
            scalars=parse_scalars(scalars),
            launches=launches or (),
            settings=settings,
            progress=progress,
        )
    reasons = [f"{file}, {reason}" for file, reason in report.left_out.items()]
    if not report.exported:
        raise SourceError(f"nothing could be exported: {reasons[0]}")
    summary = f"Exported {report.exported:,} to {out}; `make -C {out} check` builds and runs them"
    print_result([*first_few("Left out", reasons), plain(summary, "bold")], asdict(report), as_json)
