"""Pruning a trial that runs on another machine, where it must not open the study's database."""

from dataclasses import dataclass
from pathlib import Path

import optuna

from progsmith.store import read_json, write_json

_FORMAT, _VERSION, _NAME = "progsmith trial losses", 1, "losses.json"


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
        losses = _noted(self.folder) | {str(step): repr(value)}  # JSON has no NaN
        write_json(self.folder / _NAME, _FORMAT, _VERSION, {"losses": losses})

    def should_prune(self) -> bool:
        return self.stand_in.should_prune()


def report_noted_losses(handle: optuna.Trial, folder: Path) -> None:
    for step, value in _noted(folder).items():
        handle.report(float(value), int(step))


def _noted(folder: Path) -> dict[str, str]:
    path = folder / _NAME
    return read_json(path, _FORMAT, _VERSION)["losses"] if path.exists() else {}
