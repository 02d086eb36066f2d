"""Holds what one call of `train_network` was asked to do, and says when that is done."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from progsmith.config import Settings
from progsmith.formats.run import RunCorpus
from progsmith.models import ModelSpec
from progsmith.progress import Progress
from progsmith.tokens.store import TokenStore
from progsmith.training.log import RunLog
from progsmith.training.plan import TrainingPlan
from progsmith.training.ranks import Ranks
from progsmith.training.results import EpochReport
from progsmith.training.start import Start
from progsmith.training.state import History, Position, StopReason


@dataclass(frozen=True)
class TrainingJob:
    store: TokenStore
    spec: ModelSpec
    settings: Settings
    plan: TrainingPlan
    identity: str
    folder: Path
    corpus: RunCorpus
    ranks: Ranks
    on_epoch: Callable[[EpochReport], None] | None
    progress: Progress
    start: Start | None

    @property
    def log(self) -> RunLog:
        return RunLog(self.folder, muted=not self.ranks.leads)

    def stop_reason(self, history: History, position: Position) -> StopReason | None:
        chosen = self.settings.training
        if self.has_kept_the_model(position):
            return "epochs"
        if len(history.divergences) > chosen.retries:
            return "diverged"
        if history.best is None:
            return None
        if position.epochs >= self.plan.epochs:
            return "epochs"
        if chosen.keep == "best" and 0 < chosen.patience <= position.epochs - history.best.epoch:
            return "patience"
        return "time limit" if self.is_out_of_time(history) else None

    def has_kept_the_model(self, position: Position) -> bool:
        """Tell whether the epoch that was asked for is among the kept ones."""
        return self.plan.recipe.keeps_epochs and position.epochs >= self.plan.epochs

    def is_out_of_time(self, history: History) -> bool:
        return history.seconds >= (self.settings.training.time_limit_seconds or math.inf)
