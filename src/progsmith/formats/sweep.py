"""A sweep's folder: Optuna's study, the best model, and a folder for each trial."""

import math
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

from progsmith.errors import FormatError
from progsmith.formats.versions import JsonFormat, parse
from progsmith.store.folders import children
from progsmith.store.locks import LOCK_NAME, is_locked

VERSION = 1  # part of a sweep's identity, so a study of another version is never opened
STUDY, TRIALS, BEST = "study.sqlite", "trials", "best"
CONTENTS = STUDY, f"{STUDY}-journal", TRIALS, BEST
TRIAL_RUN, TRIAL_MODEL, TRIAL_SAMPLES = "training", "model", "samples"
_TRIAL, _TRIAL_FILE = JsonFormat("progsmith trial", VERSION), "trial.json"
_LOSSES, _LOSSES_FILE = JsonFormat("progsmith trial losses", 1), "losses.json"


@dataclass(frozen=True)
class Trial:
    """Records how a trial ended."""

    number: int
    values: dict[str, Any]
    """The searched settings."""
    status: str
    reason: str = ""
    score: float | None = None
    """None if the trial never reported one; NaN if it diverged."""
    validation_loss: float | None = None
    """The loss of the model in the trial's folder, if it trained to the end."""
    step: int | None = None
    """The step at which it diverged or was pruned."""
    seconds: float | None = 0.0

    @property
    def competes(self) -> bool:
        return self.status == "complete" and self.score is not None and math.isfinite(self.score)

    def cost(self, objective: str) -> float:
        """Return the score such that lower is better, and a trial that failed is worst."""
        if self.score is None or not self.competes:
            return math.inf
        return self.score if objective == "validation_loss" else -self.score

    def to_json(self) -> dict[str, Any]:
        """JSON has no NaN, so a score that is not finite is written as text."""
        is_plain = self.score is None or math.isfinite(self.score)
        return asdict(self) | {"score": self.score if is_plain else str(self.score)}

    @classmethod
    def from_json(cls, content: dict[str, Any]) -> Self:
        return parse(cls, content, "a trial of the study")


def ranked(trials: list[Trial], objective: str) -> list[Trial]:
    return sorted(trials, key=lambda trial: (trial.cost(objective), trial.number))


def trial_folder(sweep: Path, number: int) -> Path:
    return sweep / TRIALS / f"{number:04d}"


def trial_folders(sweep: Path) -> list[Path]:
    return children(sweep / TRIALS, "[0-9]{4,6}")


def write_trial(sweep: Path, trial: Trial) -> None:
    _TRIAL.write(trial_folder(sweep, trial.number) / _TRIAL_FILE, trial.to_json())


@dataclass(frozen=True)
class SweepSummary:
    """Describes a sweep from its folder alone, whether it has ended or not."""

    objective: str
    trials: list[Trial]
    """Best first. One without a sound record is "running", "interrupted" or "damaged"."""
    best: Trial | None
    searched: list[str]

    @classmethod
    def read(cls, sweep: Path) -> Self:
        trials = [_read_trial(folder, sweep) for folder in trial_folders(sweep)]
        # A sweep does not store its objective, but one of the two is the loss itself.
        is_loss = all(trial.score == trial.validation_loss for trial in trials if trial.competes)
        objective = "validation_loss" if is_loss else "useful_per_second"
        trials = ranked(trials, objective)
        best = next((trial for trial in trials if trial.competes), None)
        searched = dict.fromkeys(name for trial in trials for name in trial.values)
        return cls(objective, trials, best, list(searched))


def _read_trial(folder: Path, sweep: Path) -> Trial:
    path, number = folder / _TRIAL_FILE, int(folder.name)
    if not path.exists():
        status = "running" if is_locked(sweep / LOCK_NAME) else "interrupted"
        return Trial(number, {}, status, seconds=None)
    try:
        return _TRIAL.load(path, Trial)
    except FormatError as error:
        return Trial(number, {}, "damaged", str(error), seconds=None)


def write_losses(trial: Path, losses: dict[int, float]) -> None:
    """Record the validation loss of each epoch, for a trial that cannot open the study."""
    texts = {epoch: repr(loss) for epoch, loss in losses.items()}  # JSON has no NaN
    _LOSSES.write(trial / _LOSSES_FILE, {"losses": texts})


def read_losses(trial: Path) -> dict[int, float]:
    path = trial / _LOSSES_FILE
    return parse(dict[int, float], _LOSSES.read(path).get("losses"), path) if path.exists() else {}
