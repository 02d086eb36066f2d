"""Defines `progsmith evaluate samples` and `progsmith evaluate mapping`."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.console import RenderableType

import progsmith
from progsmith.cli.bars import showing_progress
from progsmith.cli.options import CORPUS, AsJson, Flag, with_settings
from progsmith.cli.sample_evaluation import describe_evaluation
from progsmith.cli.terminal import plain, print_result
from progsmith.cli.unused_options import warn_of_human_sources

if TYPE_CHECKING:
    from progsmith import Settings
    from progsmith.evaluation.mapping import MappingReport, Score

_FIGURES = {"accuracy": ".1%", "speedup": ".2f", "paper_ratio": ".2f"}
_HEADINGS = ("Training data", "Accuracy", "Speed-up", "The paper's ratio")
_SEED = Flag("--seed", "seed", int, "N", "Fix every random choice.")


@with_settings(CORPUS, (_SEED,))
def samples(
    folder: Annotated[
        Path, typer.Argument(metavar="DIR", help="Read samples from this folder or archive.")
    ],
    more: Annotated[list[str] | None, typer.Argument(metavar="SOURCE", hidden=True)] = None,
    *,
    against: Annotated[
        list[str],
        typer.Option(metavar="SOURCE...", help="Read human programs as `corpus build` does."),
    ],
    auc_only: Annotated[bool, typer.Option("--auc-only", help="Run only the classifier.")] = False,
    as_json: AsJson = False,
    settings: "Settings",
) -> None:
    """Compare samples with human programs of the same sizes."""
    sources = [*against, *(more or ())]  # An option takes one value, so the rest are arguments.
    warn_of_human_sources(sources, settings)
    with showing_progress() as progress:
        report = progsmith.evaluate_samples(
            folder, sources, auc_only=auc_only, settings=settings, progress=progress
        )
    print_result(describe_evaluation(report), asdict(report), as_json)


def mapping(
    *,
    benchmarks: Annotated[
        Path, typer.Option(metavar="CSV", help="Predict these rows, from `progsmith dataset`.")
    ],
    synthetic: Annotated[
        Path | None, typer.Option(metavar="CSV", help="Also train on these rows.")
    ] = None,
    suite: Annotated[
        str | None,
        typer.Option(metavar="PREFIX", help="Predict only these. The default is npb-, or all."),
    ] = None,
    seed: Annotated[int, typer.Option(metavar="N", help="Start with this seed.")] = 204,
    seeds: Annotated[int, typer.Option(metavar="N", min=1, max=1000, help="Try N seeds.")] = 5,
    as_json: AsJson = False,
) -> None:
    """Predict the faster of two devices, with and without the synthetic rows."""
    from progsmith.evaluation import evaluate_mapping

    with showing_progress() as progress:
        report = evaluate_mapping(
            benchmarks, synthetic, seeds=range(seed, seed + seeds), suite=suite, progress=progress
        )
    print_result(_describe(report), asdict(report), as_json)


def _describe(report: "MappingReport") -> Iterator[RenderableType]:
    from rich.table import Table

    yield plain(
        f"{report.rows:,} rows of {len(report.programs):,} programs, each left out in turn. "
        f"The static choice is the {report.static_device}, right in {report.static_accuracy:.1%}; "
        f"a perfect predictor's speed-up is {report.best_speedup:.2f}.\n"
    )
    table = Table(*_HEADINGS, box=None, pad_edge=False)
    table.add_row("Benchmarks", *_cells(report.benchmarks_only))
    if report.with_synthetic:
        table.add_row("With synthetic", *_cells(report.with_synthetic))
    yield table
    seeds = [score.seed for score in report.benchmarks_only]
    yield plain(
        f"\nFigures are for seed {seeds[0]}"
        + (f", with the range over {len(seeds)} seeds.\n" if len(seeds) > 1 else ".\n")
        + "Speed-up: the geometric mean of static time / predicted time. Above 1 is faster.\n"
        "The paper's ratio: the mean of predicted time / static time. The paper calls it a "
        "speed-up, but above 1 is slower."
    )


def _cells(scores: Sequence["Score"]) -> Iterator[str]:
    for name, style in _FIGURES.items():
        values = [getattr(score, name) for score in scores]
        spread = f" ({min(values):{style}} to {max(values):{style}})" if len(values) > 1 else ""
        yield f"{values[0]:{style}}{spread}"
