"""The jobs of the Python API and the command line."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from progsmith.arguments import checked
from progsmith.config import Settings
from progsmith.errors import DivergedError, SettingsError
from progsmith.formats.model import check_destination, is_model
from progsmith.formats.run import MODEL, RunCorpus
from progsmith.formats.samples import check_output
from progsmith.languages import get_language
from progsmith.languages.text.checked import with_check_command
from progsmith.models.bundle import Model
from progsmith.models.pretrained.prompted import PromptedModel
from progsmith.models.ready_made import ready_made_model, ready_made_models
from progsmith.observers import Observer
from progsmith.pipeline.previews import Previews
from progsmith.pipeline.prompting import untrained_model
from progsmith.pipeline.sampling import open_sampler
from progsmith.pipeline.setup import Setup, listed, set_up
from progsmith.pipeline.starting import inherited_weights
from progsmith.pipeline.training_data import Sources, TrainingData
from progsmith.progress import Progress, silent
from progsmith.sampling import (
    Reviewer,
    SampleReport,
    check_prompt,
    warn_about_prompt,
    with_expanded_prompt,
)
from progsmith.sampling.pretrained.opening import check_settings
from progsmith.tokens.source_tokens import targets_per_source_token
from progsmith.training import EpochReport, TrainingResult, join_ranks, load_best, train_network

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Locations:
    """Says where a job keeps its stages."""

    corpus: Path
    tokens: Path
    run: Path
    """Checkpoints, metrics and `run.json`; it exists once training has begun."""


@checked
def train(
    sources: Sources | str | Path,
    out: str | Path | None = None,
    *,
    settings: Settings | None = None,
    progress: Progress = silent,
    on_epoch: Callable[[EpochReport], None] | None = None,
    run_folder: Path | None = None,
) -> Model:
    """Train on sources, a built corpus or an HDF5 file of tokens; save the model in `out` if given.

    A rerun goes on from the last checkpoint, and returns at once if training had finished.
    Checkpoints and metrics go in `run_folder`; by default it is in the work directory.
    Under torchrun all ranks train together, and each returns the model.
    """
    settings = settings or Settings()
    if out is not None:
        check_destination(Path(out))
    setup = set_up(sources, settings, progress, run_folder)
    return _train(setup, out, settings, progress, on_epoch)


def locate(
    sources: Sources | str | Path, settings: Settings | None = None, progress: Progress = silent
) -> Locations:
    """Find the folders that `train` and `run` use. Nothing is trained.

    Their names are digests of their contents, so a missing corpus and its tokens are built.
    """
    setup = set_up(sources, settings or Settings(), progress)
    return Locations(setup.data.location.source, setup.data.location.folder, setup.folder)


@checked
def sample(
    model: Model | str | Path | None = None,
    count: int | None = None,
    out: str | Path | None = None,
    *,
    observers: Sequence[Observer] = (),
    settings: Settings | None = None,
    progress: Progress = silent,
) -> SampleReport:
    """Write `count` programs and their manifest into `out`, or finish an interrupted run there.

    The model is by default `pretrained_model`, or else the ready-made one of `language`. Each
    program also goes to the observers, and without a `count`, sampling goes on until one of them
    returns False. With neither observers nor `out`, a new folder is made in the current one.
    With `base.name` or `server.url`, a source of examples can stand in the model's place.
    """
    settings, folder = settings or Settings(), check_request(count, out, observers)
    chosen = model_to_sample(model, settings, progress)
    return sample_model(chosen, count, folder, observers, settings, progress)


def sample_model(
    model: Model | PromptedModel,
    count: int | None,
    out: Path | None,
    observers: Sequence[Observer],
    settings: Settings,
    progress: Progress,
) -> SampleReport:
    language = get_language(model.language, settings)
    warn_about_prompt(language, model.vocabulary, settings.sampling)
    with open_sampler(language, settings) as sampler:
        return sampler.sample(model, count, out, observers, progress)


def model_to_sample(
    given: Model | str | Path | None, settings: Settings, progress: Progress
) -> Model | PromptedModel:
    """With a base model or a server, what is not a saved model is a source of examples."""
    if not settings.names_a_base:
        return load_model(given, settings)
    given = given or settings.pretrained_model
    if not (isinstance(given, Model) or (given and is_model(Path(given)))):
        return untrained_model([given] if given else [], settings, progress)
    model = load_model(given, settings)
    if settings.server.url or model.vocabulary.kind != "pretrained":
        option = "--server" if settings.server.url else "--base"
        raise SettingsError(f"{option} takes a source of examples, and not a saved model")
    return model


def load_model(model: Model | str | Path | None, settings: Settings) -> Model:
    return model if isinstance(model, Model) else Model.load(model or default_model(settings))


def default_model(settings: Settings) -> Path:
    if settings.pretrained_model:
        return settings.pretrained_model
    folder = ready_made_model(settings.language.lower())
    logger.info("Sampling the ready-made model of %s", folder.name)
    return folder


@checked
def run(
    sources: Sources | str | Path,
    count: int | None = None,
    out: str | Path | None = None,
    *,
    observers: Sequence[Observer] = (),
    settings: Settings | None = None,
    progress: Progress = silent,
) -> SampleReport:
    """Do the whole job: build the corpus, train, and sample."""
    settings, folder = settings or Settings(), check_request(count, out, observers)
    if pretrained := settings.pretrained_model:
        if sources:
            raise SettingsError("pretrained_model is sampled as it is, so it takes no source")
        return sample(
            pretrained, count, out, observers=observers, settings=settings, progress=progress
        )
    if settings.server.url:  # Its model cannot be trained from here.
        served = untrained_model(listed(sources, settings), settings, progress)
        return sample_model(served, count, folder, observers, settings, progress)
    if settings.base.name:
        check_settings(settings)
    setup = set_up(sources, settings, progress)
    data = setup.data
    with open_sampler(data.language, settings) as sampler:
        warn_about_prompt(data.language, data.store.vocabulary, settings.sampling)
        _check_prompt(data, settings)
        model = _train(setup, None, settings, progress, None)
        return join_ranks().lead(lambda: sampler.sample(model, count, folder, observers, progress))


def check_sampling(sources: Sources | str | Path, settings: Settings) -> None:
    """Refuse a prompt or stop tokens that a model of these sources could not use."""
    _check_prompt(set_up(sources, settings, silent).data, settings)


def _check_prompt(data: TrainingData, settings: Settings) -> None:
    store, language = data.store, with_check_command(data.language, settings)
    sampling = with_expanded_prompt(language, store.vocabulary, settings)
    with Reviewer(language, 1, compiles=sampling.compiles) as reviewer:
        as_typed = settings.sampling.prompt
        check_prompt(store.vocabulary, sampling, reviewer, as_typed, not store.is_stream)


def check_request(
    count: int | None, out: str | Path | None, observers: Sequence[Observer]
) -> Path | None:
    if not observers and count is None:
        raise SettingsError("give a count of programs, or observers")
    if count is not None and count < 1:
        raise SettingsError(f"count must be at least 1, not {count}")
    if out is None:
        return None
    check_output(Path(out))
    return Path(out)


def _train(
    setup: Setup,
    out: str | Path | None,
    settings: Settings,
    progress: Progress,
    on_epoch: Callable[[EpochReport], None] | None,
) -> Model:
    data, spec, folder, ranks = setup.data, setup.spec, setup.folder, join_ranks()
    store = data.store
    if ranks.leads:
        logger.info("%s", setup.describe(settings))
    out = out or folder / MODEL
    corpus = RunCorpus(digest=data.location.source_digest, path=data.location.source)
    with Reviewer(data.language, 1, compiles=settings.sampling.compiles) as reviewer:
        previews = Previews(store.vocabulary, reviewer, settings)

        def after_epoch(report: EpochReport) -> None:
            previews(report)
            if on_epoch:
                on_epoch(report)

        try:
            result = train_network(
                store,
                spec,
                settings,
                folder,
                on_epoch=after_epoch,
                progress=progress,
                corpus=corpus,
                start=inherited_weights(data.start, store) if data.start else None,
            )
        except DivergedError as error:
            if not (last_good := load_best(folder, spec)):
                raise
            rescued = _bundle(data, last_good, folder)
            ranks.lead(lambda: rescued.save(out))
            raise DivergedError(f"{error}. That model is saved in {out}") from None
    model = _bundle(data, result, folder)
    ranks.lead(lambda: model.save(out))
    if ranks.leads:
        logger.info("The model is in %s; its log and metrics are in %s", out, folder)
    return model


def _bundle(data: TrainingData, result: TrainingResult, folder: Path) -> Model:
    measured_on = "validation" if result.has_validation_rows else "train"
    training: dict[str, object] = {
        "validation_loss": result.validation_loss,
        "loss_per_source_token": (
            result.validation_loss * targets_per_source_token(data.store, measured_on)
        ),
        "held_out": result.has_validation_rows,
        "best_epoch": result.best_epoch,
        "epochs": result.epochs,
        "steps": result.steps,
        "stopped": result.stopped,
        "recoveries": result.recoveries,
        "corpus_tokens": data.store.train_tokens,
        "corpus": data.location.source_digest,
        "run": folder.name,
        "started_from": None,
    }
    novelty, language = data.novelty, data.language.name
    if base := data.location.base:
        training["started_from"] = {"base": base.name, "revision": base.revision}
    if start := data.start:
        training["started_from"] = {
            "ready_made": data.location.start in ready_made_models().values(),
            "language": start.language,
            "digest": start.digest,
        }
        novelty = novelty.joined(start.novelty) if start.language == language else novelty
    return Model(result.network, data.store.vocabulary, language, novelty, training)
