"""Starts a run, continues one, or fetches its best model."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

import torch

from progsmith.config import Settings
from progsmith.errors import DivergedError, TrainingError
from progsmith.formats.run import RunCorpus
from progsmith.metrics import Reporter, open_reporter
from progsmith.models import ModelSpec
from progsmith.progress import Progress, silent
from progsmith.store import exclusive
from progsmith.tokens.store import TokenStore
from progsmith.training.checkpoints import load_checkpoint, load_epoch
from progsmith.training.description import describe_run
from progsmith.training.devices import pick_device, private_random_state
from progsmith.training.job import TrainingJob
from progsmith.training.loop import RATE_AFTER_RECOVERY, TrainingLoop
from progsmith.training.plan import plan_training, run_identity
from progsmith.training.ranks import join_ranks
from progsmith.training.results import EpochReport, TrainingResult, network_with
from progsmith.training.start import Start
from progsmith.training.state import Checkpoint

logger = logging.getLogger(__name__)

_LARGEST_KEPT_BYTES = 31 << 20  # See M_MMAP_THRESHOLD in mallopt(3).


def train_network(
    store: TokenStore,
    spec: ModelSpec,
    settings: Settings,
    folder: Path,
    *,
    on_epoch: Callable[[EpochReport], None] | None = None,
    progress: Progress = silent,
    corpus: RunCorpus | None = None,
    start: Start | None = None,
) -> TrainingResult:
    """Train in `folder`, going on from its newest checkpoint. A finished run returns at once.

    `on_epoch` is called after each epoch's checkpoint; an exception from it ends training and
    reaches the caller. After that, a DivergedError or Ctrl-C, `load_best` gives the best model.
    `corpus` goes into `run.json`. Under torchrun every rank makes this call and gets the result,
    but only rank 0 writes, reports progress and calls `on_epoch`.
    """
    started, ranks = time.perf_counter(), join_ranks()
    plan = plan_training(store, spec, settings, fine_tunes=start is not None)
    identity = run_identity(store, spec, settings, start.digest if start else None)
    if len(set(ranks.gather((identity, plan.epochs)))) > 1:
        raise TrainingError("the ranks differ in their tokens, settings or kind of device")
    corpus = corpus or RunCorpus()
    job = TrainingJob(
        store, spec, settings, plan, identity, folder, corpus, ranks, on_epoch, progress, start
    )
    tokens, seconds_waited = 0, 0.0
    with ExitStack() as stack:
        ranks.lead(lambda: stack.enter_context(exclusive(folder, "this training run")))
        checkpoint = ranks.lead(lambda: _checkpoint_to_resume(job))
        if ranks.leads:
            describe_run(job, checkpoint, is_running=True)
        if not checkpoint or not job.stop_reason(checkpoint.history, checkpoint.current.position):
            loop = _run_loop(job, checkpoint)
            checkpoint, tokens = loop.saved, loop.tokens_trained
            seconds_waited = loop.batches.seconds_waited
    return replace(
        _result(job, checkpoint),
        tokens_trained=tokens,
        seconds=time.perf_counter() - started,
        seconds_waiting_for_data=seconds_waited,
    )


def load_best(folder: Path, spec: ModelSpec) -> TrainingResult | None:
    """Load the best model of a run, finished or not, if any weights have been validated."""
    checkpoint = load_checkpoint(folder, logger.warning)
    return _best_of(checkpoint, spec) if checkpoint else None


def _checkpoint_to_resume(job: TrainingJob) -> Checkpoint | None:
    log = job.log
    checkpoint = load_checkpoint(job.folder, log.warning)
    if checkpoint is None:
        return None
    if checkpoint.history.identity != job.identity:
        raise TrainingError(
            f"{job.folder} holds a run with other tokens, another model or other settings; "
            "train in another folder"
        )
    done = checkpoint.current.position.epochs
    if done > job.plan.epochs and not job.plan.recipe.keeps_epochs:
        log.warning(
            f"this run has already trained for {done} epochs, more than the {job.plan.epochs} "
            f"asked for, so its best model is used; delete {job.folder} to train from the start"
        )
    return checkpoint


def _run_loop(job: TrainingJob, checkpoint: Checkpoint | None) -> TrainingLoop:
    device, leads, loop = pick_device(job.settings.device), job.ranks.leads, None
    try:
        with (
            _working_on(device),
            job.ranks.on(device) as ranks,
            open_reporter(job.settings.metrics, job.folder) if leads else Reporter([]) as reporter,
        ):
            loop = TrainingLoop(replace(job, ranks=ranks), device, reporter, checkpoint)
            loop.run()
            return loop
    finally:
        if leads:
            describe_run(job, loop.saved if loop else checkpoint, is_running=False)


@contextmanager
def _working_on(device: torch.device) -> Iterator[None]:
    with ExitStack() as stack:
        if device.type == "cuda":
            stack.enter_context(torch.cuda.device(device))
        else:
            # Once glibc has taken back a block this large, it keeps a step's tensors for the next
            # step. Otherwise each goes back to the system, and is faulted in again.
            torch.empty(_LARGEST_KEPT_BYTES, dtype=torch.uint8)
        stack.enter_context(private_random_state(device))
        stack.enter_context(torch.enable_grad())
        try:
            yield
        except torch.OutOfMemoryError as error:
            raise TrainingError(
                f"{device} ran out of memory; lower training.batch_rows or choose a smaller model"
            ) from error


def _result(job: TrainingJob, checkpoint: Checkpoint) -> TrainingResult:
    stopped = job.stop_reason(checkpoint.history, checkpoint.current.position)
    result = _best_of(checkpoint, job.spec)
    if stopped == "diverged" or result is None:
        raise DivergedError(_explain_divergence(job, checkpoint))
    if job.has_kept_the_model(checkpoint.current.position):
        summary, weights = load_epoch(job.folder, job.plan.epochs)
        result = replace(
            result,
            network=network_with(job.spec, weights),
            validation_loss=summary.validation_loss,
            best_epoch=summary.epoch,
            epochs=summary.epoch,
            steps=summary.step,
        )
    return replace(result, stopped=stopped or result.stopped)


def _best_of(checkpoint: Checkpoint, spec: ModelSpec) -> TrainingResult | None:
    history = checkpoint.history
    if history.best is None:
        return None
    return TrainingResult(
        network=network_with(spec, checkpoint.best_weights),
        validation_loss=history.best.loss,
        has_validation_rows=history.has_validation_rows,
        best_epoch=history.best.epoch,
        epochs=checkpoint.current.position.epochs,
        steps=history.steps,
        stopped=history.stopped,
        recoveries=len(history.divergences) - (history.stopped == "diverged"),
    )


def _explain_divergence(job: TrainingJob, checkpoint: Checkpoint) -> str:
    history, rate = checkpoint.history, job.plan.recipe.learning_rate
    retries = len(history.divergences) - 1
    kept = (
        f"The model of epoch {history.best.epoch} is kept" if history.best else "No model is left"
    )
    return (
        f"training diverged: {history.divergences[-1]}. Retries made: {retries}. {kept}. "
        f"Set training.learning_rate (now {rate:.3g}) below "
        f"{rate * RATE_AFTER_RECOVERY**retries:.3g} or leave it unset, or raise training.retries"
    )
