"""A corpus keeps these records of its programs and of the files they came from."""

import hashlib
from dataclasses import dataclass, field
from typing import Literal

UNKNOWN_LICENCE = "unknown"
Outcome = Literal["accepted", "rejected", "skipped"]


@dataclass(frozen=True)
class Rejection:
    """`cause` is the same for all rejections of a kind; `detail` is about this one."""

    cause: str
    detail: str = ""


@dataclass(frozen=True)
class Repair:
    """Names a change that a file needed in order to compile. Like changes have one `kind`."""

    kind: str
    detail: str = ""


@dataclass(frozen=True)
class _FromFile:
    source: str
    file: str
    """Its path in the source. For a string literal, that and `:LINE`."""
    revision: str | None = field(default=None, kw_only=True)
    """The commit, or the package's version."""
    licence: str | None = field(default=None, kw_only=True)
    """An SPDX expression, or None if none was found."""

    @property
    def origin(self) -> str:
        return f"{self.source}/{self.file}"


@dataclass(frozen=True)
class CorpusProgram(_FromFile):
    """Holds a training program. `name` is what its entry point was called in the source."""

    name: str
    text: str

    @property
    def sha256(self) -> str:
        return hashlib.sha256(self.text.encode()).hexdigest()


@dataclass(frozen=True)
class FileRecord(_FromFile):
    """A file compiled as a whole and gave a program, or it did not, or it was no
    candidate. `rejections` says why, and a rejected file's good parts may still give programs.
    """

    outcome: Outcome
    rejections: tuple[Rejection, ...] = ()
    programs: int = 0
    """The number of programs that the corpus took from this file."""
    duplicates: int = 0
    """The number that it had already."""
    repairs: tuple[Repair, ...] = ()
    text_at: tuple[int, int] | None = None
    """The offset and size of its text in the corpus. See `Corpus.source_text`."""


@dataclass(frozen=True)
class RejectionGroup:
    """Counts the rejections with one cause. `example` is the first one's origin and detail."""

    cause: str
    count: int
    example: str


@dataclass(frozen=True)
class Summary:
    files: int
    """All files in the sources, except the excluded ones."""
    candidates: int
    """Files that seemed to hold a program."""
    files_with_programs: int
    """Files that gave a program, even if only a duplicate."""
    files_accepted: int
    """Candidates that compiled as a whole, and gave a program."""
    programs: int
    duplicates: int
    rejections: tuple[RejectionGroup, ...]
    """The commonest come first."""
    files_repaired: int = 0
    repairs: dict[str, int] = field(default_factory=dict)
    """The number of repairs of each kind, the commonest first."""
    licences: dict[str, int] = field(default_factory=dict)
    """The number of programs under each licence, the commonest first."""
