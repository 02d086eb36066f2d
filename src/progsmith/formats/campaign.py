"""The record of a fuzzing campaign, which lies beside its findings and lets it go on."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, Field

from progsmith.formats.versions import JsonFormat
from progsmith.store import digest_of
from progsmith.store.folders import children
from progsmith.store.locks import LOCK_NAME, is_locked

RECORD, REPORT, SCRIPT = "campaign.json", "report.md", "reproduce.sh"
SOURCES = {"c": "test.c", "opencl": "test.cl"}
_FORMAT = JsonFormat("progsmith campaign", 1)
_NOTE = JsonFormat("progsmith campaign note", 1)

Symptom = Literal["crash", "hang", "refusal", "wrong result"]


class Case(BaseModel, frozen=True):
    """A program that is known to be defined."""

    text: str
    launch: dict[str, Any] | None = None
    expected: str | None = None
    """What it prints, if an interpreter can tell."""


class Suspect(BaseModel):
    """A failure that was seen twice. Nobody is blamed until it is reduced and checked."""

    testbed: str
    compiler: str
    symptom: Symptom
    message: str = ""
    """What the compiler said, without the parts that depend on the program."""
    witness: str = ""
    """A testbed that gives the right result, if no interpreter does."""
    original: Case
    smallest: Case
    position: tuple[int, int, int] = (0, 0, 0)
    """The reducer's pass, its place in that, and how many passes in a row have been in vain."""
    seconds: float = 0
    """What its reduction has taken so far."""
    ends: bool = False
    """Whether a hang has turned out to be slowness, which a short limit would reduce away."""
    folder: str = ""
    """That of its finding, if time ran out and it was reported as it stood."""


class Finding(BaseModel):
    folder: Annotated[str, Field(pattern=r"^\w[\w.+-]*$")]
    kind: Symptom | Literal["disagreement"]
    compiler: str
    testbeds: list[str]
    message: str = ""
    constructs: list[str] = []
    """What is left in the reduced program. Findings without a message are grouped by this."""
    lines: int
    is_reduced: bool = True
    count: int = 1
    """The tests in which it was seen."""
    seconds: float = 0
    """How far into the campaign it was first written."""


class Campaign(BaseModel):
    language: Literal["c", "opencl"]
    seconds: float = 0
    starts: int = 0
    drawn: int = 0
    """The tests that were begun. Each has a seed of its own."""
    tests: int = 0
    functions: int = 0
    """The different functions or kernels that tests have held."""
    flaky: int = 0
    """Failures that did not come again."""
    unexamined: int = 0
    """Failures that were dropped, since too many of their compiler's were waiting."""
    discarded: dict[str, int] = {}
    """Tests and suspects that could not be trusted, by the reason."""
    testbeds: dict[str, str] = {}
    """The version of each."""
    left_out: dict[str, str] = {}
    """The testbeds that fail a program that is known to be good, with what they did."""
    findings: list[Finding] = []
    suspects: list[Suspect] = []

    def write(self, folder: Path) -> None:
        _FORMAT.write(folder / RECORD, self.model_dump(mode="json"))

    @classmethod
    def read(cls, folder: Path) -> Self:
        return _FORMAT.load(folder / RECORD, cls)


def is_running(folder: Path) -> bool:
    return is_locked(folder / LOCK_NAME)


class CampaignNote(BaseModel):
    """A campaign lies outside the work directory, which keeps this note of it."""

    folder: Path

    def write(self, work_dir: Path) -> None:
        name = f"{digest_of(str(self.folder))[:16]}.json"
        _NOTE.write(work_dir / "campaigns" / name, self.model_dump())

    @classmethod
    def read(cls, path: Path) -> Self:
        return _NOTE.load(path, cls)


def find_notes(work_dir: Path) -> list[Path]:
    return list(filter(_NOTE.is_named_in, children(work_dir / "campaigns", r"[0-9a-f]{16}\.json")))
