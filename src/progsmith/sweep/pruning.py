"""Prunes a trial that runs on another machine, where it must not open the study's database."""

from dataclasses import dataclass
from pathlib import Path

import optuna

from progsmith.formats.sweep import read_losses, write_losses


@dataclass(frozen=True)
class DetachedPruner:
    """Judges by the trials that were complete when this one began, and notes its losses."""

    stand_in: optuna.Trial
    folder: Path

    @classmethod
    def of(cls, handle: optuna.Trial, folder: Path) -> "DetachedPruner":
        copy = optuna.create_study(pruner=handle.study.pruner)
        copy.add_trials(handle.study.get_trials(states=[optuna.trial.TrialState.COMPLETE]))
        return cls(copy.ask(), folder)

    def report(self, value: float, step: int) -> None:
        self.stand_in.report(value, step)
        write_losses(self.folder, read_losses(self.folder) | {step: value})

    def should_prune(self) -> bool:
        return self.stand_in.should_prune()
