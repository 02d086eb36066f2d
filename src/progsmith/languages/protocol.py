"""What the stages need from a language."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from progsmith.config import CorpusSettings
from progsmith.formats.corpus_records import Rejection as Rejection
from progsmith.formats.corpus_records import Repair as Repair


@dataclass(frozen=True)
class Unit:
    """A source file with all that it may include. Nothing else is readable while it is compiled.

    Paths are relative and use slashes, in a tree that exists only for this unit.
    """

    path: str
    text: str
    headers: Mapping[str, str] = field(default_factory=dict)
    include_dirs: tuple[str, ...] = ()
    elsewhere: Mapping[str, str] = field(default_factory=dict)
    """For repair: the header that may be meant by each included name that leads nowhere."""
    siblings: Mapping[str, str] = field(default_factory=dict)
    """For repair: the header that defines each name which the file seems to lack."""


@dataclass(frozen=True)
class Program:
    """One entry point with what it needs, normalised. `name` is its name in the source."""

    name: str
    text: str


@dataclass(frozen=True)
class Extraction:
    """What became of one file. `accepted` says that it compiled as a whole, repaired or not."""

    accepted: bool
    programs: tuple[Program, ...] = ()
    rejections: tuple[Rejection, ...] = ()
    repairs: tuple[Repair, ...] = ()


@dataclass(frozen=True)
class Problem:
    """The first fault in a program, at a character offset.

    `compiles` is true when the compiler accepts the program and the fault is one of soundness,
    such as a read of an uninitialised variable.
    """

    offset: int
    message: str
    compiles: bool = False


@dataclass(frozen=True)
class Fingerprint:
    """One function's sorted, distinct n-gram hashes, blind to names, numbers and qualifiers."""

    grams: NDArray[np.uint64]
    is_entry_point: bool


@dataclass(frozen=True)
class Conventions:
    """Holds what sampling a pretrained model needs to know of a language's text."""

    title: str
    comment: str = "//"
    closing: str | None = "}"
    """What closes a `{`. It is empty if there are none, and None if that is not known."""
    inconclusive: str | None = None
    """Matches the messages that a text may get only because it is unfinished."""

    @property
    def heading_start(self) -> str:
        return f"{self.comment} Example"

    def heading(self, topic: str = "") -> str:
        """Give the line that comes before a program."""
        return f"{self.heading_start} in {self.title}{': ' * bool(topic)}{topic}\n"


class Language(Protocol):
    """A front end and a checker.

    `extract` and the checks run a compiler, which may hang or crash: call them in a worker. No
    other method needs one. A language is pickled on its way to a worker.
    """

    name: str
    suffix: str
    suffixes: tuple[str, ...]
    """Only files with these suffixes, in any letter case, are mined; any file if it is empty."""
    tokens: str
    """The kind of vocabulary that suits it best."""
    conventions: Conventions

    def may_hold_programs(self, text: str) -> bool:
        """Tell quickly whether a file might hold an entry point. It never misses one."""

    def included_names(self, text: str) -> list[str]:
        """Return every file name that the text might include, as written."""

    def front_end_version(self, settings: CorpusSettings) -> str:
        """Return a text that changes whenever `extract` might. Fails if a tool is missing."""

    def extract(self, unit: Unit, settings: CorpusSettings) -> Extraction:
        """Preprocess and check a file, and cut it into normalised programs."""

    def check(self, texts: Sequence[str]) -> list[Problem | None]:
        """Compile programs, each as if alone. An error is reported before any unsoundness."""

    def check_quickly(self, texts: Sequence[str]) -> list[Problem | None]:
        """Do as `check` does, but perhaps miss an error that takes long to find."""

    def format(self, text: str) -> str:
        """Lay out any text, valid or not, as a person would, keeping its lexical tokens."""

    def condense(self, text: str) -> str:
        """Cut short a corpus program's long runs of like statements, for training."""

    def size(self, text: str) -> int:
        """Count the lexical tokens in the entry points and the functions that they call."""

    def fingerprints(self, text: str) -> list[Fingerprint]:
        """Return a fingerprint for each function that the text defines."""

    def statement_start(self, text: str, offset: int) -> int:
        """Return where the statement or declaration that holds `offset` begins."""

    def has_effect(self, text: str) -> bool:
        """Tell whether an entry point leaves a result: in OpenCL, a store to global memory."""
