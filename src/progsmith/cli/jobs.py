"""The commands of the main job. Each calls the Python API and shows what came of it."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import progsmith
from progsmith.cli import effects, reports
from progsmith.cli.bars import showing_progress
from progsmith.cli.options import CORPUS, NETWORK, SAMPLING, TRAINING, AsJson, with_settings
from progsmith.cli.terminal import conclude
from progsmith.errors import SettingsError

if TYPE_CHECKING:
    from progsmith import SampleReport, Settings

Sources = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="SOURCE",
        help="Folders, files, archives, git:URL[@REF], pypi:NAME==VERSION, JSON Lines, Parquet, "
        "CLgen's databases, @LIST of sources, or built corpora. By default, corpus.sources.",
    ),
]
Count = Annotated[int, typer.Option("--count", "-n", metavar="N", help="Programs to write.")]
Out = Annotated[Path, typer.Option("--out", "-o", metavar="DIR", help="The folder for them.")]


@with_settings(CORPUS, TRAINING, SAMPLING, NETWORK)
def run(
    sources: Sources = None,
    *,
    count: Count,
    out: Out,
    as_json: AsJson = False,
    settings: "Settings",
) -> None:
    """Do the whole job: build a corpus, train, and write new programs."""
    language = settings.language
    if settings.pretrained_model:
        effects.warn_of_pretrained_model(settings)
    else:
        language = effects.warn_of_sources(sources or (), settings, then_samples=True)
        effects.warn_of_training(sources or (), language, settings, then_samples=True)
    effects.warn_of_sampling(settings)
    with showing_progress() as progress:
        report = progsmith.run(sources or (), count, out, settings=settings, progress=progress)
    _conclude_sampling(report, language, as_json)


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
    effects.warn_of_sources(sources or (), settings)
    with showing_progress() as progress:
        corpus = progsmith.build_corpus(sources or (), settings=settings, progress=progress)
    if out:
        corpus = corpus.copy_to(out)
    if export:
        corpus.export(export)
    summary = asdict(corpus.summary) | {"corpus": corpus.path, "export": export}
    conclude(reports.corpus_report(corpus, export), summary, as_json)


@with_settings(CORPUS, TRAINING, NETWORK)
def train(
    sources: Sources = None,
    *,
    out: Annotated[Path, typer.Option("--out", "-o", metavar="MODEL", help="The model's folder.")],
    as_json: AsJson = False,
    settings: "Settings",
) -> None:
    """Train a model on sources, or on an HDF5 file of tokens."""
    language = effects.warn_of_sources(sources or (), settings)
    effects.warn_of_training(sources or (), language, settings)
    effects.warn_of_previews(settings)
    with showing_progress() as progress:
        model = progsmith.train(sources or (), out, settings=settings, progress=progress)
    conclude(reports.training_report(model, out), {**model.training, "model": out}, as_json)


@with_settings(SAMPLING, NETWORK)
def sample(
    folder: Annotated[Path, typer.Argument(metavar="MODEL", help="A folder that train wrote.")],
    *,
    count: Count,
    out: Out,
    as_json: AsJson = False,
    settings: "Settings",
) -> None:
    """Write new programs from a trained model."""
    with showing_progress() as progress:
        model = progsmith.Model.load(folder)
        if "language" in settings.model_fields_set and not settings.names_language(model.language):
            raise SettingsError(f"{folder} is a model of {model.language}, not {settings.language}")
        effects.warn_of_model(model.language, settings)
        effects.warn_of_sampling(settings)
        report = progsmith.sample(model, count, out, settings=settings, progress=progress)
    _conclude_sampling(report, model.language, as_json)


def _conclude_sampling(report: "SampleReport", language: str, as_json: bool) -> None:
    conclude(reports.sampling_report(report, language), asdict(report), as_json)
