"""Defines `progsmith dashboard` and `progsmith report`."""

import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from progsmith.cli.options import AsJson, with_settings
from progsmith.cli.terminal import plain, print_result

if TYPE_CHECKING:
    from progsmith import Settings

DEFAULT_PORT = 8642
_SWITCH_SECONDS = 0.0005


@with_settings()
def dashboard(
    folders: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[SAMPLES]...", help="Also show samples that were made elsewhere."),
    ] = None,
    *,
    port: Annotated[int, typer.Option(metavar="N", help="Give 0 for any port.")] = DEFAULT_PORT,
    as_json: AsJson = False,
    settings: "Settings",
) -> None:
    """Show corpora, models, sweeps and samples in a browser, until Ctrl-C."""
    serve_until_interrupted(settings.work_dir, port, folders or (), as_json)


@with_settings()
def report(
    subject: Annotated[
        str | None,
        typer.Argument(metavar="[SAMPLES|MODEL|RUN]", help="Report this, not the newest run."),
    ] = None,
    *,
    out: Annotated[
        Path, typer.Option("--out", "-o", metavar="FILE", help="Write the HTML here.")
    ] = Path("report.html"),
    as_json: AsJson = False,
    settings: "Settings",
) -> None:
    """Write one run's corpus, training and samples as a single HTML file."""
    from progsmith.dashboard import write_report

    written = write_report(settings.work_dir, out, subject)
    print_result([plain(f"The report is in {written.path}", "bold")], asdict(written), as_json)


def serve_until_interrupted(
    work_dir: Path, port: int | None, folders: Sequence[Path] = (), as_json: bool = False
) -> None:
    from progsmith.dashboard import serving

    # After each file that it reads, a page waits this long for a busy background thread.
    sys.setswitchinterval(_SWITCH_SECONDS)
    with serving(work_dir, port or 0, folders) as url, suppress(KeyboardInterrupt):
        summary = {"url": url, "work_dir": work_dir.absolute()}
        print_result([plain(f"The dashboard is at {url} until Ctrl-C", "bold")], summary, as_json)
        threading.Event().wait()
