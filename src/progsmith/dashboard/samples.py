"""Reads the programs of a folder of samples, which may be damaged or may have come from anyone."""

import hashlib
import os
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from pathlib import Path

from progsmith.errors import FormatError
from progsmith.formats.line_index import LineIndex
from progsmith.formats.samples import ManifestEntry, parse_entry
from progsmith.store import decode_text
from progsmith.store.files import file_stamp

MAX_SAMPLE_BYTES = 1 << 20


@dataclass(frozen=True)
class StoredSample:
    number: int
    entry: ManifestEntry
    text: str = ""
    problem: str = ""
    is_edited: bool = False
    """If so, the manifest's entry is about another text."""
    stamp: Hashable = None
    """The stamp of its file, from before that was read."""


def read_samples(manifest: LineIndex, numbers: range) -> Iterator[StoredSample]:
    """A sample that cannot be read has a `problem`, and the others are still shown."""
    folder = manifest.path.parent
    for number, line in zip(numbers, manifest.read(numbers), strict=False):
        entry, stamp = ManifestEntry(file=f"line {number + 1}"), None
        try:
            entry = parse_entry(line, manifest.path, number)
            stamp = sample_stamp(folder, entry.file)
            data = _content(folder, entry.file)
            is_intact = entry.sha256 == hashlib.sha256(data).hexdigest()
            is_edited = not is_intact and bool(entry.sha256) and len(data) < MAX_SAMPLE_BYTES
            # Sampling writes UTF-8, so only an editor's encoding has to be detected, which is slow.
            text = data.decode(errors="replace") if is_intact else decode_text(data)
            yield StoredSample(number, entry, text, "", is_edited, stamp)
        except FormatError as error:
            yield StoredSample(number, entry, problem=str(error), stamp=stamp)


def read_sample(manifest: LineIndex, number: int) -> StoredSample:
    return next(read_samples(manifest, range(number, number + 1)))


def sample_stamp(folder: Path, name: str) -> Hashable:
    return None if _leads_out(name) else file_stamp(folder / name)


def _leads_out(name: str) -> bool:
    """A manifest must not make a page show other files."""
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
