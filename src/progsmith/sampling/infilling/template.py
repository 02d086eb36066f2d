"""A user's text with holes in it."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from progsmith.syntax.lexer import is_name

MAX_TOKENS = 4000
"""The most lexical tokens in a text that is to be filled."""

Lexemes = Sequence[str]


@dataclass(frozen=True)
class Hole:
    at: int
    """The number of the template's lexemes before it."""
    is_statement: bool
    most_tokens: int
    may_grow: bool = False
    """Whether it can take several statements."""
    declares: Lexemes = ()
    """The names that later code uses, and that nothing else declares."""
    opens_with_a_type: bool = False
    original: Lexemes | None = None
    """What was cut out. A fill must differ from it, and it comes back if no fill will do."""
    line: int = 0

    def accepts(self, fill: Lexemes, program: Lexemes, end: int) -> bool:
        """Apply the checks that need no compiler to a fill, which ends at `end` in the program."""
        last = [lexeme for lexeme in fill if lexeme != "}"][-2:]
        if last == ["return", ";"] and {*program[end:]} == {"}"}:
            return False
        if self.original is None:
            return {*self.declares} <= {*fill}
        # No name may be left with nothing but its declaration.
        dropped = set(filter(is_name, self.original)).difference(fill)
        return fill != self.original and all(program.count(name) != 1 for name in dropped)


@dataclass(frozen=True)
class Template:
    lexemes: Lexemes
    holes: Sequence[Hole]
    is_whole: bool
    """If not, the model goes on after its last lexeme."""
    size: int
    """About how large its entry point will be."""
    flaws: Counter[str] | None = None
    """Those that the text had before the holes were cut, if that is known."""
    needs_proof: bool = True
    facts: Callable[[str], Mapping[str, Any]] | None = None
    """Gives what the manifest is to say of a finished program."""

    def filled(self, fills: Sequence[Lexemes | None]) -> tuple[list[str], list[range]]:
        """Give the lexemes with a fill in each hole, and where the fills lie among them."""
        lexemes, places, done = list[str](), [], 0
        for hole, fill in zip(self.holes, fills, strict=True):
            lexemes += self.lexemes[done : hole.at]
            places.append(range(len(lexemes), len(lexemes) + len(fill or ())))
            lexemes += fill or ()
            done = hole.at
        return [*lexemes, *self.lexemes[done:]], places


class Templates(Protocol):
    """Gives each sample its template."""

    @property
    def longest(self) -> int:
        """The most tokens that are given, as far as the guide is concerned."""

    def for_sample(self, number: int, random: np.random.Generator) -> Template: ...
