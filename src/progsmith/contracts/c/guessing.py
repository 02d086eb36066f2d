"""Random inputs, which can be varied one array or one scalar at a time."""

import re
from collections.abc import Sequence
from random import Random
from typing import NamedTuple, Self
from zlib import crc32

from progsmith.contracts.c.layout import CHAR
from progsmith.contracts.c.program import Program
from progsmith.syntax import nodes
from progsmith.syntax.types import Floating, Type

_ROOM = (-256, 8192)
_MOST_LINKS = 4  # pointers that are followed in a row, so that lists and trees end
_INDEX = re.compile(r"-?\d+(?=\])")
_REALS = [
    [eighths / 8 for eighths in span if eighths]
    for span in (range(1, 8), range(9, 33), range(-16, 17), range(-7, 0), range(64, 800, 33))
]


class _Rule(NamedTuple):
    """The values of a family of inputs, whose names differ only in their indices."""

    values: Sequence[float]
    is_in_order: bool = False
    """If so, an element takes the value at its index or else the last. If not, it takes any."""
    salt: int = 0


class Guesser:
    """Draws rules. A plain one suits most functions, and the others reach what that leaves."""

    def __init__(self, program: Program, random: Random) -> None:
        self.random = random
        literals = [node.value for node in program.nodes if isinstance(node, nodes.Literal)]
        self._constants = sorted({value for value in literals if abs(value) < 2**32} | {0, 1})
        self._cases = [node.value for node in program.nodes if isinstance(node, nodes.Case)]

    def plain(self, of: Type | None, is_array: bool, size: int) -> _Rule:
        if of is None:
            return _Rule([True])
        if isinstance(of, Floating):
            return self._any(_REALS[0] + _REALS[1])
        if is_array and of == CHAR:
            return _Rule([*self.random.choices(b"abAB12 .", k=2 * size), 0], is_in_order=True)
        return self._any(range(1, 8 if of.size > 1 else 128)) if is_array else _Rule([size])

    def varied(self, of: Type | None, is_array: bool, size: int) -> _Rule:
        random, constant = self.random, self.random.choice(self._constants)
        if of is None:
            return _Rule(random.choice([[False], [True], [True] * size + [False]]), True)
        if isinstance(of, Floating):
            near = [constant, -constant, constant / 2, constant * 2]
            return self._any(random.choice([*_REALS, near, [0], [1], [-1, 0, 1]]))
        near = [int(constant) + step for step in (-1, 0, 0, 1)]
        labels = [label for label in self._cases if label is not None]
        ranges = [range(2), range(4), range(1, 4), range(2, 9), range(-4, 5), range(8, 33)]
        choices = [*ranges, [0], [1], [size], near, near, *[labels] * 3 * bool(labels)]
        if not is_array:
            return _Rule([random.choice(random.choice(choices))])
        step = random.randint(1, 3)
        rising, ended = range(0, 64 * step, step), [*random.choices([*near, 97, 49], k=size), 0]
        in_order = [_Rule(values, True) for values in (rising, rising, rising[8::-1], ended)]
        return random.choice([*in_order, *map(self._any, [*choices, range(256)])])

    def _any(self, values: Sequence[float]) -> _Rule:
        return _Rule(values, salt=self.random.getrandbits(32))


class Guess:
    """The choices of one call. `size` is the plain value of an integer."""

    def __init__(self, guesser: Guesser, size: int) -> None:
        self._guesser, self._size = guesser, size
        self._rules: dict[str, _Rule] = {}
        self._asked: dict[str, tuple[Type | None, bool]] = {}

    def number(self, name: str, of: Type) -> float:
        return self._value(name, of)

    def room(self, name: str) -> tuple[int, int] | None:
        return _ROOM if name.count("].") < _MOST_LINKS and self._value(name, None) else None

    def _value(self, name: str, of: Type | None) -> float:
        family = _INDEX.sub("", name)
        if family not in self._asked:
            kind = self._asked[family] = of, name.endswith("]")
            if family not in self._rules:
                self._rules[family] = self._guesser.plain(*kind, self._size)
        values, is_in_order, salt = self._rules[family]
        if is_in_order:
            index = abs(int(_INDEX.findall(f"0]{name}")[-1]))
            return values[min(index, len(values) - 1)]
        return values[(crc32(name.encode(), salt) * 0x9E3779B1 >> 24) % len(values)]

    def varied(self) -> Self:
        """Give a guess that differs in a few of the inputs that this one was asked for."""
        guesser, random = self._guesser, self._guesser.random
        other = type(self)(guesser, self._size)
        other._rules = dict(self._rules)
        families = list(self._asked)
        # Most pointers must not be null.
        weights = [1 if of else 0.1 for of, _ in self._asked.values()]
        for family in random.choices(families, weights, k=random.randint(1, 3)) if families else ():
            other._rules[family] = guesser.varied(*self._asked[family], self._size)
        return other
