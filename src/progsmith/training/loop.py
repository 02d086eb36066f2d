"""The training loop decides when to step, review, validate, save, recover and stop.

Every rank runs it, and decides only on what all ranks share: step records, losses and `_tick`.
"""

import math
import time
from contextlib import closing
from copy import deepcopy
from dataclasses import asdict

import torch

from progsmith.formats.token_store import Rows
from progsmith.metrics import Reporter
from progsmith.training.batches import Batches
from progsmith.training.checkpoints import save_checkpoint, save_epoch
from progsmith.training.description import describe_run
from progsmith.training.devices import private_random_state
from progsmith.training.divergence import Divergence, DivergenceGuard
from progsmith.training.job import TrainingJob
from progsmith.training.results import EpochReport, network_with
from progsmith.training.run_reporter import RunReporter
from progsmith.training.signals import Interrupts
from progsmith.training.state import (
    Best,
    Checkpoint,
    EpochSummary,
    History,
    Position,
    StepTotals,
    TrainingSnapshot,
)
from progsmith.training.trainer import Trainer

REVIEW_EVERY_STEPS = {"cpu": 10, "cuda": 100}
VALIDATE_EVERY_STEPS = 1000
RATE_AFTER_RECOVERY = 0.25
LANES_FOR_A_STEADY_LOSS = 16


class TrainingLoop:
    position: Position
    _unreported: StepTotals

    def __init__(
        self, job: TrainingJob, device: torch.device, reporter: Reporter, saved: Checkpoint | None
    ) -> None:
        self.job, self.plan, self.ranks = job, job.plan, job.ranks
        self.settings = job.settings.training
        self.trainer = Trainer(job.spec, job.plan.recipe, device, job.ranks)
        if job.start:
            job.start.apply_to(self.trainer.network)
        self.batches = Batches(job.store, job.plan.recipe, job.spec.pointer)
        self.report = RunReporter(job, reporter, self.trainer)
        self.interrupts = Interrupts()
        self.tokens_trained = 0
        self._rate = 0.0
        self._review_every = REVIEW_EVERY_STEPS[device.type]
        self._report_every = job.settings.metrics.every_steps or self._review_every
        self.saved = saved or self._beginning()
        self.history = deepcopy(self.saved.history)
        self.last_good, self.best_weights = self.saved.last_good, self.saved.best_weights
        self._return_to(self.saved.current)
        if self.plan.epochs > self.history.planned_epochs:
            self.history.warmup_start = self._scheduled_step()
        self.history.planned_epochs = self.plan.epochs
        can_capture = job.ranks.size == 1 and job.spec.architecture != "pretrained"
        if device.type == "cuda" and self.settings.cuda_graph and can_capture:
            self.trainer.capture_graph(self.plan.recipe.batch_rows, job.store.context + 1)
        self._clock_read_at = time.perf_counter()

    def run(self) -> None:
        """Train until there is a reason to stop. The last checkpoint is then in `saved`."""
        self.report.start(self.history)
        with self.interrupts.held():
            while not self.job.stop_reason(self.saved.history, self.saved.current.position):
                try:
                    self._train_epoch()
                except Divergence as divergence:
                    self._recover(str(divergence))
                self._tick()
                if self.interrupts.agreed:
                    self.interrupts.raise_pending()
        self.report.finish(self.history, self.position.epochs, self.best_weights)

    def _beginning(self) -> Checkpoint:
        job, guessing_loss = self.job, math.log(self.job.spec.vocabulary_size)
        recipe = job.plan.recipe
        few_lanes = job.store.is_stream and recipe.batch_rows < LANES_FOR_A_STEADY_LOSS
        is_erratic = few_lanes or not (recipe.shuffle or job.store.is_stream)
        guard = DivergenceGuard(guessing_loss, guessing_loss, is_erratic=is_erratic)
        start = TrainingSnapshot(Position(guard), self.trainer.state())
        history = History(job.identity, job.plan.epochs, job.store.validation_rows > 0)
        return Checkpoint(history, start, start, {})

    def _train_epoch(self) -> None:
        """Go on to the end of the epoch, the time limit or a signal, and save."""
        position = self.position
        if position.batch == 0:
            self.trainer.start_epoch()
        with closing(self.batches.training(position.epochs, position.batch)) as batches:
            for rows in batches:
                self._step(rows)
                if position.batch == self.plan.steps_per_epoch:
                    self._finish_epoch(rows)
                    return
                out_of_time = self.job.is_out_of_time(self.history)
                if out_of_time or position.batch % VALIDATE_EVERY_STEPS == 0:
                    self._validate(rows)
                must_stop = out_of_time or self.interrupts.agreed is not None
                unsaved_seconds = self.history.seconds - self.saved.history.seconds
                if must_stop or unsaved_seconds >= self.settings.checkpoint_seconds:
                    self._review()
                    self._require_sound_weights()
                    self._save(self._snapshot())
                if must_stop:
                    return

    def _step(self, rows: Rows) -> None:
        share = self.plan.rate_share(self._scheduled_step(), self.history.warmup_start)
        caution = RATE_AFTER_RECOVERY ** len(self.history.divergences)
        self._rate = self.plan.recipe.learning_rate * share * caution
        self.trainer.step(rows, self._rate)
        self.position.batch += 1
        is_report_due = self.position.batch % self._report_every == 0
        if is_report_due or self.position.batch % self._review_every == 0:
            self._review(report=is_report_due)
        if self.ranks.leads:
            self.job.progress("Training", self._scheduled_step(), self.plan.steps)
        self.position.seconds += self._tick()

    def _tick(self) -> float:
        """Agree with the other ranks on signals, and on the seconds since the last call."""
        before, self._clock_read_at = self._clock_read_at, time.perf_counter()
        pending = self.interrupts.pending or 0
        seconds, signal = self.ranks.largest(self._clock_read_at - before, pending)
        self.interrupts.agreed = int(signal) or None
        self.history.seconds += seconds
        return seconds

    def _scheduled_step(self) -> int:
        return self.position.epochs * self.plan.steps_per_epoch + self.position.batch

    def _review(self, report: bool = True) -> None:
        """Count and judge the steps taken since the last review."""
        history = self.history
        for record in self.trainer.collect():
            history.steps += 1
            self.tokens_trained += record.tokens
            self._unreported.add(record)
            self.position.tally.add(record)
            if not record.applied:
                history.skipped_steps += 1
                self.report.skipped_step(history.steps, record)
            self.position.guard.observe(history.steps, record)
        if report:
            self.report.steps(history, self._unreported, self._rate)
            self._unreported = StepTotals()

    def _validate(self, last_rows: Rows) -> float:
        """Measure the weights, and keep them if they are the best so far or good to return to."""
        self._review()
        self._require_sound_weights()
        guard, step = self.position.guard, self.history.steps
        # No step has tried the newest weights yet. They are judged on training rows, because
        # the validation loss also rises when the model merely overfits.
        trial_loss = self.trainer.loss_after_step(last_rows)
        loss = self._validation_loss()
        self.report.validation(step, self.position.epochs + 1, self.position.tally, loss)
        if not self.position.tally.steps:
            raise self._divergence("no step of the epoch could be applied")
        if guard.has_exploded(trial_loss) or not math.isfinite(loss):
            raise self._divergence(f"the loss was {trial_loss:.4g}, and {loss:.4g} in validation")
        best = self.history.best
        recipe = self.plan.recipe
        if best is None or loss < best.loss or recipe.keeps_epochs or recipe.keeps_last:
            self.history.best = Best(self.position.epochs + 1, loss)
            self.best_weights = self.trainer.weights()
        if self.position.batch == self.plan.steps_per_epoch:
            self.position = Position(guard, self.position.epochs + 1)
        if not guard.strikes and not guard.is_spike(trial_loss):
            self.last_good = self._snapshot()
        return loss

    def _validation_loss(self) -> float:
        if not self.job.store.validation_rows:
            return self.position.tally.loss
        with closing(self.batches.validation()) as batches:
            return self.trainer.evaluate(batches)

    def _require_sound_weights(self) -> None:
        if self.trainer.first_bad_tensor():
            raise self._divergence("the weights were unfit to save")

    def _divergence(self, finding: str) -> Divergence:
        guard = self.position.guard
        earlier = f"{guard.first_symptom}, and " if guard.strikes else ""
        return Divergence(f"{earlier}after step {self.history.steps} {finding}")

    def _finish_epoch(self, last_rows: Rows) -> None:
        ended = self.position
        loss = self._validate(last_rows)
        summary = EpochSummary(
            epoch=self.position.epochs,
            step=self.history.steps,
            training_loss=ended.tally.loss,
            validation_loss=loss,
            learning_rate=self._rate,
            seconds=ended.seconds + self._tick(),
        )
        self.report.epoch(self.history, summary, ended.tally)
        if self.plan.recipe.keeps_epochs:
            self.ranks.lead(lambda: save_epoch(self.job.folder, summary, self.trainer.weights()))
        is_good = self.last_good.position == self.position
        self._save(self.last_good if is_good else self._snapshot())
        self.ranks.lead(lambda: self._call_back(summary))

    def _call_back(self, summary: EpochSummary) -> None:
        if self.job.on_epoch is None:
            return
        device = self.trainer.device
        report = EpochReport(
            **asdict(summary),
            epochs=self.plan.epochs,
            network=network_with(self.job.spec, self.trainer.weights()).to(device),
            reporter=self.report.reporter,
        )
        with private_random_state(device), self.interrupts.allowed():
            self.job.on_epoch(report)

    def _recover(self, symptom: str) -> None:
        if finding := self.trainer.first_bad_tensor():
            symptom += f"; {finding}"
        self.history.divergences.append(symptom)
        retrying = len(self.history.divergences) <= self.settings.retries
        self.report.divergence(self.history, retrying)
        self._return_to(self.last_good)
        self._save(self.last_good)

    def _snapshot(self) -> TrainingSnapshot:
        return TrainingSnapshot(deepcopy(self.position), self.trainer.state())

    def _return_to(self, snapshot: TrainingSnapshot) -> None:
        self.position = deepcopy(snapshot.position)
        self.trainer.restore(snapshot.tensors)
        self._unreported = StepTotals()

    def _save(self, current: TrainingSnapshot) -> None:
        self.history.stopped = self.job.stop_reason(self.history, self.position) or "interrupted"
        self.saved = Checkpoint(deepcopy(self.history), current, self.last_good, self.best_weights)
        self.ranks.lead(self._write)

    def _write(self) -> None:
        self.report.reporter.flush()
        save_checkpoint(self.job.folder, self.saved, self.settings.keep_checkpoints)
        describe_run(self.job, self.saved, is_running=True)
