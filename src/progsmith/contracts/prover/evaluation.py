"""Evaluates polynomials and atoms with NumPy, at many points at once."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from progsmith.contracts.prover.polynomials import Atom, Path, Polynomial
from progsmith.contracts.prover.trace import Region

Array = NDArray[Any]

FLOAT_RANGES = ((0.25, 1.0), (-1.0, 1.0), (1.0, 8.0))
"""A seed's half picks the range of the data's floats, so each range has two seeds."""
_NAMED_AS_IN_NUMPY = """abs ceil copysign cos cosh exp exp2 expm1 fabs floor fmax fmin fmod hypot
    isfinite isinf isnan log log10 log1p log2 rint round sign sin sinh sqrt tan tanh trunc"""
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: getattr(np, name) for name in _NAMED_AS_IN_NUMPY.split()},
    **{f"a{name}": getattr(np, f"arc{name}") for name in "sin cos tan cosh tanh".split()},
    **dict.fromkeys(("pow", "powr", "pown"), np.float_power),
    **dict.fromkeys(("mad", "fma"), lambda a, b, c: a * b + c),
    **dict.fromkeys(("length", "distance", "dot"), lambda first, *_: np.abs(first)),
    "min": np.minimum,
    "max": np.maximum,
    "clamp": lambda x, low, high: np.minimum(np.maximum(x, low), high),
    "divide": np.true_divide,
    "recip": lambda x: np.true_divide(1, x),
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "select": lambda a, b, is_b: np.where(is_b, b, a),
    "step": lambda edge, x: x >= edge,
    "inff": lambda: np.inf,
}


def likely_function(builtin: str) -> Callable[..., Any]:
    """Give NumPy's counterpart of a built-in, or else something that depends on each argument."""
    name = re.sub(r"^(native|half|fast|__builtin)_", "", builtin)
    return _FUNCTIONS.get(name, lambda *values: sum(values) / max(len(values), 1))


def random_data(region: Region, is_float: bool, offset: Array, seed: Array) -> Array:
    """Give what might lie at these offsets before the kernel runs."""
    share = np.sin(offset * 12.9898 + region.born * 7.31 + seed * 78.233) * 43758.5453 % 1
    if is_float:
        low, high = np.array(FLOAT_RANGES).T[:, seed // 2]
        return np.asarray(low + (high - low) * share)
    low, high = region.argument.integers if region.argument else (0, 3)
    return np.asarray(low + (high - low + 1) * share)


class Points:
    """Use it within `np.errstate(all="ignore")`: a value is computed even where it is undefined."""

    def __init__(self, free: dict[Atom, Array]) -> None:
        """`free` has the values of the atoms that are not computed from others."""
        self._known = free
        self._reached: dict[Path, Array] = {(): np.asarray(True)}

    def __getitem__(self, value: Polynomial | Atom) -> Array:
        if isinstance(value, Polynomial):
            total: Any = np.int64(0)
            for monomial, factor in value.terms.items():
                term: Any = np.int64((factor + 2**63) % 2**64 - 2**63)
                for atom in monomial:
                    term = term * self[atom]
                total = total + term
            return np.asarray(total)
        if value not in self._known:
            assert value.compute
            result = np.asarray(value.compute(*[self[each] for each in value.arguments]))
            self._known[value] = result.astype(np.int64 if value.lows else np.float32, copy=False)
        return self._known[value]

    def reach(self, path: Path) -> Array:
        if path not in self._reached:
            self._reached[path] = self.reach(path[:-1]) & (self[path[-1]] >= 0)
        return self._reached[path]
