"""What a run tells its metric channels and its log."""

import math

from progsmith.metrics import Reporter
from progsmith.tokens.vocabulary import Vocabulary
from progsmith.training.learner import Learner, StepRecord, Tensors
from progsmith.training.log import RunLog
from progsmith.training.plan import Plan
from progsmith.training.state import History, Tally


class Journal:
    def __init__(
        self, reporter: Reporter, log: RunLog, learner: Learner, vocabulary: Vocabulary
    ) -> None:
        self.reporter = reporter
        self.log = log
        self.learner = learner
        self.vocabulary = vocabulary

    def start(self, plan: Plan, history: History) -> None:
        self.reporter.rewind(history.steps)
        recipe = plan.recipe
        self.log.info(
            f"training on {self.learner.device} from step {history.steps}, to {plan.epochs} epochs "
            f"of {plan.steps_per_epoch} steps, with {recipe.optimizer} at rate "
            f"{recipe.learning_rate:.2g}"
        )
        self.log.debug(str(recipe))
        if not history.has_validation_rows:
            self.log.warning(
                "no rows are set aside for validation, so the best epoch is chosen by its loss on "
                "training rows"
            )

    def steps(self, history: History, recent: Tally, learning_rate: float) -> None:
        if not recent.steps:
            return
        values = {
            "loss": recent.loss,
            "gradient_norm": recent.gradient_norms()["mean"],
            "learning_rate": dict.fromkeys(self.learner.optimizer.groups, learning_rate),
        }
        self.reporter.scalars("train", history.steps, values)

    def skipped_step(self, step: int, record: StepRecord) -> None:
        norm = math.hypot(*record.gradient_norms.values())
        self.reporter.scalars("train", step, {"skipped": {"loss": record.loss, "norm": norm}})
        self.log.info(f"skipped step {step}: loss {record.loss:.4g}, gradient norm {norm:.4g}")

    def validation(self, step: int, epoch: int, tally: Tally, loss: float) -> None:
        values = {"epoch": epoch, "loss": loss, "training_loss": tally.loss}
        self.reporter.scalars("eval", step, values)

    def epoch(self, history: History, epoch: int, tally: Tally, validation_loss: float) -> None:
        values = {
            "epoch": epoch,
            "epoch_loss": tally.loss,
            "epoch_gradient_norm": tally.gradient_norms(),
        }
        self.reporter.scalars("train", history.steps, values)
        self._health(history)
        self.log.debug(
            f"epoch {epoch}, step {history.steps}: training loss {tally.loss:.4f}, "
            f"validation loss {validation_loss:.4f}"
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
            embedding = best_weights["embedding.weight"]
            self.reporter.embeddings(history.steps, embedding, self.vocabulary.labels)
        text = ", ".join(f"{name}: {value}" for name, value in final.items())
        self.reporter.text("test", history.steps, "result", text)
        self.log.debug(text)

    def _health(self, history: History) -> None:
        counts = {"skipped_steps": history.skipped_steps, "recoveries": len(history.divergences)}
        self.reporter.scalars("train", history.steps, counts)
        weights = dict(self.learner.network.named_parameters())
        self.reporter.histograms("train", history.steps, weights)
