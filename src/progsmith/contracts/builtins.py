"""What OpenCL's built-in functions do, both on intervals and on concrete values."""

import math
import re
from collections.abc import Callable
from enum import Enum, auto
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from progsmith.contracts import concrete, intervals
from progsmith.contracts.intervals import ANYTHING, Extremum, Interval, whole
from progsmith.syntax.nodes import Operator
from progsmith.syntax.types import NUMBERS


class Effect(Enum):
    OTHER = auto()
    """It computes a value, and may write through a last argument, as `sincos` does."""
    BARRIER = auto()
    READ_IMAGE = auto()
    WRITE_IMAGE = auto()
    MEASURE_IMAGE = auto()
    COPY = auto()
    STRIDED_COPY = auto()
    READ_ONLY = auto()


class Semantics(NamedTuple):
    """What a built-in does. Its two functions take the arguments of a call that has no pointer."""

    on_intervals: Callable[..., Interval] = lambda *_: ANYTHING
    on_values: Callable[..., concrete.Value] = lambda *_: concrete.UNKNOWN
    effect: Effect = Effect.OTHER
    name: str = ""


def _formula(formula: Callable[..., Any]) -> Semantics:
    """Define a built-in by arithmetic, which either domain supplies as the first argument."""
    return Semantics(partial(formula, intervals.calculate), partial(formula, concrete.calculate))


def _rounded(a: Interval, up: int = 1) -> Interval:
    return Interval(whole(a.low) - (a.low < 0), whole(a.high) + up)


def _root(a: Interval) -> Interval:
    return Interval(math.sqrt(max(a.low, 0)), math.sqrt(max(a.high, 0)))


def _logarithm(a: Interval) -> Interval:
    return Interval(min(math.log2(a.low), 0), max(math.log2(a.high), 0)) if a.low > 0 else ANYTHING


_MIN, _MAX, _ADD, _MULTIPLY = Extremum.MIN, Extremum.MAX, Operator.ADD, Operator.MULTIPLY
# The first words of their names, and the number of their arguments.
_VALUES = {
    ("min fmin", 2): _formula(lambda do, a, b: do(_MIN, a, b)),
    ("max fmax", 2): _formula(lambda do, a, b: do(_MAX, a, b)),
    ("clamp", 3): _formula(lambda do, a, low, high: do(_MIN, do(_MAX, a, low), high)),
    ("mul24", 2): _formula(lambda do, a, b: do(_MULTIPLY, a, b)),
    ("mad24 mad fma", 3): _formula(lambda do, a, b, c: do(_ADD, do(_MULTIPLY, a, b), c)),
    ("convert", 1): _formula(lambda do, a: a),
    ("divide", 2): Semantics(partial(intervals.calculate, Operator.DIVIDE, of=NUMBERS["float"])),
    ("abs fabs", 1): Semantics(
        lambda a: Interval(max(a.low, -a.high, 0), max(-a.low, a.high)), np.abs
    ),
    ("sqrt", 1): Semantics(_root, np.sqrt),
    ("log2", 1): Semantics(_logarithm, np.log2),
    ("log log10", 1): Semantics(_logarithm),
    ("floor", 1): Semantics(partial(_rounded, up=0), np.floor),
    ("ceil", 1): Semantics(_rounded, np.ceil),
    ("trunc", 1): Semantics(_rounded, np.trunc),
    ("round rint", 1): Semantics(_rounded),
    ("hadd rhadd", 2): Semantics(intervals.join),
    ("select mix", 3): Semantics(lambda a, b, _: intervals.join(a, b)),
    ("fmod", 2): Semantics(lambda a, b: Interval(min(a.low, 0), max(-b.low, b.high))),
    ("sin cos tanh sign normalize any all", 1): Semantics(lambda _: Interval(-1, 1)),
    ("step", 2): Semantics(lambda *_: Interval(-1, 1)),
    ("clz popcount", 1): Semantics(lambda _: Interval(0, 64)),
}
_BY_WORD = {(word, n): found for (words, n), found in _VALUES.items() for word in words.split()}
_EFFECTS = {
    r"(work_group_)?barrier": Effect.BARRIER,
    r"read_image(f|h|u?i)": Effect.READ_IMAGE,
    r"write_image(f|h|u?i)": Effect.WRITE_IMAGE,
    r"get_image_\w+": Effect.MEASURE_IMAGE,
    r"async_work_group_copy": Effect.COPY,
    r"async_work_group_strided_copy": Effect.STRIDED_COPY,
    r"printf|wait_group_events": Effect.READ_ONLY,
}


def find_builtin(name: str, arguments: int) -> Semantics:
    """Look a function up. One that is not known may return anything."""
    word = name.removeprefix("native_").removeprefix("half_").partition("_")[0]
    effects = (effect for pattern, effect in _EFFECTS.items() if re.fullmatch(pattern, name))
    found = _BY_WORD.get((word, arguments), Semantics())
    return found._replace(effect=next(effects, Effect.OTHER), name=name)
