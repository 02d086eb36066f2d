"""These records let a run go on exactly where it was. Their fields are a checkpoint's keys."""

import math
from dataclasses import dataclass, field
from typing import Any, Literal

from progsmith.training.divergence import DivergenceGuard
from progsmith.training.trainer import StepRecord, Tensors

StopReason = Literal["epochs", "patience", "time limit", "diverged", "interrupted"]


@dataclass
class StepTotals:
    """Keeps sums over consecutive steps, in memory that does not grow with their number."""

    steps: int = 0
    skipped: int = 0
    tokens: int = 0
    summed_loss: float = 0.0
    largest_norm: float = 0.0
    summed_norm: float = 0.0
    summed_norms: dict[str, float] = field(default_factory=dict)

    def add(self, record: StepRecord) -> None:
        if not record.applied:
            self.skipped += 1
            return
        self.steps += 1
        self.tokens += record.tokens
        self.summed_loss += record.loss * record.tokens
        norm = math.hypot(*record.gradient_norms.values())
        self.summed_norm += norm
        self.largest_norm = max(self.largest_norm, norm)
        for name, part in record.gradient_norms.items():
            self.summed_norms[name] = self.summed_norms.get(name, 0.0) + part

    @property
    def loss(self) -> float:
        """The loss is the mean per token over the steps that were applied."""
        return self.summed_loss / self.tokens if self.tokens else math.nan

    def gradient_norms(self) -> dict[str, Any]:
        steps = self.steps or math.nan
        return {
            "mean": self.summed_norm / steps,
            "sum": self.summed_norm,
            "max": self.largest_norm,
            "mean_of": {name: total / steps for name, total in self.summed_norms.items()},
        }


@dataclass
class Position:
    """Holds the part of a run that a recovery winds back."""

    guard: DivergenceGuard
    epochs: int = 0
    batch: int = 0
    """The next batch of the epoch under way."""
    tally: StepTotals = field(default_factory=StepTotals)
    """The sums of the epoch under way."""
    seconds: float = 0.0
    """The time spent on the epoch under way."""


@dataclass(frozen=True)
class EpochSummary:
    epoch: int
    """Epochs are counted from 1."""
    step: int
    training_loss: float
    """The mean over all the epoch's tokens."""
    validation_loss: float
    """The training loss again, if nothing is held out."""
    learning_rate: float
    """The rate of the epoch's last step."""
    seconds: float
    """The epoch's wall time, with its validation."""


@dataclass
class Best:
    epoch: int
    loss: float


@dataclass
class History:
    """Holds the part of a run that only moves forward."""

    identity: str
    planned_epochs: int
    has_validation_rows: bool
    steps: int = 0
    """Counts undone steps too, so that the metrics of a failed attempt keep their place."""
    skipped_steps: int = 0
    seconds: float = 0.0
    warmup_start: int = 0
    """The scheduled step at which the run was last lengthened."""
    divergences: list[str] = field(default_factory=list)
    best: Best | None = None
    stopped: StopReason = "interrupted"


@dataclass
class TrainingSnapshot:
    position: Position
    tensors: Tensors


@dataclass
class Checkpoint:
    history: History
    current: TrainingSnapshot
    last_good: TrainingSnapshot
    """Where a recovery returns to. At the end of a healthy epoch it is `current` itself."""
    best_weights: Tensors
