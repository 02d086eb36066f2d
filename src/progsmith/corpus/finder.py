"""Goes through a source's files, and finds the candidates, their licences and their units."""

import logging
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from progsmith.config import CorpusSettings
from progsmith.corpus.filtering import ContentFilter
from progsmith.corpus.hosts import kernels_in, marked_in, why_no_kernel
from progsmith.corpus.index import CodeOrigin
from progsmith.corpus.licences import FolderLicences, stated_licence
from progsmith.corpus.passes import markers
from progsmith.corpus.sources import Snapshot, Source
from progsmith.corpus.trees import FileTree, Globs, Unreadable, WatchedFolder, read_or_none
from progsmith.corpus.units import UnitBuilder
from progsmith.errors import SourceError
from progsmith.formats.corpus_records import FileRecord
from progsmith.languages.protocol import Language, Rejection, Unit

logger = logging.getLogger(__name__)

_NO_TEXT = "binary, too large or unreadable"


@dataclass(frozen=True)
class FoundFile:
    """Holds a file, or a string in one. If there is a unit, its outcome is still open."""

    record: FileRecord
    text: str | None = None
    unit: Unit | None = None
    advance: tuple[str, int, int | None] | None = None
    """The progress to report once its outcome is known."""


class Finder:
    def __init__(
        self,
        language: Language,
        settings: CorpusSettings,
        include_dirs: Sequence[FileTree],
        scratch: Path,
    ) -> None:
        self.language = language
        self.settings = settings
        self.include_dirs = include_dirs
        self.content_filter = ContentFilter(settings)
        self.markers = markers(settings.passes)
        self.watched: list[WatchedFolder] = []
        """The folders that were read but that no source's fingerprint covers."""
        self._included = Globs(settings.include)
        self._scratch = scratch

    def found_files(self, source: Source) -> Iterator[FoundFile]:
        files, has_candidate = 0, False
        for snapshot in source.snapshots(self._scratch):
            if isinstance(snapshot, FileRecord):
                files, has_candidate = files + 1, True
                yield FoundFile(snapshot)
                continue
            if isinstance(snapshot.tree, WatchedFolder):
                self.watched.append(snapshot.tree)
            names = [name for name in snapshot.names if not snapshot.named or self._included(name)]
            is_whole = not files and snapshot.named and snapshot.label == source.label
            reader = _SnapshotReader(self, snapshot)
            for name in names:
                files += 1
                advance = f"Mining {source.label}", files, len(names) if is_whole else None
                for found in reader.found_files(name):
                    has_candidate |= bool(found.unit) or found.record.outcome != "skipped"
                    yield replace(found, advance=advance)
        if not files and not source.is_optional:
            globs = self.settings.exclude or self.settings.include
            why = ", or corpus.include and corpus.exclude leave nothing" if globs else ""
            raise SourceError(f"the source {source.identity} is empty{why}")
        if not has_candidate:
            logger.warning("no file in %s defines a program", source.label)


class _SnapshotReader:
    """Reads one snapshot. Its listing is asked for only once a file proves to be a candidate."""

    def __init__(self, finder: Finder, snapshot: Snapshot) -> None:
        self._finder = finder
        self._language = finder.language
        self._whole_files = finder.settings.whole_files
        self._snapshot = snapshot

    def found_files(self, name: str) -> list[FoundFile]:
        record = FileRecord(self._snapshot.label, name, "skipped", revision=self._snapshot.revision)
        if not self._has_suffix(name):
            return [_skipped(record, f"not a suffix of {self._language.name} files")]
        try:
            text = self._snapshot.tree.read(name)
        except Unreadable as error:
            # Without its content, only a file's name can tell that it was meant to be mined.
            suffixes = self._language.suffixes or self._language.suffix
            is_meant = (
                self._whole_files or not self._snapshot.named or name.lower().endswith(suffixes)
            )
            return [_rejected(record, error.rejection) if is_meant else _skipped(record, _NO_TEXT)]
        if text is None:
            return [_skipped(record, _NO_TEXT)]
        if not (candidates := self._candidates(name, text)):
            is_opencl = self._language.name == "opencl"
            return [
                _skipped(record, why_no_kernel(name, text) if is_opencl else "holds no program")
            ]
        record = replace(record, licence=self._licence(name, text))
        if rejection := self._finder.content_filter.rejection(text, record.licence):
            return [_rejected(record, rejection)]
        return [self._with_unit(record, line, part) for line, part in candidates.items()]

    def _has_suffix(self, name: str) -> bool:
        is_free = self._whole_files or not self._snapshot.named or not self._language.suffixes
        return is_free or name.lower().endswith(tuple(map(str.lower, self._language.suffixes)))

    def _candidates(self, name: str, text: str) -> dict[int, str]:
        """Return the texts to mine by the line of their string literal, with the file's under 0."""
        if self._whole_files:
            return {0: text}
        is_code, strings = kernels_in(name, text) if self._language.name == "opencl" else (True, {})
        found = {0: text} if is_code and self._language.may_hold_programs(text) else {}
        for marker in self._finder.markers:
            found |= marked_in(name, text, marker)
        return found | strings

    def _with_unit(self, record: FileRecord, line: int, text: str) -> FoundFile:
        candidate = CodeOrigin(record.file, line)
        record = replace(record, file=candidate.name)
        try:
            unit = self._builder.unit(candidate, text)
        except Unreadable as error:
            return replace(_rejected(record, error.rejection), text=text)
        unit = self._finder.content_filter.without_dropped_headers(unit, self._licence_of_header)
        return FoundFile(record, text, unit)

    def _licence(self, name: str, text: str) -> str | None:
        declared = self._snapshot.licences.get(name)
        return stated_licence(text) or declared or self._licences.covering(name)

    def _licence_of_header(self, name: str, text: str) -> str | None:
        """Return a header's licence. A string literal has that of the file that holds it."""
        if string := re.fullmatch(r"(.+):\d+", name):
            return self._licence(string[1], read_or_none(self._snapshot.tree, string[1]) or text)
        return self._licence(name, text)

    @cached_property
    def _listing(self) -> Sequence[str]:
        return self._snapshot.listing()

    @cached_property
    def _licences(self) -> FolderLicences:
        return FolderLicences(self._snapshot.tree, self._listing)

    @cached_property
    def _builder(self) -> UnitBuilder:
        repairs = self._finder.settings.repair and not self._whole_files
        indexed = self._listing if repairs else ()
        return UnitBuilder(self._language, self._snapshot.tree, self._finder.include_dirs, indexed)


def _skipped(record: FileRecord, cause: str) -> FoundFile:
    return FoundFile(replace(record, rejections=(Rejection(cause),)))


def _rejected(record: FileRecord, rejection: Rejection) -> FoundFile:
    return FoundFile(replace(record, outcome="rejected", rejections=(rejection,)))
