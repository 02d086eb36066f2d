"""The training loop: when to step, review, validate, save, recover and stop."""

import math
import time
from collections.abc import Callable
from contextlib import closing
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path

import torch

from progsmith.config import TrainingSettings
from progsmith.metrics import Reporter
from progsmith.models import ModelSpec
from progsmith.progress import Progress
from progsmith.tokens.store import TokenStore
from progsmith.training.batches import Batches
from progsmith.training.checkpoints import save_checkpoint
from progsmith.training.devices import private_random_state
from progsmith.training.guard import Divergence, Guard
from progsmith.training.journal import Journal
from progsmith.training.learner import Learner, Rows
from progsmith.training.log import RunLog
from progsmith.training.plan import Plan
from progsmith.training.results import EpochReport, network_with
from progsmith.training.signals import Interrupts
from progsmith.training.state import (
    Best,
    Checkpoint,
    History,
    Position,
    Snapshot,
    StopReason,
    Tally,
)

REVIEW_EVERY_STEPS = {"cpu": 10, "cuda": 100}
VALIDATE_EVERY_STEPS = 1000
RATE_AFTER_RECOVERY = 0.25


@dataclass(frozen=True)
class Job:
    """What one call of `train_network` was asked to do."""

    store: TokenStore
    spec: ModelSpec
    settings: TrainingSettings
    plan: Plan
    identity: str
    folder: Path
    on_epoch: Callable[[EpochReport], None] | None
    progress: Progress

    def stop_reason(self, history: History, position: Position) -> StopReason | None:
        if len(history.divergences) > self.settings.retries:
            return "diverged"
        if history.best is None:
            return None
        if position.epochs >= self.plan.epochs:
            return "epochs"
        if 0 < self.settings.patience <= position.epochs - history.best.epoch:
            return "patience"
        return "time limit" if self.is_out_of_time(history) else None

    def is_out_of_time(self, history: History) -> bool:
        return history.seconds >= (self.settings.time_limit_seconds or math.inf)


class Loop:
    position: Position

    def __init__(
        self, job: Job, device: torch.device, reporter: Reporter, saved: Checkpoint | None
    ) -> None:
        self.job, self.plan = job, job.plan
        self.learner = Learner(job.spec, job.plan.recipe, device)
        self.batches = Batches(job.store, job.plan.recipe)
        self.journal = Journal(reporter, RunLog(job.folder), self.learner, job.store.vocabulary)
        self.interrupts = Interrupts()
        self.tokens_trained = 0
        self._rate = 0.0
        self.saved = saved or self._beginning()
        self.history = deepcopy(self.saved.history)
        self.last_good, self.best_weights = self.saved.last_good, self.saved.best_weights
        self._return_to(self.saved.current)
        if self.plan.epochs > self.history.planned_epochs:
            self.history.warmup_start = self._scheduled_step()
        self.history.planned_epochs = self.plan.epochs
        if device.type == "cuda" and job.settings.cuda_graph:
            self.learner.capture_graph(self.plan.recipe.batch_rows, job.store.context + 1)
        self._clock_read_at = self._saved_at = time.perf_counter()

    def run(self) -> Checkpoint:
        """Train until there is a reason to stop. Returns the last checkpoint."""
        self.journal.start(self.plan, self.history)
        with self.interrupts.held():
            while not self.job.stop_reason(self.saved.history, self.saved.current.position):
                try:
                    self._train_epoch()
                except Divergence as divergence:
                    self._recover(str(divergence))
                self.interrupts.raise_pending()
        self.journal.finish(self.history, self.position.epochs, self.best_weights)
        return self.saved

    def _beginning(self) -> Checkpoint:
        job, guessing_loss = self.job, math.log(self.job.spec.vocabulary_size)
        start = Snapshot(Position(Guard(guessing_loss, guessing_loss)), self.learner.state())
        history = History(job.identity, job.plan.epochs, job.store.validation_rows > 0)
        return Checkpoint(history, start, start, {})

    def _train_epoch(self) -> None:
        """Go on to the end of the epoch, the time limit or a signal, and save."""
        position = self.position
        with closing(self.batches.training(position.epochs, position.batch)) as batches:
            for rows in batches:
                self._step(rows)
                if position.batch == self.plan.steps_per_epoch:
                    self._finish_epoch(rows)
                    return
                out_of_time = self.job.is_out_of_time(self.history)
                if out_of_time or position.batch % VALIDATE_EVERY_STEPS == 0:
                    self._validate(rows)
                must_stop = out_of_time or self.interrupts.pending is not None
                unsaved_seconds = time.perf_counter() - self._saved_at
                if must_stop or unsaved_seconds >= self.job.settings.checkpoint_seconds:
                    self._review()
                    self._require_sound_weights()
                    self._save(self._snapshot())
                if must_stop:
                    return

    def _step(self, rows: Rows) -> None:
        share = self.plan.rate_share(self._scheduled_step(), self.history.warmup_start)
        caution = RATE_AFTER_RECOVERY ** len(self.history.divergences)
        self._rate = self.plan.recipe.learning_rate * share * caution
        self.learner.step(rows, self._rate)
        self.position.batch += 1
        if self.position.batch % REVIEW_EVERY_STEPS[self.learner.device.type] == 0:
            self._review()
        self.job.progress("Training", self._scheduled_step(), self.plan.steps)
        now = time.perf_counter()
        self.history.seconds += now - self._clock_read_at
        self._clock_read_at = now

    def _scheduled_step(self) -> int:
        return self.position.epochs * self.plan.steps_per_epoch + self.position.batch

    def _review(self) -> None:
        """Count and judge the steps taken since the last review."""
        history, recent = self.history, Tally()
        for record in self.learner.collect():
            history.steps += 1
            self.tokens_trained += record.tokens
            recent.add(record)
            self.position.tally.add(record)
            if not record.applied:
                history.skipped_steps += 1
                self.journal.skipped_step(history.steps, record)
            self.position.guard.observe(history.steps, record)
        self.journal.steps(history, recent, self._rate)

    def _validate(self, last_rows: Rows) -> float:
        """Measure the weights, and keep them if they are the best so far or good to return to."""
        self._review()
        self._require_sound_weights()
        guard, step = self.position.guard, self.history.steps
        # No step has tried the newest weights yet. They are judged on training rows, because
        # the validation loss also rises when the model merely overfits.
        trial_loss = self.learner.evaluate([last_rows])
        with closing(self.batches.validation()) as batches:
            loss = self.learner.evaluate(batches)
        self.journal.validation(step, self.position.epochs + 1, self.position.tally, loss)
        if guard.has_exploded(trial_loss) or not math.isfinite(loss):
            raise self._divergence(f"the loss was {trial_loss:.4g}, and {loss:.4g} in validation")
        if not self.position.tally.steps:
            raise self._divergence("no step of the epoch could be applied")
        if self.history.best is None or loss < self.history.best.loss:
            self.history.best = Best(self.position.epochs + 1, loss)
            self.best_weights = self.learner.weights()
        if self.position.batch == self.plan.steps_per_epoch:
            self.position = Position(guard, self.position.epochs + 1)
        if not guard.strikes and not guard.is_spike(trial_loss):
            self.last_good = self._snapshot()
        return loss

    def _require_sound_weights(self) -> None:
        if self.learner.first_bad_tensor():
            raise self._divergence("the weights were unfit to save")

    def _divergence(self, finding: str) -> Divergence:
        guard = self.position.guard
        earlier = f"{guard.first_symptom}, and " if guard.strikes else ""
        return Divergence(f"{earlier}after step {self.history.steps} {finding}")

    def _finish_epoch(self, last_rows: Rows) -> None:
        tally = self.position.tally
        loss = self._validate(last_rows)
        self.journal.epoch(self.history, self.position.epochs, tally, loss)
        is_good = self.last_good.position == self.position
        self._save(self.last_good if is_good else self._snapshot())
        if self.job.on_epoch is None:
            return
        device = self.learner.device
        report = EpochReport(
            epoch=self.position.epochs,
            epochs=self.plan.epochs,
            step=self.history.steps,
            training_loss=tally.loss,
            validation_loss=loss,
            network=network_with(self.job.spec, self.learner.weights()).to(device),
            reporter=self.journal.reporter,
        )
        with private_random_state(device), self.interrupts.allowed():
            self.job.on_epoch(report)

    def _recover(self, symptom: str) -> None:
        if finding := self.learner.first_bad_tensor():
            symptom += f"; {finding}"
        self.history.divergences.append(symptom)
        retrying = len(self.history.divergences) <= self.job.settings.retries
        self.journal.divergence(self.history, retrying)
        self._return_to(self.last_good)
        self._save(self.last_good)

    def _snapshot(self) -> Snapshot:
        return Snapshot(deepcopy(self.position), self.learner.state())

    def _return_to(self, snapshot: Snapshot) -> None:
        self.position = deepcopy(snapshot.position)
        self.learner.restore(snapshot.tensors)

    def _save(self, current: Snapshot) -> None:
        self.history.stopped = self.job.stop_reason(self.history, self.position) or "interrupted"
        self.saved = Checkpoint(deepcopy(self.history), current, self.last_good, self.best_weights)
        self.journal.reporter.flush()
        save_checkpoint(self.job.folder, self.saved, self.job.settings.keep_checkpoints)
        self._saved_at = time.perf_counter()
