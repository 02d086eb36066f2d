"""Decides what a job trains: on which tokens, which network, from which weights and where."""

from dataclasses import dataclass, replace
from pathlib import Path

from progsmith.config import Settings
from progsmith.corpus import Corpus
from progsmith.errors import SettingsError
from progsmith.formats.run import read_run
from progsmith.formats.sweep import TRIAL_RUN, trial_folder
from progsmith.models import ModelSpec, derive_spec
from progsmith.models.pretrained.network import spec_of
from progsmith.models.ready_made import ready_made_models
from progsmith.pipeline.prompting import usable_base, with_own_names
from progsmith.pipeline.starting import check_base, find_start, inherited_spec
from progsmith.pipeline.training_data import (
    Material,
    Sources,
    TrainingData,
    gather,
    locate_data,
    open_prepared,
    prepare,
)
from progsmith.progress import Progress
from progsmith.store.folders import children
from progsmith.training import join_ranks, pick_device, run_identity


@dataclass(frozen=True)
class Setup:
    data: TrainingData
    spec: ModelSpec
    folder: Path
    """The folder of the run."""
    is_of_first_release: bool = False

    def describe(self, settings: Settings) -> str:
        """Say where the weights come from, and why."""
        language, start = self.data.language.name, self.data.location.start
        if self.is_of_first_release:
            return f"Continuing the earlier run in {self.folder}, which was trained from scratch"
        if base := self.data.location.base:
            return f"Fine-tuning {base} with LoRA"
        if start:
            is_ready_made = start in ready_made_models().values()
            return f"Fine-tuning the {'ready-made model' if is_ready_made else f'model in {start}'}"
        if settings.training.start_from == "scratch" or language not in ready_made_models():
            return "Training from scratch"
        return "Training from scratch, because the network or its tokens are given"


def listed(sources: Sources | str | Path, settings: Settings) -> Sources:
    return [sources] if isinstance(sources, str | Path) else sources or settings.corpus.sources


def set_up(
    sources: Sources | str | Path, settings: Settings, progress: Progress, run: Path | None = None
) -> Setup:
    """Build what is missing, on one rank. By default the run is in the work directory."""
    pick_device(settings.device)  # a missing GPU is better known before the corpus is built
    if settings.server.url:
        raise SettingsError("a server's model cannot be trained from here; leave out --server")

    def choose() -> TrainingData:
        return choose_data(listed(sources, settings), settings, progress, run)

    if (ranks := join_ranks()).size == 1:
        data = choose()
    else:
        data = open_prepared(ranks.lead(lambda: choose().location), settings)
    if earlier := _run_of_first_release(data, settings, run):
        return earlier
    spec = _spec(data, settings)
    return Setup(data, spec, run or _usual_folder(_identity(data, spec, settings), settings))


def choose_data(
    sources: Sources, settings: Settings, progress: Progress, run: Path | None = None
) -> TrainingData:
    """Prepare the tokens. Those of the first release are preferred, so that its runs go on."""
    if settings.base.name:
        check_base(settings)
        base, material = usable_base(settings), gather(sources, with_own_names(settings), progress)
        return prepare(replace(material, base=base), settings, progress)
    material = gather(sources, settings, progress)
    source = material.source
    start = find_start(settings, source.language) if isinstance(source, Corpus) else None
    earlier = replace(material, version=1)
    if (not start or settings.training.start_from == "auto") and _was_prepared(earlier, settings):
        data = prepare(earlier, settings, progress)
        if not start or _run_of_first_release(data, settings, run):
            return data
    return prepare(replace(material, start=start), settings, progress)


def _was_prepared(material: Material, settings: Settings) -> bool:
    """Tell whether these tokens are in the work directory, or were when a run or sweep began."""
    folder, sweeps = locate_data(material, settings).folder, settings.work_dir / "sweeps"
    runs = children(settings.work_dir / "training", r"\w+")
    runs += [trial_folder(sweep, 0) / TRIAL_RUN for sweep in children(sweeps, r"\w+")]
    used = (read_run(run).tokens.folder for run in runs)
    return folder.exists() or any(each and each.name == folder.name for each in used)


def _run_of_first_release(data: TrainingData, settings: Settings, run: Path | None) -> Setup | None:
    """Find the run that the first release made of these settings. Its networks had no pointer."""
    if data.start or data.location.version > 1 or settings.model.pointer:
        return None
    spec = _spec(data, settings).model_copy(update={"pointer": False})
    identity = _identity(data, spec, settings)
    folder = run or _usual_folder(identity, settings)
    return Setup(data, spec, folder, True) if read_run(folder).identity == identity else None


def _spec(data: TrainingData, settings: Settings) -> ModelSpec:
    store, vocabulary = data.store, data.store.vocabulary
    if base := data.location.base:
        return spec_of(base, settings.base.rank, store.context)
    if data.start:
        return inherited_spec(data.start, store, settings.model)
    return derive_spec(
        settings.model.model_copy(update={"context": store.context}),
        len(vocabulary),
        store.train_tokens,
        pick_device(settings.device).type,
        vocabulary.cues,
        delimited=not store.is_stream,
    )


def _identity(data: TrainingData, spec: ModelSpec, settings: Settings) -> str:
    return run_identity(data.store, spec, settings, data.start.digest if data.start else None)


def _usual_folder(identity: str, settings: Settings) -> Path:
    return settings.work_dir / "training" / identity[:16]
