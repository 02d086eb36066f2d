"""Runs a sweep: builds the corpus, runs the trials that are missing, and exports the best."""

import logging
import time
from collections import deque
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import optuna

from progsmith.config.identity import identity_of
from progsmith.corpus import build_corpus
from progsmith.errors import SettingsError
from progsmith.formats.sweep import (
    BEST,
    TRIAL_MODEL,
    VERSION,
    Trial,
    ranked,
    read_losses,
    trial_folder,
    write_trial,
)
from progsmith.models import derive_spec
from progsmith.models.gpus import device_type_on_cluster
from progsmith.pipeline.setup import choose_data
from progsmith.pipeline.training_data import TrainingData
from progsmith.progress import Progress, silent
from progsmith.sampling import Reviewer, check_prompt, warn_about_prompt, with_expanded_prompt
from progsmith.store import digest_of, exclusive
from progsmith.sweep.export import check_export, export, write_settings
from progsmith.sweep.plan import Sweep
from progsmith.sweep.pool import open_trial_pool
from progsmith.sweep.results import SweepReport
from progsmith.sweep.space import Point, probe_points
from progsmith.sweep.study import DetachedPruner, Study, open_study
from progsmith.sweep.trial import Task, outcome_of, run_trial
from progsmith.tokens.foreign import is_token_file
from progsmith.training import pick_device

logger = logging.getLogger(__name__)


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
        runner = _SweepRunner.prepare(sweep, progress)
        with exclusive(runner.folder, "this sweep"), open_study(sweep, runner.folder) as study:
            trials = study.finished()
            resumed = len(trials)
            runner.run_missing(study, trials, progress)
            progress("Running trials", sweep.trials, sweep.trials)
            trials = ranked(trials, objective)
            model = runner.export(trials[0], out) if trials[0].competes else None
    except OSError as error:
        raise SettingsError(f"the sweep cannot go on: {error}") from error
    return SweepReport(objective, trials, resumed, runner.folder, model)


@dataclass(frozen=True)
class _SweepRunner:
    """Runs the trials of a sweep, and holds what they all share."""

    sweep: Sweep
    source: Path
    device: str
    folder: Path

    @classmethod
    def prepare(cls, sweep: Sweep, progress: Progress) -> Self:
        """Build the corpus and the tokens. Whatever would fail every trial fails here."""
        settings = sweep.settings
        if settings.cluster:
            device = device_type_on_cluster(settings)
        else:  # It is claimed here and kept, so that all trials are timed on one GPU.
            device = str(pick_device(settings.device))
        device_type = device.partition(":")[0]
        if sweep.options.memory_limit_gib and device_type == "cuda":
            raise SettingsError("sweep.memory_limit_gib limits address space, which breaks CUDA")
        sources = [Path(source) for source in sweep.sources]
        if not any(map(is_token_file, sources)):
            sources = [build_corpus(sweep.sources, settings, progress).path]
        data = choose_data(sources, sweep.settings_at(next(probe_points(sweep.space))), progress)
        _check_against_tokens(sweep, data, device_type)
        folder = settings.work_dir.absolute() / "sweeps" / _identity(sweep, data, device_type)
        logger.info("The sweep is in %s", folder)
        if data.location.version == 1 and settings.model.pointer is None:
            # New trials must compare with those of the first release, which had no pointer head.
            sweep = replace(sweep, settings=settings.updated({"model.pointer": False}))
        return cls(sweep, sources[0].absolute(), device, folder)

    def run_missing(self, study: Study, trials: list[Trial], progress: Progress) -> None:
        """Run the trials that `trials` lacks, and add each to it as it ends."""
        missing = deque(sorted({*range(self.sweep.trials)} - {trial.number for trial in trials}))
        running: dict[Future[Trial], tuple[optuna.Trial, Task, float]] = {}
        opening = open_trial_pool(self.sweep, self.device, len(missing), self.source, self.folder)
        with opening as (pool, cpus):
            while missing or running:
                progress("Running trials", len(trials), self.sweep.trials)
                while missing and len(running) < pool.workers:
                    handle, values = study.begin(missing.popleft())
                    try:
                        task = self._task(handle, values, cpus, trials)
                    except SettingsError as error:  # It lies between the points that were checked.
                        trials.append(Trial(handle.number, values, "crashed", str(error)))
                        self._finish(study, handle, trials[-1])
                    else:
                        running[pool.submit(run_trial, task)] = handle, task, time.perf_counter()
                for run in wait(running, return_when=FIRST_COMPLETED).done:
                    handle, task, started = running.pop(run)
                    seconds = time.perf_counter() - started
                    trials.append(replace(outcome_of(task, run), seconds=seconds))
                    self._finish(study, handle, trials[-1])

    def _task(self, handle: optuna.Trial, values: Point, cpus: int, earlier: list[Trial]) -> Task:
        options, folder = self.sweep.options, trial_folder(self.folder, handle.number)
        settings = self.sweep.settings_at(values)
        write_settings(settings, folder)
        pruner = DetachedPruner.of(handle, folder) if settings.cluster else handle
        place = {"device": self.device, "work_dir": settings.work_dir.absolute()}
        if settings.cluster:
            place |= {"cluster": None, "workers": cpus}
        return Task(
            number=handle.number,
            values=values,
            source=self.source,
            settings=settings.updated(place),
            options=options,
            folder=folder,
            pruner=pruner if options.prunes else None,
            trained=self._model_trained_like(values, earlier),
        )

    def _finish(self, study: Study, handle: optuna.Trial, trial: Trial) -> None:
        options = self.sweep.options
        for epoch, loss in read_losses(trial_folder(self.folder, handle.number)).items():
            handle.report(loss, epoch)
        write_trial(self.folder, trial)
        detail = f"{options.objective} {trial.score:.4g}" if trial.competes else trial.reason
        logger.info("Trial %d: %s (%s)", trial.number, trial.status, detail)
        study.finish(handle, trial)

    def export(self, trial: Trial, out: str | Path | None) -> Path:
        out = self.folder / BEST if out is None else Path(out)
        settings = self.sweep.settings_at(trial.values)
        export(trial_folder(self.folder, trial.number) / TRIAL_MODEL, settings, out)
        return out

    def _model_trained_like(self, values: Point, earlier: list[Trial]) -> Path | None:
        """Find a finished model to share. Half a run would be a head start on the time limit."""
        shaping = [name for name in values if not name.startswith("sampling.")]
        models = (
            trial_folder(self.folder, trial.number) / TRIAL_MODEL
            for trial in earlier
            if trial.validation_loss is not None
            and all(trial.values[name] == values[name] for name in shaping)
        )
        return next(filter(Path.exists, models), None)


def _check_against_tokens(sweep: Sweep, data: TrainingData, device_type: str) -> None:
    store = data.store
    probes = [sweep.settings.updated(point) for point in probe_points(sweep.space)]
    for shape in {settings.model for settings in probes}:
        derive_spec(shape, len(store.vocabulary), store.train_tokens, device_type)
    if sweep.options.objective == "useful_per_second":
        with Reviewer(data.language, workers=1) as reviewer:
            for settings in {probe.sampling.prompt: probe for probe in probes}.values():
                warn_about_prompt(data.language, store.vocabulary, settings.sampling)
                sampling = with_expanded_prompt(data.language, store.vocabulary, settings)
                as_typed = settings.sampling.prompt
                check_prompt(store.vocabulary, sampling, reviewer, as_typed, not store.is_stream)


def _identity(sweep: Sweep, data: TrainingData, device_type: str) -> str:
    """Return a digest of all that shapes the trials, which leaves out their number."""
    space = [
        (name, axis if isinstance(axis, list) else axis.model_dump())
        for name, axis in sweep.space.items()
    ]
    place = {"work_dir", "workers", "device", "cluster"}
    settings = identity_of(sweep.settings, exclude=place)
    options = sweep.options.model_dump(exclude={"sources", "trials", "space"})
    return digest_of(VERSION, data.store.digest, device_type, settings, options, space)[:16]
