"""A folder of samples: its manifest, its programs, and what became of them when they were run."""

import hashlib
import os
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from pathlib import Path, PurePath
from typing import Any

from pydantic import BaseModel

from progsmith.dashboard.background import version_of
from progsmith.dashboard.lines import Lines
from progsmith.errors import FormatError, SourceError
from progsmith.store import decode_text
from progsmith.store.tables import read_table

MANIFEST_VERSION = 1
DRIVE_TABLE, PASS = "drive.csv", "PASS"
MAX_SAMPLE_BYTES = 1 << 20


class Nearest(BaseModel):
    origin: str = ""
    name: str = ""
    sha256: str = ""
    similarity: float = 0


class ManifestLine(BaseModel):
    file: str
    version: int = MANIFEST_VERSION
    sha256: str | None = None
    tokens: int | None = None
    compiles: bool | None = None
    rewinds: int | None = None
    nearest: Nearest | None = None
    outcome: str | None = None
    launch: dict[str, Any] | None = None
    target: Any = None
    distance: float | None = None
    ended_by: str | None = None


@dataclass(frozen=True)
class Sample:
    number: int
    facts: ManifestLine
    text: str = ""
    problem: str = ""
    is_edited: bool = False
    """Then the manifest's facts are about another text."""
    version: Hashable = None
    """Of its file, from before it was read."""


@dataclass
class Driven:
    """From `drive.csv`, by file name. A file passes only if all its rows do."""

    outcomes: dict[str, str] = field(default_factory=dict)
    details: dict[str, str] = field(default_factory=dict)
    problem: str = ""


def read_samples(manifest: Lines, numbers: range) -> Iterator[Sample]:
    """One that cannot be read has a `problem`, and does not keep the others from being shown."""
    folder = manifest.path.parent
    for number, line in zip(numbers, manifest.raw(numbers), strict=False):
        facts, version = ManifestLine(file=f"line {number + 1}"), None
        try:
            facts = manifest.parse(number, line, ManifestLine)
            if facts.version > MANIFEST_VERSION:
                raise FormatError(f"{manifest.path} is of a newer format; upgrade progsmith")
            version = sample_version(folder, facts.file)
            data = _content(folder, facts.file)
            is_known = facts.sha256 and len(data) < MAX_SAMPLE_BYTES
            is_edited = bool(is_known) and facts.sha256 != hashlib.sha256(data).hexdigest()
            yield Sample(number, facts, decode_text(data), "", is_edited, version)
        except FormatError as error:
            yield Sample(number, facts, problem=str(error), version=version)


def read_sample(manifest: Lines, number: int) -> Sample:
    return next(read_samples(manifest, range(number, number + 1)))


def sample_version(folder: Path, name: str) -> Hashable:
    return None if _leads_out(name) else version_of(folder / name)


def read_driven(folder: Path) -> Driven:
    """As far as the table can be read: `drive` may be in the middle of a row."""
    driven, path = Driven(), folder / DRIVE_TABLE
    try:
        for row in read_table(path, ["file", "outcome"]) if path.is_file() else ():
            name = PurePath(row.text("file")).name
            if driven.outcomes.get(name, PASS) == PASS:
                driven.outcomes[name] = row.text("outcome")
                if "detail" in row and (detail := row.text("detail")):
                    driven.details[name] = detail
    except SourceError as error:
        driven.problem = str(error)
    return driven


def _leads_out(name: str) -> bool:
    """The folder may have come from anyone, and must not make a page show other files."""
    return "/" in name or "\0" in name


def _content(folder: Path, name: str) -> bytes:
    if _leads_out(name):
        raise FormatError(f"the manifest names {name!r}, which is outside its folder")
    try:
        descriptor = os.open(f"{folder}/{name}", os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
        try:
            size = min(os.fstat(descriptor).st_size, MAX_SAMPLE_BYTES)
            return os.read(descriptor, size)
        finally:
            os.close(descriptor)
    except OSError as error:
        reason = "it is a link" if (folder / name).is_symlink() else error.strerror
        raise FormatError(f"cannot read {folder / name}: {reason}") from None
