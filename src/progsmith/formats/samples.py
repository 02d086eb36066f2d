"""A folder of samples: numbered programs, and a manifest that lets an interrupted run go on."""

import fcntl
import hashlib
import itertools
import json
import os
from collections.abc import Hashable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, BinaryIO

from pydantic import BaseModel, Field

from progsmith.errors import BusyError, FormatError, SettingsError
from progsmith.formats.line_index import LineIndex
from progsmith.formats.versions import check_version, parse
from progsmith.store import decode_text
from progsmith.store.files import file_stamp
from progsmith.store.locks import is_locked

MANIFEST, VERSION = "manifest.jsonl", 1
_HOW_TO_RUN = ('"launch"', '"contract"', '"inputs"')


class Nearest(BaseModel):
    """Names the training program that is most like a sample."""

    origin: str = ""
    name: str = ""
    sha256: str = ""
    similarity: float = 0


class VariedFunction(BaseModel):
    """Names the kernel or function that a program is a variant of."""

    file: str = ""
    name: str = ""


class Change(BaseModel):
    """From this line of a variant on, the `new` lines stand in place of the `old` ones."""

    line: int = Field(ge=1)
    old: list[str]
    new: list[str]


class ManifestEntry(BaseModel):
    """One line of a manifest describes one program. A line written by hand needs only `file`."""

    file: str
    sha256: str | None = None
    tokens: int | None = None
    compiles: bool | None = None
    rewinds: int | None = None
    ended_by: str | None = None
    nearest: Nearest | None = None
    outcome: str | None = None
    launch: dict[str, Any] | None = None
    contract: dict[str, Any] | None = None
    inputs: dict[str, Any] | None = None
    target: Any = None
    distance: float | None = None
    original: VariedFunction | None = None
    changes: list[Change] = []
    ir: str | None = None
    sample: int | None = None
    run: str | None = None


def parse_entry(line: str | bytes, manifest: Path, number: int) -> ManifestEntry:
    """Parse the line of a manifest that has this number, counted from 0."""
    try:
        content = json.loads(line)
        version = content.get("version", VERSION)
    except (ValueError, AttributeError, RecursionError):
        raise FormatError(f"{manifest} is damaged at line {number + 1}") from None
    check_version(version, VERSION, manifest)
    return parse(ManifestEntry, content, f"{manifest}, line {number + 1}")


def has_manifest(folder: Path) -> bool:
    return (folder / MANIFEST).is_file()


def is_being_written(folder: Path) -> bool:
    return is_locked(folder / MANIFEST)


def manifest_lines(folder: Path) -> LineIndex:
    """Index a folder's manifest. The index is kept until the file changes."""
    return _indexed(folder / MANIFEST, file_stamp(folder / MANIFEST))


def saved_entry(program: Path) -> ManifestEntry | None:
    """Return the program's line in a manifest beside it, if that may say how to run it."""
    if not (manifest := program.with_name(MANIFEST)).is_file():
        return None
    return _described_entries(manifest, file_stamp(manifest)).get(program.name)


@lru_cache(maxsize=16)
def _indexed(manifest: Path, stamp: Hashable) -> LineIndex:
    return LineIndex(manifest)


@lru_cache(maxsize=4)
def _described_entries(manifest: Path, stamp: Hashable) -> dict[str, ManifestEntry]:
    lines = enumerate(decode_text(manifest.read_bytes()).split("\n"))
    # The file may be another tool's, so the other lines are not judged.
    wanted = ((n, line) for n, line in lines if any(key in line for key in _HOW_TO_RUN))
    entries = (parse_entry(line, manifest, number) for number, line in wanted)
    return {entry.file: entry for entry in entries}


class SampleWriter:
    """Adds programs to a folder. A program counts as emitted once its line is in the manifest."""

    def __init__(self, folder: Path, suffix: str, run: str, manifest: BinaryIO) -> None:
        self._folder, self._suffix, self._run, self._manifest = folder, suffix, run, manifest
        self.count = 0
        self.next_sample = 0
        self.has_unproved = False
        """Whether an earlier program is marked as having no proof."""

    def earlier_programs(self) -> Iterator[tuple[str, ManifestEntry]]:
        """Read back what this run wrote before. Call it once, before `write`."""
        self._manifest.seek(0)
        whole = 0
        for line in self._manifest:
            if not line.endswith(b"\n"):  # cut short by a kill
                break
            yield self._read_back(line)
            whole += len(line)
        self._manifest.truncate(whole)

    def write(self, text: str, sample: int, properties: Mapping[str, Any]) -> None:
        data, path = text.encode(), self._next_path()
        path.write_bytes(data)
        entry = {"file": path.name, "sha256": hashlib.sha256(data).hexdigest(), **properties}
        entry |= {"sample": sample, "run": self._run, "version": VERSION}
        self._manifest.write(json.dumps(entry).encode() + b"\n")
        self._manifest.flush()
        self.count += 1

    def _next_path(self) -> Path:
        return self._folder / f"{self.count + 1:06}{self._suffix}"

    def _read_back(self, line: bytes) -> tuple[str, ManifestEntry]:
        manifest, path = self._folder / MANIFEST, self._next_path()
        entry = parse_entry(line, manifest, self.count)
        if entry.run is None or entry.sample is None:
            raise FormatError(f"{manifest} is damaged at line {self.count + 1}")
        if entry.run != self._run:
            raise SettingsError(
                f"{self._folder} holds programs from another model, seed or sampling settings; "
                "choose another folder, or delete this one"
            )
        data = path.read_bytes() if path.is_file() else None
        if data is None or hashlib.sha256(data).hexdigest() != entry.sha256:
            raise FormatError(f"{path} was changed or removed, so this run cannot go on there")
        self.count, self.next_sample = self.count + 1, max(self.next_sample, entry.sample + 1)
        marks = entry.model_fields_set & {"contract", "inputs"}
        self.has_unproved |= any(getattr(entry, mark) is None for mark in marks)
        return data.decode(), entry


def read_folder(folder: Path) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield each program of a folder that was just written, with its line of the manifest."""
    for line in (folder / MANIFEST).read_bytes().splitlines():
        entry = json.loads(line)
        yield (folder / entry["file"]).read_bytes().decode(), entry


def check_output(folder: Path) -> None:
    """Refuse a place where programs cannot be written without harm."""
    existing = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        raise SettingsError(f"cannot write into {folder}: {existing} is not a writable folder")
    numbered = next(folder.glob("[0-9]" * 6 + ".*"), None)
    if numbered and not (folder / MANIFEST).exists():
        raise SettingsError(f"{numbered} is in the way; choose another folder")


@contextmanager
def new_output() -> Iterator[Path]:
    """Make a folder here under a name that is free. If the block fails early, it goes again."""
    for number in itertools.count(1):
        folder = Path("samples" if number == 1 else f"samples-{number}")
        try:
            folder.mkdir()
            break
        except FileExistsError:
            continue
        except OSError as error:
            raise SettingsError(
                f"cannot make the folder {folder} here: {error.strerror}; name one with --out"
            ) from None
    try:
        yield folder
    finally:
        with suppress(OSError):
            folder.rmdir()  # only if it is empty


@contextmanager
def open_output(folder: Path, suffix: str, run: str) -> Iterator[SampleWriter]:
    """Become the folder's only writer. `run` is a digest of the model, seed and settings."""
    check_output(folder)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with (folder / MANIFEST).open("a+b") as manifest:
            # The manifest is its own lock, so that the folder holds nothing but the results.
            fcntl.flock(manifest, fcntl.LOCK_EX | fcntl.LOCK_NB)
            yield SampleWriter(folder, suffix, run, manifest)
    except BlockingIOError:
        raise BusyError(f"another process is writing into {folder}") from None
    except OSError as error:
        raise SettingsError(f"cannot write into {folder}: {error.strerror or error}") from error
