"""Searches for launches under which a kernel does its work, soon and within bounds."""

import math
import random
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np

from progsmith.execution.derivation.spans import FIRST_ARGUMENT, MEMORY
from progsmith.execution.derivation.tracing import Reach, Trace
from progsmith.execution.derivation.tree import ID_FUNCTIONS, Kernel, is_id
from progsmith.execution.launch import GUARD_BYTES, MAX_GUARD_BYTES, Argument, Launch

CHECKED_ITEMS = 256
_CHECKED_STEPS, _TIMED_STEPS = 3e7, 1e9
_CHECKED_BYTES = 1 << 23
_SEARCH_EFFORT = 30_000
_MOST_STARTS = 40

Recipe = dict[str | int, Any]
"""A choice for each integer scalar, by its index, and for each of `_CHOICES`. It suits any size."""

# `side` is the width of the range, `all` its work-items, and `group` the width of a work-group.
_SCALARS = ("side", "all", 4, 1, 0, 2, 16, "group", "twice")
_CHOICES: dict[str, tuple[Any, ...]] = {
    "integers": ("all", 16, 4, 2, "bytes"),
    "floats": ((0.25, 1.0), (-2.0, 2.0), (1.0, 16.0), (0.0, 256.0)),
    "group": (64, 256, 16, 4, 1),
    "shrink": (1, 4, 16),
    "only axis": (None,),
    "slack": (1, 8),
}
_IMAGE_SIDES = {"1d": 1, "1d_array": 2, "2d": 2, "2d_array": 3, "3d": 3}
_MOST_IMAGE_SIDE = 2048  # which every device with images allows


@dataclass(frozen=True)
class Limits:
    buffer_bytes: int = 1 << 28
    local_bytes: int = 1 << 15
    constant_bytes: int = 1 << 16
    group_items: int = 1024
    group_sides: tuple[int, ...] = (1024, 1024, 64)
    """The most work-items along each of the three dimensions of a work-group."""


@dataclass(frozen=True)
class Plan:
    recipe: Recipe
    launch: Launch
    trace: Trace
    excess: float
    """By how many powers of two it wants more memory than there is. Its buffers are cut short."""

    @property
    def hazards(self) -> int:
        """The arrays and buffers that it may leave."""
        early = sum(reach.first_written < 0 for reach in self.trace.reaches)
        return len(self.trace.overruns) + early

    @property
    def steps(self) -> float:
        return self.trace.steps * self.launch.work_items

    @property
    def stores_input(self) -> bool:
        """Whether a store may depend on something that differs between the check's two inputs."""
        arguments = enumerate(self.launch.arguments)
        varying = sum(FIRST_ARGUMENT << n for n, a in arguments if a.floats[0] < a.floats[1])
        return bool(self.trace.stored & (MEMORY | varying))

    @property
    def strays(self) -> bool:
        return bool(self.excess) or any(r.first_written < 0 for r in self.trace.reaches)

    @property
    def farthest(self) -> float:
        """How many bytes from the start of a buffer it may stray."""
        reaches = self.trace.reaches
        return max(max(r.end, -r.first_read, -r.first_written) for r in reaches)

    def coverage(self, other: "Plan") -> float:
        """The part of the other plan's stores that about as many work-items make under this."""
        scale = self.launch.work_items / other.launch.work_items
        mine, theirs = self.trace.shares, other.trace.shares
        kept = sum(mine.get(store, 0) * scale >= 0.75 * theirs[store] for store in theirs)
        return kept / len(theirs) if theirs else 1


class Planner:
    def __init__(self, kernel: Kernel, limits: Limits, seed: int) -> None:
        self._kernel, self._limits, self._seed = kernel, limits, seed
        self._ids = _ids_used(kernel)
        axes = sorted({axis for _, axis in self._ids})
        self._spare_axes = axes if len(axes) > 1 else []
        self._scalars = [
            index
            for index, argument in enumerate(kernel.arguments)
            if argument.kind == "value" and _holds(argument, floats=False)
        ]
        self._plans: dict[tuple[Any, ...], Plan] = {}
        self._stores: set[int] = set()
        self._steering = self._effort = 0

    def plans(self) -> Iterator[Plan]:
        """Different launches for the check, the likeliest first. There is at least one."""
        seen, oversized = set(), []
        for start in self._starts():
            plan = self._improved(self._plan(start))
            if plan.launch not in seen:
                seen.add(plan.launch)
                if plan.excess:
                    oversized.append(plan)
                else:
                    yield plan
            if self._effort > 3 * _SEARCH_EFFORT:
                break
        if len(oversized) == len(seen):
            yield min(oversized, key=self._cost)

    def scaled(self, checked: Plan, items: int) -> tuple[Launch, str]:
        """The same recipe with up to `items` work-items, and why it has far fewer, if so."""
        reason = ""
        while True:
            plan = self._evaluate(checked.recipe | {"shrink": 1}, items)
            stores = plan.trace.shares.keys() >= checked.trace.shares.keys()
            sound = stores and not plan.excess and plan.hazards <= checked.hazards
            sound &= plan.trace.clashes.keys() <= checked.trace.clashes.keys()
            if sound and plan.steps <= _TIMED_STEPS:
                return plan.launch, reason
            reason = "its buffers would not fit" if plan.excess else "it would run for too long"
            if (items := items // 4) < checked.launch.work_items:
                return checked.launch, reason

    def roomier(self, plan: Plan) -> Plan:
        return self._plan(plan.recipe | {"slack": _CHOICES["slack"][-1]})

    def adopted(self, launch: Launch) -> Plan:
        return Plan({}, launch, Trace(self._kernel, launch), 0)

    def _starts(self) -> Iterator[Recipe]:
        usual: Recipe = {name: choices[0] for name, choices in _CHOICES.items()}
        usual |= dict.fromkeys(self._scalars, "side")
        yield usual
        yield usual | {"floats": _CHOICES["floats"][1], "integers": "bytes", "group": 256}
        yield usual | dict.fromkeys(self._scalars, "all") | {"floats": _CHOICES["floats"][2]}
        yield usual | {"floats": _CHOICES["floats"][3], "integers": 4}
        yield from (usual | {"only axis": axis} for axis in self._spare_axes)
        chance = random.Random(0)
        for _ in range(_MOST_STARTS):
            drawn: Recipe = {index: chance.choice(_SCALARS) for index in self._scalars}
            drawn["only axis"] = chance.choice([None, *self._spare_axes])
            yield usual | drawn | {n: chance.choice(_CHOICES[n]) for n in ("integers", "floats")}

    def _improved(self, best: Plan) -> Plan:
        """Change one choice at a time, for as long as that helps."""
        limit = min(self._effort + _SEARCH_EFFORT // 2, _SEARCH_EFFORT)
        while True:
            before = best
            steering = [n for n in self._scalars if self._steering & FIRST_ARGUMENT << n]
            changes: Iterator[Recipe] = chain(
                ({name: c} for name in ("group", "integers") for c in _CHOICES[name]),
                ({index: choice} for index in steering for choice in _SCALARS),
                (dict.fromkeys(steering, choice) for choice in _SCALARS),
                (
                    {"only axis": axis}
                    for axis in self._spare_axes
                    if best.excess or best.trace.clashes
                ),
                ({"shrink": choice} for choice in _CHOICES["shrink"]),
            )
            for change in changes:
                spent = self._effort > limit and (not best.excess or self._effort > 5 * limit)
                if spent or (best.trace.shares and self._cost(best) < 1):
                    return best
                plan = self._plan(best.recipe | change)
                if self._cost(plan, change) < self._cost(best, change) - 0.5:
                    best = plan
            if best is before:
                return best

    def _cost(self, plan: Plan, changed: Collection[str | int] = ()) -> float:
        """Idle stores weigh most: a fault must not be cured by skipping the code that has it.

        A smaller range always has fewer races and fewer idle work-items, which earns it nothing.
        """
        shares = plan.trace.shares
        reshaped = any(name in changed for name in ("group", "shrink", "only axis"))
        done = sum(1 + (1 if reshaped else min(2 * share, 1)) for share in shares.values()) / 2
        idle = 1 - done / len(self._stores) if shares else 1
        races = 0 if "shrink" in changed else min(len(plan.trace.clashes), 3)
        slow = math.log2(max(plan.steps / _CHECKED_STEPS, 1))
        large = math.log2(max(plan.launch.bytes / _CHECKED_BYTES, 1))
        early = sum(reach.first_read < 0 for reach in plan.trace.reaches)
        faults = races + min(plan.hazards, 3) + bool(plan.trace.zero_divisors)
        oversized = 20 + min(plan.excess, 40) if plan.excess else 0
        return 200 * idle + 10 * faults + oversized + min(5 * slow, 60) + large + early

    def _plan(self, recipe: Recipe) -> Plan:
        if (key := tuple(recipe.values())) not in self._plans:
            plan = self._plans[key] = self._evaluate(recipe, CHECKED_ITEMS)
            self._effort += plan.trace.effort + 100
            self._stores |= plan.trace.shares.keys()
            self._steering |= plan.trace.steering
        return self._plans[key]

    def _evaluate(self, recipe: Recipe, items: int) -> Plan:
        items = max(items // recipe["shrink"], 1)
        global_size, local_size = self._range(items, recipe["group"], recipe["only axis"])
        side = max(global_size) if math.prod(global_size) > 1 else items
        named = {"side": side, "twice": 2 * side, "all": max(math.prod(global_size), side)}
        named["group"] = max(local_size)
        unsized = Launch.model_construct(
            kernel=self._kernel.name,
            global_size=global_size,
            local_size=local_size,
            seed=self._seed,
            arguments=tuple(
                _valued(argument, recipe.get(index), recipe, named)
                for index, argument in enumerate(self._kernel.arguments)
            ),
        )
        trace = Trace(self._kernel, unsized)
        sized = [
            self._sized(*pair, unsized, recipe["slack"])
            for pair in zip(unsized.arguments, trace.reaches, strict=True)
        ]
        launch = unsized.model_copy(update={"arguments": tuple(a for a, _ in sized)})
        return Plan(recipe, launch, trace, max((excess for _, excess in sized), default=0))

    def _range(
        self, items: int, group_items: int, only_axis: int | None
    ) -> tuple[tuple[int, ...], tuple[int, ...]]:
        """A dimension is only as wide as the kernel can tell its work-items apart."""
        required = self._kernel.required_local_size
        ids = {(name, axis) for name, axis in self._ids if only_axis in (None, axis)}
        axes = sorted({axis for _, axis in ids})
        count = max([*axes, *(n for n, size in enumerate(required) if size > 1)], default=0) + 1
        global_size, local_size = [], []
        group_items = min(group_items, self._limits.group_items)
        for axis in range(count):
            left = max(sum(other >= axis for other in axes), 1)
            side = items if left == 1 else 2 ** math.ceil(math.log2(max(items, 1)) / left)
            local = 2 ** int(math.log2(max(group_items, 1)) / left)
            local = min(local, self._limits.group_sides[axis])
            by_item, by_local, by_group = ((name, axis) in ids for name in ID_FUNCTIONS)
            if required:
                local = required[axis]
            elif not (by_item or by_local):
                local = 1
            elif not any(name != ID_FUNCTIONS[0] for name, _ in self._ids):
                local = min(local, max(side // 2, 1))
            groups = max(side // local, 2) if by_item or by_group else 1
            global_size.append(groups * local)
            local_size.append(local)
            if axis in axes:
                items, group_items = max(items // side, 1), max(group_items // local, 1)
        return tuple(global_size), tuple(local_size)

    def _sized(
        self, argument: Argument, reach: Reach, launch: Launch, slack: int
    ) -> tuple[Argument, float]:
        if argument.kind in ("value", "sampler"):
            return argument, 0
        if argument.image:
            sides = _IMAGE_SIDES[argument.image]
            side = max(reach.end, *launch.global_size)
            pixels = self._limits.buffer_bytes // len(launch.arguments) // argument.stride
            most = min(int(pixels ** (1 / sides)), _MOST_IMAGE_SIDE)
            shape = (math.ceil(min(side, most)),) * sides
            return argument.model_copy(update={"shape": shape}), math.log2(max(side / most, 1))
        alike = sum(other.kind == argument.kind for other in launch.arguments)
        room = {"local": self._limits.local_bytes, "constant": self._limits.constant_bytes}
        most = max(
            room.get(argument.kind, self._limits.buffer_bytes) // alike // argument.stride, 1
        )
        before = -reach.first_read / argument.stride if argument.kind != "local" else 0
        wanted = max(reach.end / argument.stride, 1)
        excess = math.log2(max((wanted + before) / most, 1))
        if excess:
            wanted, before = min(_CHECKED_BYTES // 8 // argument.stride + 1, most), 0
        elif reach.vague or slack > 1:
            wanted = min(slack * max(wanted, 16 * max(launch.work_items, CHECKED_ITEMS)), most)
        sizes = {"shape": (math.ceil(wanted),), "margin": math.ceil(before)}
        guard = math.ceil(min(max(-reach.first_written, GUARD_BYTES), MAX_GUARD_BYTES))
        return argument.model_copy(update=sizes | {"guard": guard}), excess


def _ids_used(kernel: Kernel) -> set[tuple[str, int]]:
    used = set()
    for node in kernel.walk():
        if is_id(node) and 0 <= node.value[1] < 3:
            used.add(node.value)
        elif node.op == "call" and node.value[0] in ID_FUNCTIONS:
            used.add((node.value[0], 0))
    return used


def _holds(argument: Argument, *, floats: bool) -> bool:
    return any(of.startswith("float") == floats for _, of, _ in argument.fields)


def _valued(argument: Argument, scalar: Any, recipe: Recipe, named: dict[str, int]) -> Argument:
    if argument.kind == "local":
        return argument
    values = {"floats": recipe["floats"]} if _holds(argument, floats=True) else {}
    if types := [of for _, of, _ in argument.fields if "int" in of]:
        if scalar is not None:
            low = high = named.get(scalar, scalar)
        elif recipe["integers"] == "bytes":
            low, high = (-128, 127) if types[0][0] == "i" else (0, 255)
        elif recipe["integers"] == "all":
            low, high = 1, named["all"]  # Without zero, any of them may be a divisor.
        else:
            low, high = 0, recipe["integers"] - 1
        most = max(int(np.iinfo(of).max) for of in types)
        values["integers"] = (min(low, most), min(high, most))
    return argument.model_copy(update=values)
