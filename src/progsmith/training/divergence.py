"""Tells divergence from a passing bad step.

Step records are read one by one, so the verdict does not depend on when they are collected.
"""

import math
from dataclasses import dataclass

from progsmith.training.trainer import StepRecord

SPIKE_NATS = 2.0
AVERAGE_OVER_STEPS = 20
STRIKES_FOR_SPIKE = 1
STRIKES_FOR_BAD_STEP = 4
MOST_STRIKES = 20


class Divergence(Exception):
    """Training must return to its last good state. The message says what was seen, and when."""


@dataclass
class DivergenceGuard:
    """Bad steps earn strikes and each healthy one takes one back: only lasting trouble counts."""

    guessing_loss: float
    """This is the loss of a model that has learnt nothing."""
    usual_loss: float
    strikes: int = 0
    first_symptom: str = ""
    is_erratic: bool = False
    """Whether steps follow a few texts in order, so that a hard passage can lift many in a row."""

    def observe(self, step: int, record: StepRecord) -> None:
        if record.applied and not self.is_spike(record.loss):
            self.usual_loss += (record.loss - self.usual_loss) / AVERAGE_OVER_STEPS
            self.strikes = max(self.strikes - 1, 0)
            return
        if not self.strikes:
            self.first_symptom = f"at step {step} {self._describe(record)}"
        bad = not record.applied or self.has_exploded(record.loss)
        self.strikes += STRIKES_FOR_BAD_STEP if bad else STRIKES_FOR_SPIKE
        if self.strikes >= MOST_STRIKES:
            raise Divergence(self.first_symptom)

    def is_spike(self, loss: float) -> bool:
        baseline = self.guessing_loss if self.is_erratic else self.usual_loss
        return not loss <= baseline + SPIKE_NATS

    def has_exploded(self, loss: float) -> bool:
        return not loss <= 2 * (self.guessing_loss + SPIKE_NATS)

    def _describe(self, record: StepRecord) -> str:
        norms = record.gradient_norms
        loss = f"the loss was {record.loss:.4g} (usually {self.usual_loss:.3g})"
        for name, norm in norms.items():
            if not math.isfinite(norm):
                return f"{loss} and the gradient of {name} was {norm}"
        name = max(norms, key=norms.__getitem__)
        return f"{loss} and the largest gradient was that of {name} ({norms[name]:.3g})"
