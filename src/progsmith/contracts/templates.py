"""A launch template holds the few choices from which a launch of any size is made."""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import chain
from typing import Any, Literal

import numpy as np

from progsmith.contracts.bounds import Footprint
from progsmith.contracts.forms import (
    IDS,
    SIZES,
    AddressOf,
    Kernel,
    Query,
    RangeQuery,
    RangeVariable,
)
from progsmith.contracts.launch import GUARD_BYTES, MAX_GUARD_BYTES, Argument, Launch
from progsmith.syntax.nodes import Reference

CHECKED_ITEMS, CHECKED_BYTES = 256, 1 << 23
_GROUP_ITEMS = 64
_MOST_CONSTANT, _LARGEST_CONSTANT = 6, 1 << 16
_IMAGE_SIDES = {"1d": 1, "1d_array": 2, "2d": 2, "2d_array": 3, "3d": 3}
_MOST_IMAGE_SIDE = 2048  # which every device with images allows

Scalar = int | tuple[int, Literal["side", "plane", "all", "group"]] | Literal["data"]
"""A number; or a multiple of the range's width, of its first two sides' product, of all its
work-items or of a work-group's width; or a random number, like those in buffers."""
Sides = tuple[int | None, ...]
"""A size for each of three axes. None leaves it open."""
OPEN: Sides = (None, None, None)


@dataclass(frozen=True)
class Limits:
    buffer_bytes: int = 1 << 28
    local_bytes: int = 1 << 15
    constant_bytes: int = 1 << 16
    group_items: int = 1024
    group_sides: tuple[int, ...] = (1024, 1024, 64)
    """The most work-items along each of the three dimensions of a work-group."""

    def allow(self, group: tuple[int, ...]) -> bool:
        sides = zip(group, self.group_sides, strict=False)
        return math.prod(group) <= self.group_items and all(side <= most for side, most in sides)


@dataclass(frozen=True)
class LaunchTemplate:
    scalars: tuple[Scalar, ...] = ()
    """There is one for each argument, but only those of integer scalars are used."""
    integers: int | Literal["all", "bytes"] = "all"
    """The range of the integers in buffers: as many as work-items, a byte's, or this many."""
    floats: tuple[float, float] = (0.25, 1.0)
    group: Sides = OPEN
    widths: Sides = OPEN
    """The most that the range may measure."""
    dropped: tuple[int, ...] = ()
    """The axes whose ids are all zero."""
    shrink: int = 1
    """Divides the work-items of the check."""
    slack: int = 1
    """Multiplies the sizes of buffers."""


class KernelSummary:
    """What a kernel's text says of the choices that matter."""

    def __init__(self, kernel: Kernel, fixed: Mapping[str, float] | None = None) -> None:
        """`fixed` has the values that the user gives to scalars, by their names."""
        self.kernel = kernel
        self._fixed = {
            n: argument.with_value(fixed[argument.name])
            for n, argument in enumerate(kernel.arguments)
            if fixed and argument.kind == "value" and argument.name in fixed
        }
        queries = {node.query for node in kernel.nodes if isinstance(node, RangeQuery)}
        variables = {node.symbol for node in kernel.nodes if isinstance(node, Reference)}
        self.ids = {(v.query, v.axis) for v in variables if isinstance(v, RangeVariable)}
        self.ids |= {(query, 0) for query in IDS if query in queries}
        self.axes = sorted({axis for _, axis in self.ids})
        arrays = {node.variable for node in kernel.nodes if isinstance(node, AddressOf)}
        self.tiles = [
            shape for key, shape in kernel.local_shapes.items() if shape and key in arrays
        ]
        """The shapes of its local arrays."""
        self.sees_groups = (
            any(query is not Query.GLOBAL_ID for query, _ in self.ids)
            or any(argument.kind == "local" for argument in kernel.arguments)
            or bool(self.tiles)
            or not queries.isdisjoint(SIZES[1:])
        )
        self.scalars = [
            n
            for n, each in enumerate(kernel.arguments)
            if _is_scalar(each) and n not in self._fixed
        ]
        functions = (*kernel.functions.values(), kernel.globals)
        numbers = chain(*self.tiles, *(function.constants for function in functions))
        counts = Counter(number for number in numbers if 2 < number <= _LARGEST_CONSTANT)
        self.constants = [number for number, _ in counts.most_common(_MOST_CONSTANT)]
        """The integers that occur most often in it. A tile or a stride is likely among them."""

    def unsized(self, template: LaunchTemplate, items: int, limits: Limits, seed: int) -> Launch:
        """Make a launch of about so many work-items, with values but no sizes of buffers."""
        items = max(items // template.shrink, 1)
        ids = {(query, axis) for query, axis in self.ids if axis not in template.dropped}
        global_size, local_size = self._range(
            template, ids, items, self._group(template, ids, limits)
        )
        side = max(global_size) if math.prod(global_size) > 1 else items
        measures = {"side": side, "all": max(math.prod(global_size), side)}
        measures |= {"plane": max(math.prod(global_size[:2]), side), "group": max(local_size)}
        return Launch.model_construct(
            kernel=self.kernel.name,
            global_size=global_size,
            local_size=local_size,
            seed=seed,
            arguments=tuple(
                self._fixed.get(n)
                or _valued(
                    each, template.scalars[n] if _is_scalar(each) else "data", template, measures
                )
                for n, each in enumerate(self.kernel.arguments)
            ),
        )

    def _group(
        self, template: LaunchTemplate, ids: set[tuple[Query, int]], limits: Limits
    ) -> list[int]:
        """A side is 1 unless the kernel can tell the work-items along it apart."""
        required = self.kernel.required_local_size
        wide = [axis for axis, side in enumerate(required) if side > 1]
        count = max([*(axis for _, axis in ids), *wide], default=0) + 1
        if required:
            return list(required[:count])
        inner = sorted({axis for query, axis in ids if query is not Query.GROUP_ID})
        sides = [template.group[axis] or 1 if axis in inner else 1 for axis in range(count)]
        open_axes = [axis for axis in inner if not template.group[axis]]
        for place, axis in enumerate(open_axes):
            room = max(min(_GROUP_ITEMS, limits.group_items) // math.prod(sides), 1)
            side = 2 ** int(math.log2(room) / (len(open_axes) - place))
            sides[axis] = min(side, limits.group_sides[axis])
        return sides

    def _range(
        self, template: LaunchTemplate, ids: set[tuple[Query, int]], items: int, group: list[int]
    ) -> tuple[tuple[int, ...], tuple[int, ...]]:
        """The sides are about equal. Each holds two work-groups, so that their races show."""
        outer = sorted({axis for query, axis in ids if query is not Query.LOCAL_ID})
        sides, group = list(group), list(group)
        items //= math.prod(side for axis, side in enumerate(group) if axis not in outer)
        outer.sort(key=lambda axis: template.widths[axis] or math.inf)
        for place, axis in enumerate(outer):
            left, width = len(outer) - place, template.widths[axis]
            side = items if left == 1 else 2 ** math.ceil(math.log2(max(items, 1)) / left)
            side = max(min(side, width or side), 1)
            is_fixed = self.kernel.required_local_size or template.group[axis]
            if not is_fixed and (width or not self.sees_groups):
                most = min(group[axis], max(side // 2, 1))
                group[axis] = most if not width else _divisor(side, most)
            least = 1 if width and left > 1 else 2
            sides[axis] = max(side // group[axis], least) * group[axis]
            items //= side
        return tuple(sides), tuple(group)


def _divisor(number: int, most: int) -> int:
    """Return the greatest divisor up to `most`, or `most` itself if that would be 1."""
    return next((n for n in range(most, 1, -1) if number % n == 0), most)


def sized(
    argument: Argument, footprint: Footprint, launch: Launch, slack: int, limits: Limits
) -> tuple[Argument, float]:
    """Give a buffer room for its footprint, and say by how many powers of two that is too much."""
    if argument.kind in ("value", "sampler"):
        return argument, 0
    if argument.image:
        sides = _IMAGE_SIDES[argument.image]
        side = max(footprint.end, *launch.global_size)
        pixels = limits.buffer_bytes // len(launch.arguments) // argument.stride
        most = min(int(pixels ** (1 / sides)), _MOST_IMAGE_SIDE)
        shape = (math.ceil(min(side, most)),) * sides
        return argument.model_copy(update={"shape": shape}), math.log2(max(side / most, 1))
    alike = sum(other.kind == argument.kind for other in launch.arguments)
    room = {"local": limits.local_bytes, "constant": limits.constant_bytes}
    most = max(room.get(argument.kind, limits.buffer_bytes) // alike // argument.stride, 1)
    before = -footprint.first_read / argument.stride if argument.kind != "local" else 0
    wanted = max(footprint.end / argument.stride, 1)
    excess = math.log2(max((wanted + before) / most, 1))
    if excess:
        wanted, before = min(CHECKED_BYTES // 8 // argument.stride + 1, most), 0
    elif footprint.is_unbounded or slack > 1:
        wanted = min(slack * max(wanted, 16 * max(launch.work_items, CHECKED_ITEMS)), most)
    sizes = {"shape": (math.ceil(wanted),), "margin": math.ceil(before)}
    guard = math.ceil(min(max(-footprint.first_written, GUARD_BYTES), MAX_GUARD_BYTES))
    return argument.model_copy(update=sizes | {"guard": guard}), excess


def _is_scalar(argument: Argument) -> bool:
    return argument.kind == "value" and any("float" not in of for _, of, _ in argument.fields)


def _valued(
    argument: Argument, scalar: Scalar, template: LaunchTemplate, measures: dict[str, int]
) -> Argument:
    if argument.kind == "local":
        return argument
    values: dict[str, Any] = {}
    if any("float" in of for _, of, _ in argument.fields):
        values["floats"] = template.floats
    if types := [of for _, of, _ in argument.fields if "int" in of]:
        if scalar != "data":
            low = high = scalar if isinstance(scalar, int) else scalar[0] * measures[scalar[1]]
        elif template.integers == "bytes":
            low, high = (-128, 127) if types[0][0] == "i" else (0, 255)
        elif template.integers == "all":
            low, high = 1, measures["all"]  # Without zero, any of them may be a divisor.
        else:
            low, high = 0, template.integers - 1
        most = max(int(np.iinfo(of).max) for of in types)
        values["integers"] = (min(low, most), min(high, most))
    return argument.model_copy(update=values)
