"""Finding out what each source is, fetching it if need be, and reading lists of sources."""

import logging
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from progsmith.config import Settings
from progsmith.config.addresses import GIT_URL, OTHER_URL, anchored
from progsmith.corpus import databases, datasets, git, pypi
from progsmith.corpus.folder import Corpus, is_corpus
from progsmith.corpus.records import FileRecord
from progsmith.corpus.secrets import without_password
from progsmith.corpus.sources import ArchiveSource, FileSource, FolderSource, Snapshot, Source
from progsmith.corpus.trees import MAX_FILE_BYTES, Exclusions, Unreadable, as_text
from progsmith.errors import FormatError, SourceError
from progsmith.languages.protocol import Rejection
from progsmith.store import HashCache, is_archive

logger = logging.getLogger(__name__)

_LIST = re.compile(r"@|list:")
_COMMENT = re.compile(r"(?:^|\s)#(?:\s.*|$)|^\s*#.*")
MAX_LIST_DEPTH = 20
_UNREACHABLE = Rejection("source that cannot be read")


def locate_all(
    sources: Iterable[str | Path], settings: Settings, hashes: HashCache
) -> list[Source | Corpus]:
    """The distinct sources, with each list replaced by its entries."""
    locator = _Locator(settings, hashes)
    distinct: dict[str, Source | Corpus] = {}
    for source in sources:
        for found in locator.expand(str(source)):
            key = str(found.path) if isinstance(found, Corpus) else found.identity
            distinct.setdefault(key, found)
    if not distinct:
        raise SourceError("no source was given")
    return list(distinct.values())


class _Locator:
    def __init__(self, settings: Settings, hashes: HashCache) -> None:
        self._settings = settings
        self._hashes = hashes
        self._excluded = Exclusions(settings.corpus.exclude)
        self._lists_read: set[Path] = set()

    def expand(self, source: str, depth: int = 0) -> list[Source | Corpus]:
        try:
            if (prefix := _LIST.match(source)) and not os.path.lexists(source):
                return list(self._listed(_real_path(source[prefix.end() :]), depth))
            return [self._locate(source)]
        except OSError as error:
            shown = without_password(source)
            raise SourceError(f"cannot read the source {shown}: {error.strerror}") from None

    def _listed(self, path: Path, depth: int) -> Iterator[Source | Corpus]:
        if path in self._lists_read:
            return
        if depth == MAX_LIST_DEPTH:
            raise SourceError(f"{path}: lists may nest only {MAX_LIST_DEPTH} deep")
        self._lists_read.add(path)
        for number, entry in _entries(path):
            where = FileRecord(path.name, f"line {number}", "rejected", (_UNREACHABLE,))
            try:
                for found in self.expand(anchored(entry, path.parent), depth + 1):
                    if isinstance(found, Corpus | _Listed):
                        yield found
                    else:
                        yield _Listed(found.label, found.path, self._excluded, where, found)
            except (SourceError, FormatError) as error:
                logger.warning("%s, line %d: %s", path.name, number, error)
                yield _Listed(path.name, path, self._excluded, where, None)

    def _locate(self, source: str) -> Source | Corpus:
        if source.startswith(pypi.PREFIXES):
            file = pypi.fetch_package(source, self._settings.work_dir / "downloads", self._hashes)
            return ArchiveSource(source.partition("#")[0], file, self._excluded)
        if GIT_URL.match(source):
            return git.fetch_repository(*git.split_ref(source), self._settings)
        if source.startswith(git.PREFIX):
            address = source.removeprefix(git.PREFIX)
            return git.fetch_repository(*git.split_ref(address), self._settings)
        if OTHER_URL.match(source):
            return databases.locate_database(source, self._excluded)
        path = _real_path(source)
        return self._folder(path) if path.is_dir() else self._file(path, Path(source).name)

    def _folder(self, path: Path) -> Source | Corpus:
        options = self._settings.corpus
        if is_corpus(path):
            return Corpus.open(path)
        if git.is_bare(path) or (options.git_history and (path / ".git").exists()):
            return git.fetch_repository(str(path), None, self._settings)
        work_dir = self._settings.work_dir.resolve()
        return FolderSource(path.name, path, self._excluded, work_dir, options.whole_files)

    def _file(self, path: Path, name: str) -> Source:
        if not path.is_file():
            raise SourceError(f"the source {path} is neither a folder nor a regular file")
        if not path.stat().st_size:
            raise SourceError(f"the source {path} is empty")
        column = self._settings.corpus.text_column
        if databases.is_sqlite(path):
            return databases.locate_database(str(path), self._excluded)
        if datasets.is_parquet(path):
            return datasets.Parquet(name, path, self._excluded, column)
        if datasets.JSON_LINES.fullmatch(name):
            return datasets.JsonLines(name, path, self._excluded, column)
        if is_archive(path):
            return ArchiveSource(name, path, self._excluded)
        return FileSource(path.parent.name, path, self._excluded)


def _real_path(source: str) -> Path:
    path = Path(os.path.expanduser(source))  # noqa: PTH111 - never raises
    if not source or not os.path.exists(path):  # noqa: PTH110 - never raises
        raise SourceError(f"the source {without_password(source)!r} does not exist")
    return path.resolve()


def _entries(path: Path) -> Iterator[tuple[int, str]]:
    """A list's lines by number, without comments, spaces and quotes."""
    text = None
    if path.is_file():
        with path.open("rb") as file:
            try:
                text = as_text(file.read(MAX_FILE_BYTES + 1))
            except Unreadable as error:
                raise SourceError(f"the list {path} holds {error.rejection.detail}") from None
    if text is None:
        raise SourceError(f"the list {path} is not a text file")
    lines = (_COMMENT.sub("", line).strip() for line in text.rstrip("\x1a").split("\n"))
    entries = [
        (n, re.sub(r"^([\"'])(.*)\1$", r"\2", line)) for n, line in enumerate(lines, 1) if line
    ]
    if not entries:
        raise SourceError(f"the list {path} is empty")
    return iter(entries)


@dataclass(frozen=True)
class _Listed(Source):
    """An entry of a list. If it cannot be read, that is one rejection and the build goes on."""

    where: FileRecord
    entry: Source | None
    is_optional = True

    @property
    def identity(self) -> str:
        return self.entry.identity if self.entry else f"{self.path}/{self.where.file}"

    def fingerprint(self, hashes: HashCache) -> str:
        try:
            return self.entry.fingerprint(hashes) if self.entry else ""
        except SourceError as error:
            return str(error)

    def snapshots(self, scratch: Path) -> Iterator[Snapshot | FileRecord]:
        try:
            yield from self.entry.snapshots(scratch) if self.entry else [self.where]
        except SourceError as error:
            logger.warning("%s, %s: %s", self.where.source, self.where.file, error)
            yield self.where
