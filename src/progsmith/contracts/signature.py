"""Describes a kernel's parameters as arguments that a host can make."""

import re
from typing import Any, get_args

from progsmith.contracts.launch import Argument, Image, Kind
from progsmith.syntax import types
from progsmith.syntax.printer import type_name
from progsmith.syntax.traversal import MAX_DEPTH, TooDeep
from progsmith.syntax.types import Qualifier, Symbol, Type

MAX_FIELDS = 4096
PIXELS = {"f": "float32", "i": "int32", "ui": "uint32"}
"""The type of an image's channels, by the suffix of the built-ins that suit it."""
_KINDS: dict[Qualifier, Kind] = {
    Qualifier.GLOBAL: "global",
    Qualifier.LOCAL: "local",
    Qualifier.CONSTANT: "constant",
}

Run = tuple[int, str, int]
"""Numbers that follow each other in memory: their offset, their type and how many they are."""


class Unsupported(Exception):
    """No argument can be made for a parameter."""


def argument_for(parameter: Symbol, pixel: str) -> Argument:
    """`pixel` is the type of an image's channels, should the parameter be one."""
    name, of = parameter.name, parameter.type.plain
    if isinstance(of, types.Image) and of.dimensions in get_args(Image):
        dimensions: Any = of.dimensions
        return Argument(
            name=name,
            kind="image",
            image=dimensions,
            writable=of.is_writable,
            stride=16,
            fields=((0, pixel, 4),),
        )
    if isinstance(of, types.SamplerType):
        return Argument(name=name, kind="sampler")
    if not isinstance(of, types.Pointer | types.Array):  # A parameter's array is a pointer.
        return Argument(name=name, kind="value", stride=of.size, fields=_all_runs(of))
    element = of.element
    if not (kinds := [kind for space, kind in _KINDS.items() if space in element.qualifiers]):
        raise Unsupported(f"{type_name(of)} points to no memory that a host can fill")
    return Argument(
        name=name,
        kind=kinds[0],
        writable=kinds[0] == "global" and Qualifier.CONST not in element.qualifiers,
        stride=element.size or 4,
        fields=_all_runs(element) if element.size else ((0, "uint32", 1),),
    )


def _all_runs(of: Type) -> tuple[Run, ...]:
    if not of.size:
        raise Unsupported(f"{type_name(of)} has no size")
    return tuple(run for run in _runs(of, 0) if run[1])


def _runs(written: Type, depth: int) -> list[Run]:
    """Padding is left out. A pointer, which stays null, has no type."""
    if depth > MAX_DEPTH:
        raise TooDeep
    match of := written.plain:
        case types.Pointer() | types.Array(length=None):
            return [(0, "", 1)]
        case types.Vector(element=lane, length=count) | types.Array(lane, int(count)):
            return _repeated(_runs(lane, depth + 1), count, lane.size, written)
        case types.Atomic(element=value):
            return _runs(value, depth + 1)
        case types.Bool():
            return [(0, "bool", 1)]
        case types.Integer() | types.Enumeration() | types.Floating() if of.size <= 8:
            family = "float" if isinstance(of, types.Floating) else "u" * of.is_unsigned + "int"
            return [(0, f"{family}{8 * of.size}", 1)]
        case types.Record(is_union=is_union, fields=fields):
            runs = []
            for field in sorted(fields, key=lambda f: -f.type.size)[:1] if is_union else fields:
                runs += _shifted(_runs(field.type, depth + 1), field.offset)
                _require_few(len(runs), written)
            return runs
    raise Unsupported(f"no value can be made for {type_name(written)}")


def _repeated(inner: list[Run], count: int, stride: int, array: Type) -> list[Run]:
    if not inner or not count:
        return []
    if len(inner) == 1 and (not inner[0][1] or _bytes(inner[0]) == stride):
        return [(0, inner[0][1], inner[0][2] * count)]
    _require_few(len(inner) * count, array)
    return [run for n in range(count) for run in _shifted(inner, n * stride)]


def _shifted(runs: list[Run], offset: int) -> list[Run]:
    return [(offset + at, of, length) for at, of, length in runs]


def _require_few(count: int, of: Type) -> None:
    if count > MAX_FIELDS:
        raise Unsupported(f"{type_name(of)} has over {MAX_FIELDS:,} fields")


def _bytes(run: Run) -> int:
    return int(re.sub(r"\D", "", run[1]) or 8) // 8 * run[2]
