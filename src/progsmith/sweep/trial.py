"""Runs one trial in its own process, and says what is recorded if that process is lost."""

import logging
import math
import os
import re
import shutil
from concurrent.futures import Future
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import optuna
import torch

from progsmith import pipeline
from progsmith.config import Settings
from progsmith.errors import DivergedError, ProgsmithError, SamplingError
from progsmith.formats.sweep import TRIAL_MODEL, TRIAL_RUN, TRIAL_SAMPLES, Trial
from progsmith.models.bundle import Model
from progsmith.store.failures import is_disk_failure
from progsmith.sweep.plan import SweepOptions
from progsmith.sweep.results import KilledTrial, Status
from progsmith.sweep.space import Point
from progsmith.sweep.study import DetachedPruner
from progsmith.training import EpochReport
from progsmith.workers import ClusterError, MachineError, WorkerLost

logger = logging.getLogger(__name__)

_LOST: dict[str, Status] = {"timeout": "timed out", "memory": "out of memory"}
# Torch's CPU allocator, C++ and the dynamic loader raise no MemoryError.
_SIGNS_OF_NO_MEMORY = ("allocate memory", "std::bad_alloc", "failed to map segment")


@dataclass(frozen=True)
class Task:
    number: int
    values: Point
    source: Path
    settings: Settings
    options: SweepOptions
    folder: Path
    pruner: optuna.Trial | DetachedPruner | None
    """It takes the validation losses, and says when to stop."""
    trained: Path | None
    """The model of an earlier trial with the same training settings."""

    def ended(self, status: Status, reason: str, **facts: Any) -> Trial:
        return Trial(self.number, self.values, status, reason, **facts)


class _Pruned(Exception):
    def __init__(self, report: EpochReport) -> None:
        super().__init__(
            f"validation loss {report.validation_loss:.4g} after epoch {report.epoch} "
            f"of {report.epochs}"
        )
        self.step = report.step


def outcome_of(task: Task, run: Future[Trial]) -> Trial:
    """Return what `run_trial` returned, or else a record of how its process was lost."""
    try:
        return run.result()
    except WorkerLost as lost:
        kind = KilledTrial if lost.reason == "killed" else Trial
        status = _LOST.get(lost.reason, "crashed")
        return kind(task.number, task.values, status, f"its process {lost}")
    except (ClusterError, MachineError):
        raise
    except Exception as error:  # noqa: BLE001 - say, torch did not load within the limit
        return _failed(task, error)


def run_trial(task: Task) -> Trial:
    """Train and score the trial's model. This takes over the logging of its process."""
    logging.basicConfig(
        handlers=[logging.FileHandler(task.folder / "trial.log", encoding="utf-8")],
        format="%(asctime)s %(levelname)s %(message)s",
        level=logging.INFO,
    )
    logger.info("trial %d runs in process %d", task.number, os.getpid())
    try:
        return _scored(task, _model(task))
    except _Pruned as pruned:
        return task.ended("pruned", str(pruned), step=pruned.step)
    except Exception as error:
        logger.exception("the trial failed")
        return _failed(task, error)


def _model(task: Task) -> Model:
    if task.trained:
        logger.info("taking the model %s, which was trained with the same settings", task.trained)
        model = Model.load(task.trained)
        model.save(task.folder / TRIAL_MODEL)
        return model

    def prune_if_lagging(report: EpochReport) -> None:
        if task.pruner:
            task.pruner.report(report.validation_loss, report.epoch)
            if report.epoch < report.epochs and task.pruner.should_prune():
                raise _Pruned(report)

    # In the usual folder, trials that differ only in epochs or retries would continue one run.
    return pipeline.train(
        task.source,
        task.folder / TRIAL_MODEL,
        settings=task.settings,
        on_epoch=prune_if_lagging,
        run_folder=task.folder / TRIAL_RUN,
    )


def _scored(task: Task, model: Model) -> Trial:
    score = loss = model.training["validation_loss"]
    if task.options.objective == "useful_per_second":
        out = task.folder / TRIAL_SAMPLES
        shutil.rmtree(out, ignore_errors=True)  # an interrupted measurement starts again
        try:
            report = pipeline.sample(model, task.options.samples, out, settings=task.settings)
        except SamplingError as error:
            return task.ended("sampling failed", str(error), validation_loss=loss)
        score = report.emitted / report.seconds
    recoveries = model.training["recoveries"]
    remark = f"recoveries from divergence: {recoveries}" if recoveries else ""
    return task.ended("complete", remark, score=score, validation_loss=loss)


def _failed(task: Task, error: Exception) -> Trial:
    message = str(error)
    if isinstance(error, MachineError) or is_disk_failure(error):
        raise MachineError(f"trial {task.number} cannot go on: {message}") from error
    if isinstance(error, DivergedError):
        step = re.search(r"step (\d+)", message)
        return task.ended("diverged", message, score=math.nan, step=int(step[1]) if step else None)
    if not isinstance(error, ProgsmithError):
        message = f"{type(error).__name__}: {message}"
    return task.ended("out of memory" if _is_out_of_memory(error) else "crashed", message)


def _is_out_of_memory(error: BaseException | None) -> bool:
    return error is not None and (
        isinstance(error, MemoryError | torch.OutOfMemoryError)
        or any(sign in str(error) for sign in _SIGNS_OF_NO_MEMORY)
        or _is_out_of_memory(error.__cause__)
    )
