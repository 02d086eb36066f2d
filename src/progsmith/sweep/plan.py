"""Reads and checks a sweep file."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass
from fnmatch import filter as matching
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, PositiveFloat, PositiveInt, field_validator

from progsmith.config import Settings
from progsmith.config.addresses import anchored
from progsmith.config.section import Section
from progsmith.config.settings import read_toml, validated
from progsmith.errors import SettingsError
from progsmith.sweep.space import Point, Space, grid_size, probe_points, read_space

logger = logging.getLogger(__name__)

MAX_TRIALS = 10_000
DEFAULT_TRIALS = 20

Objective = Literal["validation_loss", "useful_per_second"]

_SAME_FOR_ALL_TRIALS = ("language", "device", "work_dir", "cluster", "corpus.*")
_TOKEN_FILE_LAYOUT = ("tokens.dataset", "tokens.vocabulary_file", "tokens.separator")


class SweepOptions(Section):
    """The `[sweep]` table."""

    sources: list[Annotated[str, Field(min_length=1)]] = Field(min_length=1)
    """What to learn from, as for `progsmith train`. Paths are relative to the sweep file."""
    method: Literal["grid", "random", "tpe"] = "tpe"
    """How the settings of the next trial are chosen."""
    trials: int | None = Field(None, ge=1, le=MAX_TRIALS)
    """By default the whole grid, or 20. Raising it extends a sweep."""
    objective: Objective = "validation_loss"
    """What trials are ranked by."""
    samples: PositiveInt = 100
    """For `useful_per_second`, the programs that each trial writes."""
    time_limit_seconds: PositiveFloat | None = None
    """A trial that takes longer is killed."""
    memory_limit_gib: float | None = Field(None, gt=0, le=1 << 20)
    """The address space of each process of a trial. For CPU training on Linux."""
    pruning: bool | None = None
    """Stop trials whose validation loss lags. By default on for `validation_loss` only."""
    prune_after_trials: PositiveInt = 3
    """Nothing is pruned until this many trials are complete."""
    prune_after_epochs: PositiveInt = 2
    """Each trial trains for at least this many epochs."""
    space: dict[str, Any] = Field(default_factory=dict)
    """The settings to search, by dotted name."""

    @field_validator("sources", mode="before")
    @classmethod
    def _one_source_needs_no_list(cls, sources: Any) -> Any:
        return [sources] if isinstance(sources, str) else sources

    @property
    def prunes(self) -> bool:
        return self.objective == "validation_loss" if self.pruning is None else self.pruning


class _SweepFile(Settings):
    sweep: SweepOptions = SweepOptions.model_construct()  # a default, for "did you mean"


@dataclass(frozen=True)
class Sweep:
    """Says what to search. Every value of the space is known to suit its setting."""

    settings: Settings
    options: SweepOptions
    sources: list[str]
    space: Space
    trials: int

    @classmethod
    def load(cls, path: str | Path, changes: Mapping[str, Any] | None = None) -> Self:
        """Read a TOML file. `changes` override its ordinary settings, by dotted name."""
        path = Path(path).absolute()
        table = read_toml(path)
        options = validated(_SweepFile, table, f"{path}: ").sweep
        if table.pop("sweep", None) is None:
            raise SettingsError(f"{path} has no [sweep] table")
        settings = Settings.from_table(table, path).updated(changes or {})
        try:
            space = read_space(options.space)
            for point in probe_points(space):
                settings.updated(point)
            _check_scores_compare(space, options, settings)
            trials = _count_trials(space, options)
        except SettingsError as error:
            raise SettingsError(f"{path}, in [sweep.space]: {error}") from None
        sources = [anchored(source, path.parent) for source in options.sources]
        return cls(settings, options, sources, space, trials)

    def settings_at(self, point: Point) -> Settings:
        """Give a trial's settings. It trains from scratch unless the file names another start."""
        settings = self.settings.updated(point)
        is_open = settings.training.start_from == "auto"
        return settings.updated({"training.start_from": "scratch"}) if is_open else settings


def _count_trials(space: Space, options: SweepOptions) -> int:
    if options.method != "grid":
        return options.trials or DEFAULT_TRIALS
    size = grid_size(space)
    if options.trials is None and size > MAX_TRIALS:
        raise SettingsError(f"the grid has {size:,} points, and the limit is {MAX_TRIALS:,} trials")
    return min(options.trials or size, size)


def _check_scores_compare(space: Space, options: SweepOptions, settings: Settings) -> None:
    def searched(*patterns: str) -> str:
        return ", ".join(name for pattern in patterns for name in matching(space, pattern))

    if names := searched(*_SAME_FOR_ALL_TRIALS, *_TOKEN_FILE_LAYOUT):
        raise SettingsError(f"{names} cannot be searched: all trials share one corpus and device")
    by_loss = options.objective == "validation_loss"
    if "tokens.kind" in space and (by_loss or options.prunes):
        raise SettingsError(
            "validation losses of different token kinds are not comparable; to search "
            'tokens.kind, use objective = "useful_per_second" without pruning'
        )
    if by_loss:
        if names := searched("sampling.*"):
            raise SettingsError(
                f'{names} cannot change the validation loss; use objective = "useful_per_second"'
            )
        if names := searched("seed", "tokens.*"):
            logger.warning("with %s searched, trials are validated on different programs", names)
        return
    if names := searched("sampling.guid*", "sampling.tidy", "sampling.require_*"):
        raise SettingsError(f"{names} cannot be searched: the filters define what is useful")
    if not settings.sampling.guided:
        raise SettingsError("useful_per_second needs the filters, and sampling is unguided")
    if names := searched("sampling.m??_tokens"):
        logger.warning("with %s searched, trials that write shorter programs are favoured", names)
