"""Running a sweep: build the corpus, run the trials that are missing, export the best."""

import logging
from collections import deque
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import optuna

from progsmith.corpus import build_corpus
from progsmith.errors import SettingsError
from progsmith.models import derive_spec
from progsmith.pipeline.material import Material, prepare
from progsmith.progress import Progress, silent
from progsmith.sampling import Reviewer, check_prompt, warn_about_prompt, with_expanded_prompt
from progsmith.store import digest_of, exclusive, write_json
from progsmith.sweep.export import check_export, export, write_settings
from progsmith.sweep.plan import Sweep
from progsmith.sweep.pruning import DetachedPruner, report_noted_losses
from progsmith.sweep.results import SweepReport, Trial, ranked
from progsmith.sweep.space import Point, probe_points
from progsmith.sweep.study import Study, open_study
from progsmith.sweep.trial import MODEL, Task
from progsmith.sweep.venues import Venue, ended, open_venue, trial_device
from progsmith.tokens.foreign import is_token_file

logger = logging.getLogger(__name__)

VERSION = 1  # part of a sweep's identity, so a study of another version is never opened
TRIAL_FORMAT = "progsmith trial"


def run_sweep(
    sweep: Sweep, out: str | Path | None = None, *, progress: Progress = silent
) -> SweepReport:
    """Run the trials that are not finished yet, and save the best model in `out`.

    Failed trials raise nothing: if none succeeds, the report has no `best` and no `model`.
    """
    objective = sweep.options.objective
    try:
        if out is not None:
            check_export(Path(out))
        site = _Site.prepare(sweep, progress)
        with exclusive(site.folder, "this sweep"), open_study(sweep, site.folder) as study:
            trials = study.finished()
            resumed = len(trials)
            site.run_missing(study, trials, progress)
            progress("Running trials", sweep.trials, sweep.trials)
            trials = ranked(trials, objective)
            model = site.export(trials[0], out) if trials[0].competes else None
    except OSError as error:
        raise SettingsError(f"the sweep cannot go on: {error}") from error
    return SweepReport(objective, trials, resumed, site.folder, model)


@dataclass(frozen=True)
class _Site:
    """What all trials of a sweep share."""

    sweep: Sweep
    source: Path
    device: str
    folder: Path

    @classmethod
    def prepare(cls, sweep: Sweep, progress: Progress) -> Self:
        """Whatever would fail every trial fails here."""
        settings = sweep.settings
        device = trial_device(settings)
        device_type = device.partition(":")[0]
        if sweep.options.memory_limit_gib and device_type == "cuda":
            raise SettingsError("sweep.memory_limit_gib limits address space, which breaks CUDA")
        sources = [Path(source) for source in sweep.sources]
        if not any(map(is_token_file, sources)):
            sources = [build_corpus(sweep.sources, settings, progress).path]
        material = prepare(sources, settings.updated(next(probe_points(sweep.space))), progress)
        _check_against_tokens(sweep, material, device_type)
        folder = settings.work_dir.absolute() / "sweeps" / _identity(sweep, material, device_type)
        logger.info("The sweep is in %s", folder)
        return cls(sweep, sources[0].absolute(), device, folder)

    def run_missing(self, study: Study, trials: list[Trial], progress: Progress) -> None:
        """Each trial is added to `trials` as it ends."""
        missing = deque(sorted({*range(self.sweep.trials)} - {trial.number for trial in trials}))
        running: dict[Future[Trial], optuna.Trial] = {}
        settings = self.sweep.settings
        with open_venue(settings, self.device, len(missing), self.source, self.folder) as venue:
            while missing or running:
                progress("Running trials", len(trials), self.sweep.trials)
                while missing and len(running) < venue.at_once:
                    handle, values = study.begin(missing.popleft())
                    running[self._start(venue, handle, values, trials)] = handle
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    trials.append(future.result())
                    self._finish(study, running.pop(future), trials[-1])

    def _start(
        self, venue: Venue, handle: optuna.Trial, values: Point, earlier: list[Trial]
    ) -> Future[Trial]:
        options, folder = self.sweep.options, self._folder_of(handle.number)
        try:
            settings = self.sweep.settings.updated(values)
        except SettingsError as error:  # a combination between the points that were checked
            return ended(Trial(handle.number, values, "crashed", str(error)))
        write_settings(settings, folder)
        pruner = DetachedPruner.of(handle, folder) if settings.cluster else handle
        place = {"device": self.device, "work_dir": settings.work_dir.absolute()}
        task = Task(
            number=handle.number,
            values=values,
            source=self.source,
            settings=settings.updated(place),
            options=options,
            folder=folder,
            pruner=pruner if options.prunes else None,
            trained=self._model_trained_like(values, earlier),
        )
        return venue.start(task)

    def _finish(self, study: Study, handle: optuna.Trial, trial: Trial) -> None:
        options, folder = self.sweep.options, self._folder_of(handle.number)
        report_noted_losses(handle, folder)
        write_json(folder / "trial.json", TRIAL_FORMAT, VERSION, trial.to_json())
        detail = f"{options.objective} {trial.score:.4g}" if trial.competes else trial.reason
        logger.info("Trial %d: %s (%s)", trial.number, trial.status, detail)
        study.finish(handle, trial)

    def export(self, trial: Trial, out: str | Path | None) -> Path:
        out = self.folder / "best" if out is None else Path(out)
        settings = self.sweep.settings.updated(trial.values)
        export(self._folder_of(trial.number) / MODEL, settings, out)
        return out

    def _folder_of(self, number: int) -> Path:
        return self.folder / "trials" / f"{number:04d}"

    def _model_trained_like(self, values: Point, earlier: list[Trial]) -> Path | None:
        """Only a finished model is shared: half a run would be a head start on the time limit."""
        shaping = [name for name in values if not name.startswith("sampling.")]
        models = (
            self._folder_of(trial.number) / MODEL
            for trial in earlier
            if trial.validation_loss is not None
            and all(trial.values[name] == values[name] for name in shaping)
        )
        return next(filter(Path.exists, models), None)


def _check_against_tokens(sweep: Sweep, material: Material, device_type: str) -> None:
    store = material.store
    probes = [sweep.settings.updated(point) for point in probe_points(sweep.space)]
    for shape in {settings.model for settings in probes}:
        derive_spec(shape, len(store.vocabulary), store.train_tokens, device_type)
    if sweep.options.objective == "useful_per_second":
        with Reviewer(material.language, workers=1) as reviewer:
            for settings in {probe.sampling.prompt: probe for probe in probes}.values():
                warn_about_prompt(material.language, store.vocabulary, settings.sampling)
                sampling = with_expanded_prompt(material.language, store.vocabulary, settings)
                check_prompt(store.vocabulary, sampling, reviewer, delimited=not store.is_stream)


def _identity(sweep: Sweep, material: Material, device_type: str) -> str:
    """Changes with all that shapes the trials, but not with their number."""
    space = [
        (name, axis if isinstance(axis, list) else axis.model_dump())
        for name, axis in sweep.space.items()
    ]
    place = {"work_dir", "workers", "device", "cluster"}
    settings = sweep.settings.model_dump(mode="json", exclude=place)
    options = sweep.options.model_dump(exclude={"sources", "trials", "space"})
    return digest_of(VERSION, material.store.digest, device_type, settings, options, space)[:16]
