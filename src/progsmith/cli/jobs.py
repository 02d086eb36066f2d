"""Defines `run`, `corpus build`, `train`, `sample` and `vary`. Each calls the Python API."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import progsmith
from progsmith.cli import reports, unused_options
from progsmith.cli.bars import showing_progress
from progsmith.cli.options import (
    CORPUS,
    NETWORK,
    SAMPLING,
    TRAINING,
    VARYING,
    AsJson,
    with_settings,
)
from progsmith.cli.terminal import print_result
from progsmith.errors import SettingsError

if TYPE_CHECKING:
    from progsmith import SampleReport, Settings

Sources = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="SOURCE",
        help="Learn from folders, files, archives, git:URL[@REF], pypi:NAME==VERSION, tables, "
        "databases, @LISTs or built corpora. Without any, the setting corpus.sources is used.",
    ),
]
Count = Annotated[int, typer.Option("--count", "-n", metavar="N", help="Write N programs.")]
Out = Annotated[
    Path | None,
    typer.Option("--out", "-o", metavar="DIR", help="Write into DIR, and not into a new folder."),
]


@with_settings(CORPUS, TRAINING, SAMPLING, NETWORK)
def run(
    sources: Sources = None,
    *,
    count: Count,
    out: Out = None,
    as_json: AsJson = False,
    settings: "Settings",
) -> None:
    """Do the whole job: build a corpus, train, and write new programs."""
    language = settings.language
    if settings.pretrained_model:
        unused_options.warn_of_pretrained_model(settings)
    else:
        language = unused_options.warn_of_sources(sources or (), settings, then_samples=True)
        unused_options.warn_of_training(sources or (), language, settings, then_samples=True)
    unused_options.warn_of_base(settings, trains=not settings.server.url)
    unused_options.warn_of_sampling(settings)
    with showing_progress() as progress:
        report = progsmith.run(sources or (), count, out, settings=settings, progress=progress)
    _print_sampling_result(report, language, as_json)


@with_settings(CORPUS)
def build_corpus(
    sources: Sources = None,
    *,
    export: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write one file per program here.")
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option("--out", "-o", metavar="DIR", help="Put a movable copy of the corpus here."),
    ] = None,
    as_json: AsJson = False,
    settings: "Settings",
) -> None:
    """Mine sources for programs, and report what was rejected and why."""
    unused_options.warn_of_sources(sources or (), settings)
    with showing_progress() as progress:
        corpus = progsmith.build_corpus(sources or (), settings=settings, progress=progress)
    if out:
        corpus = corpus.copy_to(out)
    if export:
        corpus.export(export)
    summary = asdict(corpus.summary) | {"corpus": corpus.path, "export": export}
    print_result(reports.corpus_report(corpus, export), summary, as_json)


@with_settings(CORPUS, TRAINING, NETWORK)
def train(
    sources: Sources = None,
    *,
    out: Annotated[Path, typer.Option("--out", "-o", metavar="MODEL", help="Save the model here.")],
    as_json: AsJson = False,
    settings: "Settings",
) -> None:
    """Train a model on sources, or on an HDF5 file of tokens."""
    language = unused_options.warn_of_sources(sources or (), settings)
    unused_options.warn_of_training(sources or (), language, settings)
    unused_options.warn_of_base(settings, trains=True)
    unused_options.warn_of_previews(settings)
    with showing_progress() as progress:
        model = progsmith.train(sources or (), out, settings=settings, progress=progress)
    print_result(reports.training_report(model, out), {**model.training, "model": out}, as_json)


@with_settings(SAMPLING, NETWORK)
def sample(
    folder: Annotated[
        str | None,
        typer.Argument(
            metavar="MODEL",
            help="Read the model here, and not a ready-made one. With --base or --server, this "
            "is a source or corpus of examples.",
        ),
    ] = None,
    *,
    count: Count,
    out: Out = None,
    as_json: AsJson = False,
    settings: "Settings",
) -> None:
    """Write new programs from a model. A larger count adds to an earlier run's --out."""
    with showing_progress() as progress:
        from progsmith.config.unused import warn_unused
        from progsmith.pipeline.jobs import check_request, model_to_sample, sample_model

        check_request(count, out, ())
        if folder:
            warn_unused("the command names its model", "pretrained_model")
        model = model_to_sample(folder, settings, progress)
        _check_language(folder or settings.pretrained_model, model.language, settings)
        if isinstance(model, progsmith.Model):
            is_pretrained = model.vocabulary.kind == "pretrained"
            unused_options.warn_of_model(model.language, settings, is_pretrained)
        unused_options.warn_of_base(settings, trains=False)
        unused_options.warn_of_sampling(settings)
        report = sample_model(model, count, out, (), settings, progress)
    _print_sampling_result(report, model.language, as_json)


@with_settings(VARYING, NETWORK)
def vary(
    path: Annotated[
        Path, typer.Argument(metavar="FILE", help="Vary the kernels or C functions in this file.")
    ],
    *,
    count: Count,
    out: Out = None,
    folder: Annotated[
        Path | None,
        typer.Option("--model", metavar="MODEL", help="Use this model, and not a ready-made one."),
    ] = None,
    names: Annotated[
        list[str] | None,
        typer.Option("--name", metavar="NAME", help="Vary only this kernel or function."),
    ] = None,
    as_json: AsJson = False,
    settings: "Settings",
) -> None:
    """Write variants of your own kernels or functions, which take turns."""
    with showing_progress() as progress:
        from progsmith.pipeline.variation import model_for, write_variants

        model = model_for(path, folder, settings)
        _check_language(folder or settings.pretrained_model, model.language, settings)
        unused_options.warn_of_varying(settings)
        report = write_variants(path, count, out, model, names or (), (), settings, progress)
    _print_sampling_result(report, model.language, as_json)


def _check_language(folder: str | Path | None, language: str, settings: "Settings") -> None:
    if "language" in settings.model_fields_set and not settings.names_language(language):
        raise SettingsError(f"{folder} is a model of {language}, not {settings.language}")


def _print_sampling_result(report: "SampleReport", language: str, as_json: bool) -> None:
    print_result(reports.sampling_report(report, language), asdict(report), as_json)
