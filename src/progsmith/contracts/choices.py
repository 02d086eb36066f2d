"""The recipes that are worth a try: those to start from, and changes to one choice."""

import math
import random
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from itertools import permutations
from typing import Any

from progsmith.contracts.plans import Plan
from progsmith.contracts.recipes import (
    CHECKED_ITEMS,
    Limits,
    Outline,
    Recipe,
    Scalar,
    Sides,
)
from progsmith.contracts.spans import FIRST_ARGUMENT, GROUP_BITS, LOCAL_BITS

Edit = Callable[[Recipe], Recipe]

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


class Choices:
    def __init__(self, outline: Outline, limits: Limits) -> None:
        self._outline, self._limits = outline, limits
        self._inner = sorted({axis for name, axis in outline.ids if name != "get_group_id"})
        self.small = tuple(dict.fromkeys((*_SMALL, *outline.stated)))

    def first(self) -> Recipe:
        usual = Recipe(LARGE[:1] * len(self._outline.kernel.arguments))
        # A local array of one dimension often just has room for the largest work-group.
        tiled = (replace(usual, group=tile) for tile in self._tiles() if len(self._inner) > 1)
        return next(filter(self.has_fit_group, tiled), usual)

    def others(self, usual: Recipe) -> Iterator[Recipe]:
        """For when the best recipe fails: other data first, and then other scalars too."""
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

    def scalars(self, values: Iterable[Scalar], sources: int) -> Iterator[Edit]:
        """Each value for each of the scalars among `sources`, and for all of them together."""
        indices = [n for n in self._outline.scalars if sources & FIRST_ARGUMENT << n]
        for value in values:
            for chosen in dict.fromkeys((*((index,) for index in indices), tuple(indices))):
                yield partial(with_scalars, dict.fromkeys(chosen, value))

    def integers(self) -> Iterator[Edit]:
        return (partial(replace, integers=choice) for choice in _INTEGERS)

    def shrinks(self) -> Iterator[Edit]:
        return (partial(replace, shrink=choice) for choice in _SHRINKS)

    def groups(self) -> Iterator[Edit]:
        if self._outline.sees_groups and not self._outline.kernel.required_local_size:
            yield from (partial(_with_group, group) for group in dict.fromkeys(self._groups()))

    def widths(self, most: int) -> Iterator[list[Sides]]:
        """Rising widths below `most`: for each axis but the last, and for all of them."""
        if not (axes := self._outline.axes):
            return
        least = LEAST_ITEMS if len(axes) == 1 else LEAST_ITEMS // 2
        widths = sorted(n for n in {*_POWERS, *self._outline.stated} if least <= n < most)
        for chosen in (*([axis] for axis in axes[:-1]), axes):
            yield [_sides(dict.fromkeys(chosen, width)) for width in widths]

    def droppable(self, plan: Plan) -> list[tuple[int, ...]]:
        """The axes on which no store depends; or, if the buffers do not fit, all but any one.

        To drop an axis that a store depends on would hide the races along it.
        """
        axes = self._outline.axes
        if plan.excess:
            return [tuple(other for other in axes if other != axis) for axis in axes]
        unused = tuple(n for n in axes if not plan.trace.stored & (GROUP_BITS[n] | LOCAL_BITS[n]))
        return [unused] if plan.collides and 0 < len(unused) < len(axes) else []

    def has_fit_group(self, recipe: Recipe) -> bool:
        """Whether the device allows it, and it is large enough for a race to show."""
        group = self._outline.unsized(recipe, CHECKED_ITEMS, self._limits, 0).local_size
        return math.prod(group) >= _LEAST_GROUP and self._limits.allow(group)

    def _groups(self) -> Iterator[Sides]:
        """The shapes of its local arrays, then the numbers that it states, then powers of two."""
        axes = self._inner
        stated = sorted(self._outline.stated, key=lambda side: side not in _POWERS)
        yield from self._tiles()
        yield from (_sides(dict.fromkeys(axes, side)) for side in stated)
        if len(axes) > 1:
            oblongs = permutations(stated[:3], len(axes))
            yield from (_sides(dict(zip(axes, oblong, strict=True))) for oblong in oblongs)
            yield from (_sides({axis: side}) for side in (1, *stated) for axis in axes[::-1])
        yield from (_sides(dict.fromkeys(axes, side)) for side in _POWERS)
        yield from (_sides({axis: side}) for side in _POWERS[:7] for axis in axes)

    def _tiles(self) -> Iterator[Sides]:
        """Each without and with what may be its padding or its halo."""
        for shape in dict.fromkeys(self._outline.tiles):
            if len(shape) == len(self._inner):
                for sides in ([1 << side.bit_length() >> 1 for side in shape], shape):
                    yield _sides(dict(zip(self._inner, reversed(sides), strict=True)))


def with_scalars(values: Mapping[int, Scalar], recipe: Recipe) -> Recipe:
    scalars = tuple(values.get(index, old) for index, old in enumerate(recipe.scalars))
    return replace(recipe, scalars=scalars)


def _with_group(group: Sides, recipe: Recipe) -> Recipe:
    sides = zip(group, recipe.group, strict=True)
    return replace(recipe, group=tuple(new or old for new, old in sides))


def _sides(chosen: Mapping[int, int]) -> Sides:
    return tuple(chosen.get(axis) for axis in range(3))
