"""A recipe is the few choices from which a launch of any size is made."""

import math
from collections import Counter
from dataclasses import dataclass
from itertools import chain
from typing import Any, Literal

import numpy as np

from progsmith.contracts.launch import GUARD_BYTES, MAX_GUARD_BYTES, Argument, Launch
from progsmith.contracts.tracing import Reach
from progsmith.contracts.tree import ID_FUNCTIONS, SIZE_FUNCTIONS, Kernel, is_id

CHECKED_ITEMS, CHECKED_BYTES = 256, 1 << 23
_GROUP_ITEMS = 64
_MOST_STATED, _LARGEST_STATED = 6, 1 << 16
_IMAGE_SIDES = {"1d": 1, "1d_array": 2, "2d": 2, "2d_array": 3, "3d": 3}
_MOST_IMAGE_SIDE = 2048  # which every device with images allows

Scalar = int | tuple[int, Literal["side", "plane", "all", "group"]] | Literal["data"]
"""A number; or a multiple of the range's width, of its first two sides' product, of all its
work-items or of a work-group's width; or a random number, like those in buffers."""
Sides = tuple[int | None, ...]
"""For each of three axes. None leaves it open."""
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
class Recipe:
    scalars: tuple[Scalar, ...] = ()
    """For each argument. Only those of integer scalars are used."""
    integers: int | Literal["all", "bytes"] = "all"
    """In buffers: as many as there are work-items, those of a byte, or this many."""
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


class Outline:
    """What a kernel's text says of the choices that matter."""

    def __init__(self, kernel: Kernel) -> None:
        self.kernel = kernel
        calls = {node.value[0] for node in kernel.nodes if node.op == "call"}
        self.ids = {node.value for node in kernel.nodes if is_id(node) and 0 <= node.value[1] < 3}
        self.ids |= {(name, 0) for name in ID_FUNCTIONS if name in calls}
        self.axes = sorted({axis for _, axis in self.ids})
        arrays = {node.value for node in kernel.nodes if node.op == "address"}
        self.tiles = [
            shape for key, shape in kernel.local_shapes.items() if shape and key in arrays
        ]
        """The shapes of its local arrays."""
        self.sees_groups = (
            any(name != ID_FUNCTIONS[0] for name, _ in self.ids)
            or any(argument.kind == "local" for argument in kernel.arguments)
            or bool(self.tiles)
            or not calls.isdisjoint(SIZE_FUNCTIONS[1:])
        )
        self.scalars = [n for n, argument in enumerate(kernel.arguments) if _is_scalar(argument)]
        functions = (*kernel.functions.values(), kernel.constants)
        numbers = chain(*self.tiles, *(function.numbers for function in functions))
        counts = Counter(number for number in numbers if 2 < number <= _LARGEST_STATED)
        self.stated = [number for number, _ in counts.most_common(_MOST_STATED)]
        """The numbers that it states most often. A tile or a stride is likely among them."""

    def unsized(self, recipe: Recipe, items: int, limits: Limits, seed: int) -> Launch:
        """A launch of about so many work-items, with its values. Its buffers have no sizes yet."""
        items = max(items // recipe.shrink, 1)
        ids = {(name, axis) for name, axis in self.ids if axis not in recipe.dropped}
        global_size, local_size = self._range(recipe, ids, items, self._group(recipe, ids, limits))
        side = max(global_size) if math.prod(global_size) > 1 else items
        measures = {"side": side, "all": max(math.prod(global_size), side)}
        measures |= {"plane": max(math.prod(global_size[:2]), side), "group": max(local_size)}
        return Launch.model_construct(
            kernel=self.kernel.name,
            global_size=global_size,
            local_size=local_size,
            seed=seed,
            arguments=tuple(
                _valued(argument, scalar if _is_scalar(argument) else "data", recipe, measures)
                for argument, scalar in zip(self.kernel.arguments, recipe.scalars, strict=True)
            ),
        )

    def _group(self, recipe: Recipe, ids: set[tuple[str, int]], limits: Limits) -> list[int]:
        """A side is 1 unless the kernel can tell the work-items along it apart."""
        required = self.kernel.required_local_size
        wide = [axis for axis, side in enumerate(required) if side > 1]
        count = max([*(axis for _, axis in ids), *wide], default=0) + 1
        if required:
            return list(required[:count])
        inner = sorted({axis for name, axis in ids if name != "get_group_id"})
        sides = [recipe.group[axis] or 1 if axis in inner else 1 for axis in range(count)]
        open_axes = [axis for axis in inner if not recipe.group[axis]]
        for place, axis in enumerate(open_axes):
            room = max(min(_GROUP_ITEMS, limits.group_items) // math.prod(sides), 1)
            side = 2 ** int(math.log2(room) / (len(open_axes) - place))
            sides[axis] = min(side, limits.group_sides[axis])
        return sides

    def _range(
        self, recipe: Recipe, ids: set[tuple[str, int]], items: int, group: list[int]
    ) -> tuple[tuple[int, ...], tuple[int, ...]]:
        """The sides are about equal. Each holds two work-groups, so that their races show."""
        outer = sorted({axis for name, axis in ids if name != "get_local_id"})
        sides, group = list(group), list(group)
        items //= math.prod(side for axis, side in enumerate(group) if axis not in outer)
        outer.sort(key=lambda axis: recipe.widths[axis] or math.inf)
        for place, axis in enumerate(outer):
            left, width = len(outer) - place, recipe.widths[axis]
            side = items if left == 1 else 2 ** math.ceil(math.log2(max(items, 1)) / left)
            side = max(min(side, width or side), 1)
            is_fixed = self.kernel.required_local_size or recipe.group[axis]
            if not is_fixed and (width or not self.sees_groups):
                most = min(group[axis], max(side // 2, 1))
                group[axis] = most if not width else _divisor(side, most)
            least = 1 if width and left > 1 else 2
            sides[axis] = max(side // group[axis], least) * group[axis]
            items //= side
        return tuple(sides), tuple(group)


def _divisor(number: int, most: int) -> int:
    """The greatest up to `most`; but `most` itself if that would be 1."""
    return next((n for n in range(most, 1, -1) if number % n == 0), most)


def sized(
    argument: Argument, reach: Reach, launch: Launch, slack: int, limits: Limits
) -> tuple[Argument, float]:
    """With room for what is touched, and by how many powers of two that exceeds the limits."""
    if argument.kind in ("value", "sampler"):
        return argument, 0
    if argument.image:
        sides = _IMAGE_SIDES[argument.image]
        side = max(reach.end, *launch.global_size)
        pixels = limits.buffer_bytes // len(launch.arguments) // argument.stride
        most = min(int(pixels ** (1 / sides)), _MOST_IMAGE_SIDE)
        shape = (math.ceil(min(side, most)),) * sides
        return argument.model_copy(update={"shape": shape}), math.log2(max(side / most, 1))
    alike = sum(other.kind == argument.kind for other in launch.arguments)
    room = {"local": limits.local_bytes, "constant": limits.constant_bytes}
    most = max(room.get(argument.kind, limits.buffer_bytes) // alike // argument.stride, 1)
    before = -reach.first_read / argument.stride if argument.kind != "local" else 0
    wanted = max(reach.end / argument.stride, 1)
    excess = math.log2(max((wanted + before) / most, 1))
    if excess:
        wanted, before = min(CHECKED_BYTES // 8 // argument.stride + 1, most), 0
    elif reach.vague or slack > 1:
        wanted = min(slack * max(wanted, 16 * max(launch.work_items, CHECKED_ITEMS)), most)
    sizes = {"shape": (math.ceil(wanted),), "margin": math.ceil(before)}
    guard = math.ceil(min(max(-reach.first_written, GUARD_BYTES), MAX_GUARD_BYTES))
    return argument.model_copy(update=sizes | {"guard": guard}), excess


def _is_scalar(argument: Argument) -> bool:
    return argument.kind == "value" and any("float" not in of for _, of, _ in argument.fields)


def _valued(
    argument: Argument, scalar: Scalar, recipe: Recipe, measures: dict[str, int]
) -> Argument:
    if argument.kind == "local":
        return argument
    values: dict[str, Any] = {}
    if any("float" in of for _, of, _ in argument.fields):
        values["floats"] = recipe.floats
    if types := [of for _, of, _ in argument.fields if "int" in of]:
        if scalar != "data":
            low = high = scalar if isinstance(scalar, int) else scalar[0] * measures[scalar[1]]
        elif recipe.integers == "bytes":
            low, high = (-128, 127) if types[0][0] == "i" else (0, 255)
        elif recipe.integers == "all":
            low, high = 1, measures["all"]  # Without zero, any of them may be a divisor.
        else:
            low, high = 0, recipe.integers - 1
        most = max(int(np.iinfo(of).max) for of in types)
        values["integers"] = (min(low, most), min(high, most))
    return argument.model_copy(update=values)
