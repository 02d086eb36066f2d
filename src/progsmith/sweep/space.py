"""The search space: for each dotted setting name, a list of choices or a range."""

import itertools
import math
import random
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Self

from pydantic import PositiveInt, model_validator

from progsmith.config.section import Section
from progsmith.config.settings import validated
from progsmith.errors import SettingsError

MAX_CHOICES = 1000
MAX_PROBES = 2000
_DEEPEST_NAME = 4


class Range(Section):
    """A range of numbers includes both of its ends."""

    low: float
    high: float
    log: bool = False
    integer: bool = False
    step: PositiveInt = 1

    @model_validator(mode="after")
    def _can_be_drawn_from(self) -> Self:
        if not 0 < self.high - self.low < math.inf:
            raise ValueError(f"low ({self.low:g}) must be below high ({self.high:g})")
        if self.log and self.low <= 0:
            raise ValueError("with log = true, low must be above 0")
        if "step" in self.model_fields_set and (self.log or not self.integer):
            raise ValueError("step needs integer = true, and does not go with log")
        if self.integer and (self.low % 1 or (self.high - self.low) % self.step):
            raise ValueError(f"low and high must be integers, a multiple of {self.step} apart")
        return self

    @property
    def integers(self) -> range:
        return range(int(self.low), int(self.high) + 1, self.step)

    def probes(self) -> list[float]:
        """Return the ends, and a value between them that is no rounder than a draw."""
        if self.integer:
            return [self.integers[0], self.integers[1], self.integers[-1]]
        return [self.low, self.low + (self.high - self.low) / math.pi, self.high]


Space = Mapping[str, Range | list[Any]]
Point = dict[str, Any]


def read_space(table: Mapping[str, Any]) -> Space:
    """Read a space from quoted dotted keys, nested tables, or a mix of both."""
    space: dict[str, Range | list[Any]] = {}
    for name, entry in _flattened(table, ()):
        if name in space:
            raise SettingsError(f"{name} is given twice")
        is_range = isinstance(entry, dict)
        space[name] = validated(Range, entry, f"{name}: ") if is_range else _choices(name, entry)
    if not space:
        raise SettingsError('there is nothing to search; add, say, "model.layers" = [2, 4]')
    return space


def probe_points(space: Space) -> Iterator[Point]:
    """Yield all corners of the space, or a sample of them that holds every value, for checking."""
    axes = [axis.probes() if isinstance(axis, Range) else axis for axis in space.values()]
    rows: Iterator[tuple[Any, ...]] = itertools.product(*axes)
    if math.prod(map(len, axes)) > MAX_PROBES:
        draw = random.Random(0).choices
        columns = [axis + draw(axis, k=MAX_PROBES - len(axis)) for axis in axes]
        rows = zip(*columns, strict=True)
    return (dict(zip(space, row, strict=True)) for row in rows)


def grid_size(space: Space) -> int:
    return math.prod(len(_grid_axis(name, axis)) for name, axis in space.items())


def grid_point(space: Space, number: int) -> Point:
    """Return the point of that number. The last setting of the space changes fastest."""
    point = {}
    for name in reversed(list(space)):
        values = _grid_axis(name, space[name])
        number, index = divmod(number, len(values))
        point[name] = values[index]
    return point


def _grid_axis(name: str, axis: Range | list[Any]) -> Sequence[Any]:
    if not isinstance(axis, Range):
        return axis
    if not axis.integer or axis.log or axis.integers[MAX_CHOICES:]:
        raise SettingsError(
            f"{name}: a grid needs a list, or a linear range of at most {MAX_CHOICES} integers; "
            'for this range use method = "random" or "tpe"'
        )
    return axis.integers


def _flattened(table: Mapping[str, Any], path: tuple[str, ...]) -> Iterator[tuple[str, Any]]:
    if len(path) > _DEEPEST_NAME:
        raise SettingsError(f"unknown setting {'.'.join(path)}")
    for key, entry in table.items():
        if isinstance(entry, dict) and entry and not entry.keys() & Range.model_fields.keys():
            yield from _flattened(entry, (*path, key))
        else:
            yield ".".join((*path, key)), entry


def _choices(name: str, entry: Any) -> list[Any]:
    if not isinstance(entry, list) or any(isinstance(choice, dict) for choice in entry):
        raise SettingsError(f"{name} must be a list of values, or a range with low and high")
    if not 1 <= len(entry) <= MAX_CHOICES:
        raise SettingsError(f"{name} must have 1 to {MAX_CHOICES} choices, not {len(entry)}")
    for index, choice in enumerate(entry):
        if choice in entry[:index]:
            raise SettingsError(f"{name} lists {choice!r} twice")
    return entry
