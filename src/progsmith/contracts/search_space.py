"""The templates that are worth a try: those to start from, and changes to one choice."""

import math
import random
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from itertools import permutations
from typing import Any

from progsmith.contracts.forms import Query
from progsmith.contracts.intervals import FIRST_ARGUMENT, GROUP_BITS, LOCAL_BITS
from progsmith.contracts.plans import Plan
from progsmith.contracts.templates import (
    CHECKED_ITEMS,
    KernelSummary,
    LaunchTemplate,
    Limits,
    Scalar,
    Sides,
)

Edit = Callable[[LaunchTemplate], LaunchTemplate]

LEAST_ITEMS = 8
"""The fewest work-items to which a stride may narrow a range or a store."""
LARGE: tuple[Scalar, ...] = (
    *((1, "side"), (2, "side"), (4, "side")),
    *((1, "plane"), (1, "all"), (256, "all")),
)
OF_GROUP: tuple[Scalar, ...] = ((1, "group"), (2, "group"))
_SMALL: tuple[Scalar, ...] = (*OF_GROUP, 16, 4, 2, 1, 0)
_INTEGERS: tuple[Any, ...] = ("all", 16, 4, 2, "bytes")
_FLOATS = ((0.25, 1.0), (-2.0, 2.0), (1.0, 16.0), (0.0, 256.0))
_POWERS = tuple(2**n for n in range(13))
_SHRINKS = (4, 16)
_LEAST_GROUP, _RANDOM_STARTS = 4, 40


class SearchSpace:
    def __init__(self, summary: KernelSummary, limits: Limits) -> None:
        self._summary, self._limits = summary, limits
        self._inner = sorted({axis for query, axis in summary.ids if query is not Query.GROUP_ID})
        self.small = tuple(dict.fromkeys((*_SMALL, *summary.constants)))

    def first(self) -> LaunchTemplate:
        usual = LaunchTemplate(LARGE[:1] * len(self._summary.kernel.arguments))
        # A local array of one dimension often just has room for the largest work-group.
        tiled = (replace(usual, group=tile) for tile in self._tiles() if len(self._inner) > 1)
        return next(filter(self.has_fit_group, tiled), usual)

    def others(self, usual: LaunchTemplate) -> Iterator[LaunchTemplate]:
        """Yield starts for when the best fails: other data first, then other scalars too."""
        count = len(usual.scalars)
        yield replace(usual, floats=_FLOATS[1], integers="bytes")
        yield replace(usual, floats=_FLOATS[2], scalars=((1, "all"),) * count)
        yield replace(usual, floats=_FLOATS[3], integers=4)
        chance = random.Random(0)
        for _ in range(_RANDOM_STARTS):
            yield replace(
                usual,
                scalars=tuple(chance.choice(LARGE[:-1] + _SMALL) for _ in range(count)),
                integers=chance.choice(_INTEGERS),
                floats=chance.choice(_FLOATS),
            )

    def scalars(self, values: Iterable[Scalar], dependencies: int) -> Iterator[Edit]:
        """Try each value for each of the scalars in `dependencies`, and for all together."""
        indices = [n for n in self._summary.scalars if dependencies & FIRST_ARGUMENT << n]
        for value in values:
            for chosen in dict.fromkeys((*((index,) for index in indices), tuple(indices))):
                yield partial(with_scalars, dict.fromkeys(chosen, value))

    def integers(self) -> Iterator[Edit]:
        return (partial(replace, integers=choice) for choice in _INTEGERS)

    def shrinks(self) -> Iterator[Edit]:
        return (partial(replace, shrink=choice) for choice in _SHRINKS)

    def groups(self) -> Iterator[Edit]:
        if self._summary.sees_groups and not self._summary.kernel.required_local_size:
            yield from (partial(_with_group, group) for group in dict.fromkeys(self._groups()))

    def widths(self, most: int) -> Iterator[list[Sides]]:
        """Yield rising widths below `most`: for each axis but the last, and for all of them."""
        if not (axes := self._summary.axes):
            return
        least = LEAST_ITEMS if len(axes) == 1 else LEAST_ITEMS // 2
        widths = sorted(n for n in {*_POWERS, *self._summary.constants} if least <= n < most)
        for chosen in (*([axis] for axis in axes[:-1]), axes):
            yield [_sides(dict.fromkeys(chosen, width)) for width in widths]

    def droppable(self, plan: Plan) -> list[tuple[int, ...]]:
        """Offer the axes on which no store depends, or all but one if the buffers do not fit.

        To drop an axis that a store depends on would hide the races along it.
        """
        axes = self._summary.axes
        if plan.excess:
            return [tuple(other for other in axes if other != axis) for axis in axes]
        unused = tuple(
            n for n in axes if not plan.bounds.store_dependencies & (GROUP_BITS[n] | LOCAL_BITS[n])
        )
        return [unused] if plan.has_race and 0 < len(unused) < len(axes) else []

    def has_fit_group(self, template: LaunchTemplate) -> bool:
        """Tell whether the device allows its work-group, and that is large enough to race."""
        group = self._summary.unsized(template, CHECKED_ITEMS, self._limits, 0).local_size
        return math.prod(group) >= _LEAST_GROUP and self._limits.allow(group)

    def _groups(self) -> Iterator[Sides]:
        """Yield the shapes of the local arrays, then the constants, then powers of two."""
        axes = self._inner
        constants = sorted(self._summary.constants, key=lambda side: side not in _POWERS)
        yield from self._tiles()
        yield from (_sides(dict.fromkeys(axes, side)) for side in constants)
        if len(axes) > 1:
            oblongs = permutations(constants[:3], len(axes))
            yield from (_sides(dict(zip(axes, oblong, strict=True))) for oblong in oblongs)
            yield from (_sides({axis: side}) for side in (1, *constants) for axis in axes[::-1])
        yield from (_sides(dict.fromkeys(axes, side)) for side in _POWERS)
        yield from (_sides({axis: side}) for side in _POWERS[:7] for axis in axes)

    def _tiles(self) -> Iterator[Sides]:
        """Yield each local array's shape without and with what may be its padding or halo."""
        for shape in dict.fromkeys(self._summary.tiles):
            if len(shape) == len(self._inner):
                for sides in ([1 << side.bit_length() >> 1 for side in shape], shape):
                    yield _sides(dict(zip(self._inner, reversed(sides), strict=True)))


def with_scalars(values: Mapping[int, Scalar], template: LaunchTemplate) -> LaunchTemplate:
    scalars = tuple(values.get(index, old) for index, old in enumerate(template.scalars))
    return replace(template, scalars=scalars)


def _with_group(group: Sides, template: LaunchTemplate) -> LaunchTemplate:
    sides = zip(group, template.group, strict=True)
    return replace(template, group=tuple(new or old for new, old in sides))


def _sides(chosen: Mapping[int, int]) -> Sides:
    return tuple(chosen.get(axis) for axis in range(3))
