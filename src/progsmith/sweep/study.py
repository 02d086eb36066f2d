"""Keeps the Optuna study, which draws the trials, prunes them and remembers how they ended."""

import json
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import optuna
from optuna.trial import TrialState

from progsmith.errors import FormatError
from progsmith.formats.sweep import STUDY, Trial, read_losses, write_losses
from progsmith.store import digest_of
from progsmith.sweep.plan import Sweep
from progsmith.sweep.results import KilledTrial
from progsmith.sweep.space import Point, Range, grid_point

_NAME, _RESULT = "sweep", "result"


class Study:
    """Begins trials in order, and records their ends, which on a cluster come in any order."""

    def __init__(self, sweep: Sweep, storage: optuna.storages.BaseStorage) -> None:
        self._sweep, self._storage, options = sweep, storage, sweep.options
        pruner = optuna.pruners.MedianPruner(
            n_startup_trials=options.prune_after_trials, n_warmup_steps=options.prune_after_epochs
        )
        self._study = optuna.create_study(
            storage=storage, study_name=_NAME, pruner=pruner, load_if_exists=True
        )

    def finished(self) -> list[Trial]:
        return [
            Trial.from_json(trial.user_attrs[_RESULT])
            for trial in self._study.get_trials(deepcopy=False)
            if trial.state.is_finished()
        ]

    def begin(self, number: int) -> tuple[optuna.Trial, Point]:
        """Draw a trial, or take it up again if it was interrupted."""
        space = self._sweep.space
        self._study.sampler = self._sampler(number)
        running = self._study.get_trials(deepcopy=False, states=[TrialState.RUNNING])
        if any(trial.number == number for trial in running):
            study_id = self._storage.get_study_id_from_name(_NAME)
            trial_id = self._storage.get_trial_id_from_study_id_trial_number(study_id, number)
            handle = optuna.Trial(self._study, trial_id)
        else:
            if self._sweep.options.method == "grid":
                self._enqueue(grid_point(space, number))
            handle = self._study.ask()
        return handle, {name: _suggest(handle, name, axis) for name, axis in space.items()}

    def finish(self, handle: optuna.Trial, trial: Trial) -> None:
        if isinstance(trial, KilledTrial):
            return  # It stays running, as an interrupted trial does.
        handle.set_user_attr(_RESULT, trial.to_json())
        if trial.competes:
            self._study.tell(handle, trial.cost(self._sweep.options.objective))
        else:
            # TPE ignores failed trials but steers away from pruned ones. Only a crash may be
            # no fault of the trial's settings.
            state = TrialState.FAIL if trial.status == "crashed" else TrialState.PRUNED
            self._study.tell(handle, state=state)

    def _sampler(self, number: int) -> optuna.samplers.BaseSampler:
        # Optuna stores no random state: with one seed, a resumed sweep would repeat its draws.
        seed = int(digest_of(self._sweep.settings.seed, number)[:8], 16)
        if self._sweep.options.method == "tpe":
            return optuna.samplers.TPESampler(seed=seed)
        return optuna.samplers.RandomSampler(seed=seed)

    def _enqueue(self, point: Point) -> None:
        # Optuna's GridSampler works only inside `optimize`, which fails an interrupted trial.
        params = {
            name: value if isinstance(self._sweep.space[name], Range) else json.dumps(value)
            for name, value in point.items()
        }
        self._study.enqueue_trial(params, skip_if_exists=True)


@dataclass(frozen=True)
class DetachedPruner:
    """Prunes a trial on another machine, where it must not open the study's database.

    It judges by the trials that were complete when this one began, and notes its losses in a file.
    """

    stand_in: optuna.Trial
    folder: Path

    @classmethod
    def of(cls, handle: optuna.Trial, folder: Path) -> "DetachedPruner":
        copy = optuna.create_study(pruner=handle.study.pruner)
        copy.add_trials(handle.study.get_trials(states=[TrialState.COMPLETE]))
        return cls(copy.ask(), folder)

    def report(self, value: float, step: int) -> None:
        self.stand_in.report(value, step)
        write_losses(self.folder, read_losses(self.folder) | {step: value})

    def should_prune(self) -> bool:
        return self.stand_in.should_prune()


@contextmanager
def open_study(sweep: Sweep, folder: Path) -> Iterator[Study]:
    import sqlalchemy

    path = folder / STUDY
    url = sqlalchemy.URL.create("sqlite", database=str(path))
    with ExitStack() as stack:
        stack.callback(optuna.logging.set_verbosity, optuna.logging.get_verbosity())
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        try:
            storage = optuna.storages.RDBStorage(url.render_as_string())
            stack.callback(storage.engine.dispose)
            yield Study(sweep, storage)
        except (sqlalchemy.exc.DatabaseError, optuna.exceptions.StorageInternalError) as error:
            cause = getattr(error.__cause__, "orig", error.__cause__)
            raise FormatError(
                f"cannot use {path}: {cause}. If it is damaged, delete {folder} to start afresh"
            ) from None


def _suggest(handle: optuna.Trial, name: str, axis: Range | list[Any]) -> Any:
    """A value that the trial has already drawn comes back as it was."""
    if not isinstance(axis, Range):
        # As JSON, because Optuna cannot store a choice that is itself a list.
        return json.loads(handle.suggest_categorical(name, [json.dumps(value) for value in axis]))
    if axis.integer:
        return handle.suggest_int(name, int(axis.low), int(axis.high), step=axis.step, log=axis.log)
    return handle.suggest_float(name, axis.low, axis.high, log=axis.log)
