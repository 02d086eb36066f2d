"""The names that normalised and generated programs use."""

from collections import Counter
from collections.abc import Container
from dataclasses import dataclass
from enum import IntEnum
from string import ascii_lowercase


class Role(IntEnum):
    """What a name stands for. Each role has its own series of names."""

    VARIABLE = 0  # a parameter or a local: a, b, ... aa
    FUNCTION = 1  # A, B, ... AA
    GLOBAL = 2  # Ga, Gb
    TYPE = 3  # a typedef or a tag: Ta, Tb
    FIELD = 4  # ma, mb
    ENUMERATOR = 5  # Ea, Eb
    LABEL = 6  # La, Lb


_PREFIXES = ("", "", "G", "T", "m", "E", "L")


class Namer:
    """Gives each declared thing of one program a name, in order of first appearance."""

    def __init__(self, taken: Container[str]) -> None:
        self._taken = taken
        self._given: Counter[Role] = Counter()

    def fresh(self, role: Role) -> str:
        """Return the next name of the role's series. A function starts the variables afresh."""
        if role == Role.FUNCTION:
            self._given[Role.VARIABLE] = 0
        while True:
            letters = _letters(self._given[role])
            self._given[role] += 1
            name = letters.upper() if role == Role.FUNCTION else _PREFIXES[role] + letters
            if name not in self._taken:
                return name


@dataclass(frozen=True)
class TypeWords:
    """The words that begin a type in a normalised program: these, and its typedefs and tags."""

    built_in: Container[str]

    def __contains__(self, word: object) -> bool:
        return word in self.built_in or (
            isinstance(word, str) and word.startswith(_PREFIXES[Role.TYPE]) and word[1:].islower()
        )


def _letters(number: int) -> str:
    rest, last = divmod(number, len(ascii_lowercase))
    return (_letters(rest - 1) if rest else "") + ascii_lowercase[last]
