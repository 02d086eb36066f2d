"""The jobs of the Python API and the command line."""

import logging
from collections.abc import Callable
from pathlib import Path

from progsmith.config import Settings
from progsmith.errors import DivergedError, SettingsError
from progsmith.models import derive_spec
from progsmith.models.bundle import Model, check_destination
from progsmith.pipeline.material import Material, Sources, prepare
from progsmith.pipeline.previews import Previews
from progsmith.progress import Progress, silent
from progsmith.sampling import Reviewer, SampleReport, check_output, check_prompt, sample_programs
from progsmith.training import (
    EpochReport,
    TrainingResult,
    load_best,
    pick_device,
    run_identity,
    train_network,
)

logger = logging.getLogger(__name__)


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
    """
    settings = settings or Settings()
    if out is not None:
        check_destination(Path(out))
    material = _material(sources, settings, progress)
    return _train(material, out, settings, progress, on_epoch, run_folder)


def sample(
    model: Model | str | Path,
    count: int,
    out: str | Path,
    *,
    settings: Settings | None = None,
    progress: Progress = silent,
) -> SampleReport:
    """Write `count` programs and their manifest into `out`, or finish an interrupted run there."""
    settings = settings or Settings()
    _check_count(count)
    model = model if isinstance(model, Model) else Model.load(model)
    device = pick_device(settings.device)
    return sample_programs(model, count, Path(out), settings, device, progress)


def run(
    sources: Sources | str | Path,
    count: int,
    out: str | Path,
    *,
    settings: Settings | None = None,
    progress: Progress = silent,
) -> SampleReport:
    """The whole job: build the corpus, train, and sample."""
    settings = settings or Settings()
    _check_count(count)
    check_output(Path(out))
    material = _material(sources, settings, progress)
    with Reviewer(material.language, workers=1) as reviewer:
        check_prompt(material.store.vocabulary, settings.sampling, reviewer)
    model = _train(material, None, settings, progress, None)
    return sample(model, count, out, settings=settings, progress=progress)


def _check_count(count: int) -> None:
    if count < 1:
        raise SettingsError(f"count must be at least 1, not {count}")


def _material(sources: Sources | str | Path, settings: Settings, progress: Progress) -> Material:
    pick_device(settings.device)  # a missing GPU is better known before the corpus is built
    return prepare([sources] if isinstance(sources, str | Path) else sources, settings, progress)


def _train(
    material: Material,
    out: str | Path | None,
    settings: Settings,
    progress: Progress,
    on_epoch: Callable[[EpochReport], None] | None,
    folder: Path | None = None,
) -> Model:
    store, device = material.store, pick_device(settings.device)
    shape = settings.model.model_copy(update={"context": store.context})
    spec = derive_spec(
        shape, len(store.vocabulary), store.train_tokens, device.type, store.vocabulary.cues
    )
    folder = folder or settings.work_dir / "training" / run_identity(store, spec, settings)[:16]
    with Reviewer(material.language, workers=1) as reviewer:
        previews = Previews(store.vocabulary, reviewer, settings)

        def after_epoch(report: EpochReport) -> None:
            previews(report)
            if on_epoch:
                on_epoch(report)

        try:
            result = train_network(
                store, spec, settings, folder, on_epoch=after_epoch, progress=progress
            )
        except DivergedError as error:
            if not (last_good := load_best(folder, spec)):
                raise
            _bundle(material, last_good).save(out or folder / "model")
            raise DivergedError(
                f"{error}. That model is saved in {out or folder / 'model'}"
            ) from None
    model = _bundle(material, result)
    model.save(out or folder / "model")
    logger.info(
        "The model is in %s; its log and metrics are in %s", out or folder / "model", folder
    )
    return model


def _bundle(material: Material, result: TrainingResult) -> Model:
    training = {
        "validation_loss": result.validation_loss,
        "held_out": result.has_validation_rows,
        "best_epoch": result.best_epoch,
        "epochs": result.epochs,
        "steps": result.steps,
        "stopped": result.stopped,
        "recoveries": result.recoveries,
        "corpus_tokens": material.store.train_tokens,
    }
    return Model(
        result.network, material.store.vocabulary, material.language.name, material.memory, training
    )
