"""Defines the subcommands of `progsmith evaluate`."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import progsmith
from progsmith.cli.bars import showing_progress
from progsmith.cli.launch_options import BuildOptions, Cpu, Devices, Gpu, WorkGroups
from progsmith.cli.options import CORPUS, PREPROCESSOR, TIMING, AsJson, Flag, Out, with_settings
from progsmith.cli.predictions import describe_augmentation, describe_mapping
from progsmith.cli.sample_evaluation import describe_evaluation
from progsmith.cli.terminal import print_result
from progsmith.cli.unused_options import warn_of_human_sources

if TYPE_CHECKING:
    from progsmith import Settings

Seeds = Annotated[int, typer.Option(metavar="N", min=1, max=1000, help="Try N seeds.")]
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
    seeds: Seeds = 5,
    hold_out: Annotated[
        str, typer.Option(metavar="WHAT", help="Leave out each program, or each suite.")
    ] = "program",
    predictor: Annotated[
        str, typer.Option(metavar="NAME", help="Use the paper's tree, or a forest.")
    ] = "tree",
    features: Annotated[
        list[str] | None,
        typer.Option("--feature", metavar="COLUMN", help="Learn from these, and not F1 to F4."),
    ] = None,
    out: Annotated[
        Path | None, typer.Option("--out", "-o", metavar="CSV", help="Write each row's prediction.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Predict the fastest of a table's choices, with and without the synthetic rows."""
    from progsmith.evaluation import evaluate_mapping

    words: dict[str, Any] = {"hold_out": hold_out.lower(), "predictor": predictor.lower()}
    with showing_progress() as progress:
        report = evaluate_mapping(
            benchmarks,
            synthetic,
            seeds=range(seed, seed + seeds),
            suite=suite,
            features=features or (),
            out=out,
            progress=progress,
            **words,
        )
    print_result(describe_mapping(report, words["hold_out"]), asdict(report), as_json)


@with_settings((_SEED,), TIMING[:-1], PREPROCESSOR)
def augmentation(
    benchmarks: Annotated[
        Path, typer.Argument(metavar="PATH", help="Read suites of kernels, in a folder or archive.")
    ],
    *,
    mined: Annotated[
        list[str],
        typer.Option(metavar="SOURCE", help="Take mined kernels from here. It may be repeated."),
    ],
    out: Out,
    model: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Sample this model, not the ready-made one.")
    ] = None,
    count: Annotated[
        int, typer.Option("--count", "-n", metavar="N", min=1, help="Add N kernels of each kind.")
    ] = 100,
    seeds: Seeds = 5,
    cpu: Cpu = None,
    gpu: Gpu = None,
    devices: Devices = None,
    work_groups: WorkGroups = None,
    build_options: BuildOptions = None,
    as_json: AsJson = False,
    settings: "Settings",
) -> None:
    """Find out whether samples help a predictor more than as many mined kernels do."""
    from progsmith.pipeline.augmentation import evaluate_augmentation
    from progsmith.pipeline.dataset import DatasetRequest

    request = DatasetRequest(cpu, gpu, devices or (), work_groups or (), build_options or ())
    with showing_progress() as progress:
        report = evaluate_augmentation(
            *(benchmarks, mined, out),
            model=model,
            count=count,
            seeds=range(settings.seed, settings.seed + seeds),
            request=request,
            settings=settings,
            progress=progress,
        )
    print_result(describe_augmentation(report), asdict(report), as_json)
