"""Describes how trials and sweeps end."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from progsmith.formats.sweep import Trial
from progsmith.sweep.plan import Objective

Status = Literal[
    "complete", "pruned", "diverged", "sampling failed", "timed out", "out of memory", "crashed"
]


class KilledTrial(Trial):
    """It was killed from outside, perhaps by no fault of its settings, so a rerun tries again."""


@dataclass(frozen=True)
class SweepReport:
    objective: Objective
    trials: list[Trial]
    """Best first, and the earlier of two equals. Those that do not compete come last."""
    resumed: int
    """The number of trials that an earlier call had finished."""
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
