"""Defines `progsmith export`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from progsmith.cli.bars import showing_progress
from progsmith.cli.options import AsJson, Out
from progsmith.cli.terminal import plain, print_result
from progsmith.errors import SettingsError, SourceError

_MOST_SHOWN = 20


def export(
    paths: Annotated[
        list[Path], typer.Argument(metavar="PATH", help="Read C files, or folders of them.")
    ],
    *,
    out: Out,
    language: Annotated[
        str, typer.Option("--as", metavar="LANGUAGE", help="Write this language, which must be c.")
    ],
    as_json: AsJson = False,
) -> None:
    """Give C functions a `main` that runs them on defined inputs, and a Makefile."""
    if language != "c":
        raise SettingsError(f"--as {language}: progsmith can so far export only C functions, as c")
    from progsmith.export.folder import export_c

    with showing_progress() as progress:
        report = export_c(paths, out, progress)
    reasons = [f"{file}, {reason}" for file, reason in report.left_out.items()]
    if not report.exported:
        raise SourceError(f"nothing could be exported: {reasons[0]}")
    lines = [plain(f"Left out: {reason}") for reason in reasons[:_MOST_SHOWN]]
    if len(reasons) > _MOST_SHOWN:
        lines.append(plain(f"Left out: {len(reasons) - _MOST_SHOWN:,} more; see --json"))
    summary = f"Exported {report.exported:,} to {out}; `make -C {out} check` builds and runs them"
    print_result([*lines, plain(summary, "bold")], asdict(report), as_json)
