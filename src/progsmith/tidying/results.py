"""What the examination of a program gives."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from progsmith.syntax.nodes import TranslationUnit


@dataclass(frozen=True)
class Flaw:
    kind: Literal["unused", "dead", "suspicious"]
    offset: int
    message: str
    is_removable: bool = False
    """Whether the clean-up takes it away."""


@dataclass(frozen=True)
class FlawReport:
    flaws: tuple[Flaw, ...]
    """In the order of the text. Each dead statement and each unused name has one."""
    statements: int
    """All that there are, dead or not."""


@dataclass(frozen=True)
class Examined:
    report: FlawReport
    lexemes: Sequence[str]
    """Those of the program after the clean-up."""
    origins: Sequence[int]
    """The offset of each of them in the text that was examined."""
    fixed_end: int
    """What begins before this offset had to stay."""
    tree: TranslationUnit | None
    """That of the text which was examined, if the clean-up has changed nothing."""
