"""The values and states of the symbolic interpreter, and the record that it leaves."""

from dataclasses import dataclass, field, replace
from enum import Enum, StrEnum, auto
from typing import NamedTuple

from progsmith.contracts.launch import Argument
from progsmith.contracts.prover.polynomials import Atom, Path, Polynomial
from progsmith.syntax.nodes import Statement
from progsmith.syntax.types import Symbol


class Fault(StrEnum):
    OUT_OF_BOUNDS = "the index may leave its array"
    NEGATIVE_INDEX = "the index may be negative"
    RACE = "work-items may race"
    LOCAL_RACE = "work-items may race in local memory"
    DIVERGENT_BARRIER = "some work-items may miss the barrier"
    ZERO_DIVISOR = "the divisor may be zero"
    OVERFLOW = "a signed integer may overflow"
    BAD_ARGUMENT = "the built-in is not defined for every such argument"
    UNINITIALISED = "what is read may not have been written"
    ENDLESS = "the loop may not end soon"
    UNSEQUENCED = "the result depends on the order of evaluation"
    ATOMIC_RESULT = "the result of an atomic operation depends on the schedule"
    NOT_MODELLED = "the prover does not model this code"
    NOT_ONE_KERNEL = "a contract is for a program of one kernel"
    TOO_COMPLEX = "it is too complex to prove"
    TOO_LARGE = "the buffer would be too large"
    TOO_SLOW = "it would run for too long"
    NOT_REACHED = "the code would not run"
    IDLE = "few work-items would change anything"
    INSENSITIVE = "what it writes would not depend on its input"
    NOT_FINITE = "what it writes would not be finite"


class Unproved(Exception):
    def __init__(self, fault: Fault, offset: int) -> None:
        """The offset lies within the statement that is at fault."""
        super().__init__(fault, offset)
        self.fault, self.offset = fault, offset


class Space(Enum):
    GLOBAL = auto()
    LOCAL = auto()
    PRIVATE = auto()


@dataclass(eq=False)
class Region:
    """A buffer, an image or a variable in memory. No two overlap."""

    space: Space
    size: int | None = None
    """Its bytes. A buffer has none yet, and gets as many as are touched."""
    born: int = 0
    """The newest atom when it was declared."""
    is_initialised: bool = False
    is_read_only: bool = False
    has_ended: bool = False
    """Whether the interpreter has left its block."""
    argument: Argument | None = None
    sides: tuple[Polynomial, ...] = ()
    """Those of an image."""


class Address(NamedTuple):
    region: Region
    offset: Polynomial


Scalar = Polynomial | Atom
"""An integer or a float."""
Value = Scalar | Address | list["Value"] | None
"""A list holds the lanes of a vector or the fields of a struct. None is uninitialised."""


class Phases(NamedTuple):
    """Numbers the stretch between barriers, for each kind of memory that a barrier can fence."""

    local: int = 0
    shared: int = 0


class Access(NamedTuple):
    region: Region
    offset: Polynomial
    size: int
    path: Path
    phase: int
    place: int
    """Where it is in the text."""
    stored: Value = None
    atomic: str = ""
    """Atomic operations of one family commute."""

    @property
    def writes(self) -> bool:
        return self.stored is not None


@dataclass
class State:
    values: dict[Symbol, Value] = field(default_factory=dict)
    contents: dict[Region, tuple[int, int]] = field(default_factory=dict)
    """The bounds of all the integers in each region."""
    path: Path = ()
    phases: Phases = field(default_factory=Phases)

    def given(self, *facts: Polynomial) -> "State":
        values, contents = self.values.copy(), self.contents.copy()
        return replace(self, values=values, contents=contents, path=self.path + facts)


class Visit(NamedTuple):
    statement: Statement
    path: Path
    times: Polynomial
    """How often one work-item gets there, at most."""


class Loop(NamedTuple):
    counter: Atom
    trips: Polynomial
    place: int
    entered: Polynomial
    """A fact that is on the path within this loop, and nowhere else."""
    is_regular: bool
    """Whether every trip is made for which the condition holds."""


class Division(NamedTuple):
    """A dividend that is not negative, taken apart by a positive divisor."""

    dividend: Polynomial
    divisor: Polynomial
    quotient: Atom
    remainder: Atom
    path: Path


@dataclass
class Trace:
    accesses: list[Access] = field(default_factory=list)
    visits: list[Visit] = field(default_factory=list)
    loops: list[Loop] = field(default_factory=list)
    divisions: list[Division] = field(default_factory=list)
    barriers: list[int] = field(default_factory=list)
    """Their places. The phase that each begins has its number in this list, counted from 1."""
    joined_phases: list[tuple[Phases, Phases]] = field(default_factory=list)
    """Pairs that meet with no barrier between them."""

    def copy(self) -> "Trace":
        return Trace(*(entries.copy() for entries in vars(self).values()))


def implies(path: Path, other: Path) -> bool:
    return all(fact in path for fact in other)
