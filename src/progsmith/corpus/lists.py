"""Reads files that list sources."""

import logging
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from progsmith.config.addresses import anchored
from progsmith.corpus.sources import Snapshot, Source
from progsmith.corpus.trees import MAX_FILE_BYTES, Unreadable, as_text
from progsmith.errors import SourceError
from progsmith.formats.corpus_records import FileRecord
from progsmith.store import HashCache

logger = logging.getLogger(__name__)

PREFIX = re.compile(r"@|list:")
_COMMENT = re.compile(r"(?:^|\s)#(?:\s.*|$)|^\s*#.*")
_ADDRESS = re.compile(r"(?:@|(?:git|list|pypi|pypi-source):|[\w+]+://)\S+")
_SUFFIXES = ("", ".txt", ".list", ".lst")
_ENTRIES_SNIFFED = 5


def entries_of(path: Path) -> list[tuple[int, str]]:
    """Return a list's lines with their numbers, and without comments, spaces and quotes."""
    text = None
    if path.is_file():
        with path.open("rb") as file:
            try:
                text = as_text(file.read(MAX_FILE_BYTES + 1))
            except Unreadable as error:
                raise SourceError(f"the list {path} holds {error.rejection.detail}") from None
    if text is None:
        raise SourceError(f"the list {path} is not a text file")
    lines = (_COMMENT.sub("", line).strip() for line in text.split("\n"))
    entries = [
        (n, re.sub(r"^([\"'])(.*)\1$", r"\2", line)) for n, line in enumerate(lines, 1) if line
    ]
    if not entries:
        raise SourceError(f"the list {path} is empty")
    return entries


def looks_like_list(path: Path) -> bool:
    if path.suffix.lower() not in _SUFFIXES:
        return False
    try:
        entries = entries_of(path)[:_ENTRIES_SNIFFED]
    except SourceError:
        return False
    return all(
        _ADDRESS.fullmatch(entry) or os.path.lexists(anchored(entry, path.parent))
        for _, entry in entries
    )


@dataclass(frozen=True)
class OptionalSource(Source):
    """Wraps one of many sources. If it cannot be read, it is rejected and the build goes on."""

    where: FileRecord
    source: Source | None
    is_optional = True

    @property
    def identity(self) -> str:
        return self.source.identity if self.source else f"{self.path}/{self.where.file}"

    def fingerprint(self, hashes: HashCache) -> str:
        try:
            return self.source.fingerprint(hashes) if self.source else ""
        except SourceError as error:
            return str(error)

    def snapshots(self, scratch: Path) -> Iterator[Snapshot | FileRecord]:
        try:
            yield from self.source.snapshots(scratch) if self.source else [self.where]
        except SourceError as error:
            logger.warning("%s, %s: %s", self.where.source, self.where.file, error)
            yield self.where
