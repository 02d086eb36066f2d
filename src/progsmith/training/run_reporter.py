"""Reports a run's progress to its metric channels and its log."""

import math

from progsmith.metrics import Reporter
from progsmith.training.job import TrainingJob
from progsmith.training.state import EpochSummary, History, StepTotals
from progsmith.training.trainer import StepRecord, Tensors, Trainer


class RunReporter:
    def __init__(self, job: TrainingJob, reporter: Reporter, trainer: Trainer) -> None:
        self.job = job
        self.reporter = reporter
        self.log = job.log
        self.trainer = trainer

    def start(self, history: History) -> None:
        self.reporter.rewind(history.steps)
        plan, recipe, ranks = self.job.plan, self.job.plan.recipe, self.job.ranks.size
        where = f"{ranks} {recipe.device_type} ranks" if ranks > 1 else self.trainer.device
        self.log.info(
            f"training on {where} from step {history.steps}, to {plan.epochs} epochs "
            f"of {plan.steps_per_epoch} steps, with {recipe.optimizer} at rate "
            f"{recipe.learning_rate:.2g}"
        )
        self.log.debug(str(recipe))
        self._warn_of_a_small_corpus()

    def steps(self, history: History, recent: StepTotals, learning_rate: float) -> None:
        if not recent.steps:
            return
        values = {
            "loss": recent.loss,
            "gradient_norm": recent.gradient_norms()["mean"],
            "learning_rate": dict.fromkeys(self.trainer.optimizer.groups, learning_rate),
        }
        self.reporter.scalars("train", history.steps, values)

    def skipped_step(self, step: int, record: StepRecord) -> None:
        norm = math.hypot(*record.gradient_norms.values())
        self.reporter.scalars("train", step, {"skipped": {"loss": record.loss, "norm": norm}})
        self.log.info(f"skipped step {step}: loss {record.loss:.4g}, gradient norm {norm:.4g}")

    def validation(self, step: int, epoch: int, tally: StepTotals, loss: float) -> None:
        values = {"epoch": epoch, "loss": loss, "training_loss": tally.loss}
        if not self.job.store.validation_rows:
            del values["loss"]
        self.reporter.scalars("eval", step, values)

    def epoch(self, history: History, summary: EpochSummary, tally: StepTotals) -> None:
        values = {
            "epoch": summary.epoch,
            "epoch_loss": summary.training_loss,
            "epoch_learning_rate": summary.learning_rate,
            "epoch_seconds": summary.seconds,
            "epoch_gradient_norm": tally.gradient_norms(),
        }
        self.reporter.scalars("train", history.steps, values)
        self._health(history)
        self.log.debug(
            f"epoch {summary.epoch}, step {history.steps}: training loss {tally.loss:.4f}, "
            f"validation loss {summary.validation_loss:.4f}"
        )

    def divergence(self, history: History, retrying: bool) -> None:
        """Call while the network still has its bad weights: their histograms are the evidence."""
        self._health(history)
        self.reporter.text("other", history.steps, "divergence", history.divergences[-1])
        action = "retrying from the last good state at a lower rate" if retrying else "giving up"
        self.log.warning(f"training diverged: {history.divergences[-1]}; {action}")

    def finish(self, history: History, epochs: int, best_weights: Tensors) -> None:
        final: dict[str, object] = {
            "stopped": history.stopped,
            "epochs": epochs,
            "steps": history.steps,
        }
        if history.best:
            final |= {"best_epoch": history.best.epoch, "validation_loss": history.best.loss}
        if "embedding.weight" in best_weights:
            labels = self.job.store.vocabulary.labels
            self.reporter.embeddings(history.steps, best_weights["embedding.weight"], labels)
        text = ", ".join(f"{name}: {value}" for name, value in final.items())
        self.reporter.text("test", history.steps, "result", text)
        self.log.debug(text)

    def _warn_of_a_small_corpus(self) -> None:
        settings, store, rows = self.job.settings, self.job.store, self.job.plan.recipe.batch_rows
        if (asked := settings.training.batch_rows or 0) > rows:
            self.log.warning(
                f"{store.train_tokens:,} tokens do not fill a batch of {asked:,} x "
                f"{store.context:,}, so the batch is shrunk to {rows:,} x {store.context:,}"
            )
        if rows < self.job.ranks.size:
            self.log.warning(f"a batch of {rows} leaves ranks idle; raise training.batch_rows")
        if settings.tokens.validation_share and not store.validation_rows:
            self.log.warning(
                "no rows are set aside for validation, so the training loss stands in for it"
            )

    def _health(self, history: History) -> None:
        counts = {"skipped_steps": history.skipped_steps, "recoveries": len(history.divergences)}
        self.reporter.scalars("train", history.steps, counts)
        weights = dict(self.trainer.network.named_parameters())
        self.reporter.histograms("train", history.steps, weights)
