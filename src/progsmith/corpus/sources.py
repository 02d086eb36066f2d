"""The kinds of source. A new kind is a class here, or a way to fetch one of these."""

import contextlib
import os
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from progsmith.config import Settings
from progsmith.corpus import pypi
from progsmith.corpus.folder import Corpus, is_corpus
from progsmith.corpus.spool import Spool
from progsmith.corpus.trees import MAX_FILE_BYTES, Archive, Exclusions, Folder, Tree, WatchedFolder
from progsmith.errors import SourceError
from progsmith.store import HashCache, digest_of, is_archive, walk


@dataclass(frozen=True)
class Source(ABC):
    label: str
    """Names the source in origins. It is no path of this machine."""
    path: Path
    excluded: Exclusions

    @abstractmethod
    def fingerprint(self, hashes: HashCache) -> str:
        """Changes whenever the files to mine do, and is quick when they have not."""

    @abstractmethod
    def open(self, spool: Spool) -> tuple[Tree, list[str]]:
        """What can be read, and the names of the files to mine, sorted."""


def locate(source: str | Path, settings: Settings, hashes: HashCache) -> Source | Corpus:
    """Find out what a source is, and fetch it if need be."""
    excluded = Exclusions(settings.corpus.exclude)
    if str(source).startswith(pypi.PREFIX):
        wheel = pypi.fetch_wheel(str(source), settings.work_dir / "downloads", hashes)
        return ArchiveSource(str(source).partition("#")[0], wheel, excluded)
    path = Path(os.path.realpath(os.path.expanduser(source)))  # noqa: PTH111 - never raises
    try:
        if not str(source) or not path.exists():
            raise SourceError(f"the source {str(source)!r} does not exist")
        if is_corpus(path):
            return Corpus.open(path)
        if path.is_dir():
            return FolderSource(path.name, path, excluded, settings.work_dir.resolve())
        if not path.is_file():
            raise SourceError(f"the source {source} is neither a folder nor a regular file")
        if not path.stat().st_size:
            raise SourceError(f"the source {source} is empty")
        if is_archive(path):
            return ArchiveSource(Path(source).name, path, excluded)
    except OSError as error:
        raise SourceError(f"cannot read the source {source}: {error.strerror}") from None
    return FileSource(path.parent.name, path, excluded)


@dataclass(frozen=True)
class FolderSource(Source):
    work_dir: Path

    def fingerprint(self, hashes: HashCache) -> str:
        # Files too large to mine are not worth hashing: their times stand in for their content.
        large = dict(self._large_files())
        return digest_of(large, hashes.digest(self.path, lambda n: n in large or self._skips(n)))

    def open(self, spool: Spool) -> tuple[Tree, list[str]]:
        names = sorted(name for name, _ in walk(self.path, self._skips))
        return Folder(self.path, self.excluded), names

    def _skips(self, name: str) -> bool:
        return self.excluded(name) or f"{self.path}/{name}" == str(self.work_dir)

    def _large_files(self) -> Iterator[tuple[str, int]]:
        for name, entry in walk(self.path, self._skips):
            with contextlib.suppress(OSError):
                status = entry.stat(follow_symlinks=False)
                if status.st_size > MAX_FILE_BYTES:
                    yield name, status.st_ctime_ns


class FileSource(Source):
    """One file, which may include from its folder."""

    def fingerprint(self, hashes: HashCache) -> str:
        return hashes.digest(self.path)

    def open(self, spool: Spool) -> tuple[Tree, list[str]]:
        return WatchedFolder(self.path.parent, self.excluded), [self.path.name]


class ArchiveSource(Source):
    def fingerprint(self, hashes: HashCache) -> str:
        return hashes.archive_digest(self.path)

    def open(self, spool: Spool) -> tuple[Tree, list[str]]:
        archive = Archive(self.path, self.excluded, spool)
        return archive, archive.names()
