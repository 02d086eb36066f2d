"""How trials ended, and their ranking."""

import math
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Literal, Self

from progsmith.sweep.plan import Objective
from progsmith.sweep.space import Point

Status = Literal[
    "complete", "pruned", "diverged", "sampling failed", "timed out", "out of memory", "crashed"
]


@dataclass(frozen=True)
class Trial:
    number: int
    values: Point
    """The searched settings."""
    status: Status
    reason: str = ""
    score: float | None = None
    """None if the trial never reported one; NaN if it diverged."""
    validation_loss: float | None = None
    """Of the model in the trial's folder, if it trained to the end."""
    step: int | None = None
    """Where it diverged or was pruned."""
    seconds: float = 0.0

    @property
    def competes(self) -> bool:
        return self.status == "complete" and self.score is not None and math.isfinite(self.score)

    def cost(self, objective: Objective) -> float:
        """Lower is better, and infinite for a trial that does not compete."""
        if self.score is None or not self.competes:
            return math.inf
        return self.score if objective == "validation_loss" else -self.score

    def to_json(self) -> dict[str, Any]:
        """JSON has no NaN, so a score that is not finite is written as text."""
        is_plain = self.score is None or math.isfinite(self.score)
        return asdict(self) | {"score": self.score if is_plain else str(self.score)}

    @classmethod
    def from_json(cls, content: dict[str, Any]) -> Self:
        trial = cls(**content)
        return trial if trial.score is None else replace(trial, score=float(trial.score))


class KilledTrial(Trial):
    """Killed from outside. That need not be the fault of its settings, so a rerun tries again."""


@dataclass(frozen=True)
class SweepReport:
    objective: Objective
    trials: list[Trial]
    """Best first, and the earlier of two equals. Those that do not compete come last."""
    resumed: int
    """Trials that an earlier call had finished."""
    folder: Path
    model: Path | None
    """The best trial's model, with its settings. None if no trial succeeded."""

    @property
    def best(self) -> Trial | None:
        return next((trial for trial in self.trials if trial.competes), None)

    def to_json(self) -> dict[str, Any]:
        return {
            "objective": self.objective,
            "best": self.best.to_json() if self.best else None,
            "model": str(self.model) if self.model else None,
            "folder": str(self.folder),
            "resumed": self.resumed,
            "trials": [trial.to_json() for trial in self.trials],
        }


def ranked(trials: list[Trial], objective: Objective) -> list[Trial]:
    return sorted(trials, key=lambda trial: (trial.cost(objective), trial.number))
