"""Keeps `run.json` up to date, so that people and other programs can follow a run."""

import os
import platform
from contextlib import suppress
from datetime import UTC, datetime

from progsmith.formats.run import RunDescription, RunTokens
from progsmith.training.job import TrainingJob
from progsmith.training.state import Checkpoint


def describe_run(job: TrainingJob, saved: Checkpoint | None, *, is_running: bool) -> None:
    """Record the run as of its newest checkpoint."""
    stopped = job.stop_reason(saved.history, saved.current.position) if saved else None
    ending = {None: "interrupted", "diverged": "diverged"}.get(stopped, "finished")
    best, store = saved.history.best if saved else None, job.store
    description = RunDescription(
        state="training" if is_running and not stopped else ending,
        stopped=stopped,
        updated=datetime.now(UTC).isoformat(timespec="seconds"),
        process={"host": platform.node(), "pid": os.getpid(), "ranks": job.ranks.size},
        epochs=saved.current.position.epochs if saved else 0,
        planned_epochs=job.plan.epochs,
        steps=saved.history.steps if saved else 0,
        steps_per_epoch=job.plan.steps_per_epoch,
        seconds=saved.history.seconds if saved else 0,
        best_epoch=best.epoch if best else None,
        validation_loss=best.loss if best else None,
        held_out=store.validation_rows > 0,
        divergences=saved.history.divergences if saved else [],
        identity=job.identity,
        corpus=job.corpus,
        tokens=RunTokens(
            folder=store.path.absolute().parent, digest=store.digest, count=store.train_tokens
        ),
        network=job.spec.to_json(),
        settings=job.settings.model_dump(mode="json"),
    )
    with suppress(OSError):  # A full disk is for the next checkpoint to report.
        description.write(job.folder)
