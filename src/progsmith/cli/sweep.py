"""Defines `progsmith sweep`, and prints its ranked table."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from progsmith.cli.bars import showing_progress
from progsmith.cli.options import NETWORK, AsJson, with_settings
from progsmith.cli.reports import Report
from progsmith.cli.terminal import plain, print_result
from progsmith.cli.unused_options import SETTINGS_READ, warn_of_sources
from progsmith.errors import TrainingError

if TYPE_CHECKING:
    from progsmith.sweep import Sweep, SweepReport, Trial


@with_settings(NETWORK)
def sweep(
    file: Annotated[
        Path, typer.Argument(metavar="FILE", help="Read settings and a [sweep] table from here.")
    ],
    *,
    out: Annotated[
        Path | None, typer.Option("--out", "-o", metavar="MODEL", help="Save the best model here.")
    ] = None,
    as_json: AsJson = False,
    changes: dict[str, Any],
) -> None:
    """Search for the best settings, and export the model that they give."""
    from progsmith.sweep import Sweep, run_sweep

    plan = Sweep.load(file, changes)
    _warn_of_unused_options(plan)
    with showing_progress() as progress:
        report = run_sweep(plan, out, progress=progress)
    print_result(_describe(report), report.to_json(), as_json)
    if not report.best:
        raise TrainingError(f"no trial succeeded; their logs are in {report.folder / 'trials'}")


def _warn_of_unused_options(plan: "Sweep") -> None:
    from progsmith.config.unused import warn_unused

    # The seed also chooses the trials. Other settings may matter in one trial and not in another.
    warn_unused("the sweep searches that setting", *plan.space, but=("seed",))
    warn_of_sources(plan.sources, plan.settings, then_samples=True)
    if plan.options.objective == "validation_loss":
        warn_unused("trials are not sampled", "sampling", "execution", but=SETTINGS_READ["train"])


def _describe(report: "SweepReport") -> Report:
    # Not a Rich table, which would cut off names and values to fit the terminal.
    header = ["rank", "trial", "status", report.objective, "seconds", *report.trials[0].values]
    rows = [header, *(_row(rank, trial) for rank, trial in enumerate(report.trials, 1))]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        line = "  ".join(map(str.ljust, row, widths)).rstrip()
        yield plain(line, "bold" if row is header else "")
    yield plain("")
    for trial in report.trials:
        if trial.reason:
            yield plain(f"Trial {trial.number}: {trial.reason}", "dim")
    if report.best:
        yield plain(
            f"The model of trial {report.best.number} and its settings.toml are in {report.model}",
            "bold",
        )


def _row(rank: int, trial: "Trial") -> list[str]:
    return [
        str(rank) if trial.competes else "-",
        str(trial.number),
        trial.status + ("" if trial.step is None else f" at step {trial.step}"),
        "-" if trial.score is None else f"{trial.score:.4f}",
        f"{trial.seconds:.1f}",
        *(f"{v:.4g}" if isinstance(v, float) else str(v) for v in trial.values.values()),
    ]
