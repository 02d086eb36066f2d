"""Defines what all sources have in common, and the plain ones: folders, files and archives."""

import contextlib
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar

from progsmith.corpus.licences import METADATA
from progsmith.corpus.mirror import head_of
from progsmith.corpus.spool import Spool, SpoolRange
from progsmith.corpus.trees import (
    MAX_FILE_BYTES,
    Exclusions,
    FileTree,
    FolderTree,
    IndexedTree,
    WatchedFolder,
    read_or_none,
    unpack,
)
from progsmith.formats.corpus_records import FileRecord
from progsmith.store import HashCache, debian_version, digest_of, walk


@dataclass(frozen=True)
class Snapshot:
    """Files that belong together and can include each other, as those of one commit do."""

    label: str
    tree: FileTree
    names: Sequence[str]
    """The files to mine, in order."""
    listing: Callable[[], Sequence[str]]
    """Gives all files, which may take a while."""
    revision: str | None = None
    licences: Mapping[str, str] = field(default_factory=dict)
    """The licence that the source declares for each file."""
    named: bool = True
    """False if the names were made up, and so say nothing of the files."""


@dataclass(frozen=True)
class Source(ABC):
    label: str
    """Names the source in origins. It is no path of this machine, and holds no password."""
    path: Path
    excluded: Exclusions
    is_optional: ClassVar[bool] = False
    """Whether the build goes on if it turns out to be empty."""

    @property
    def identity(self) -> str:
        """Return a key that is the same however the source was named."""
        return str(self.path)

    @abstractmethod
    def fingerprint(self, hashes: HashCache) -> str:
        """Return a digest that changes whenever the files do, and is quick when they have not."""

    @abstractmethod
    def snapshots(self, scratch: Path) -> Iterator[Snapshot | FileRecord]:
        """Yield snapshots, each readable until the next, and a record for what is unreadable."""


@dataclass(frozen=True)
class FolderSource(Source):
    work_dir: Path
    skips_links: bool

    def fingerprint(self, hashes: HashCache) -> str:
        # Files too large to mine are not worth hashing: their times stand in for their content.
        large = dict(self._large_files())
        content = hashes.digest(self.path, lambda name: name in large or self._skips(name))
        return digest_of(large, content, head_of(self.path))

    def snapshots(self, scratch: Path) -> Iterator[Snapshot]:
        found = walk(self.path, self._skips)
        names = sorted(name for name, e in found if not (self.skips_links and e.is_symlink()))
        tree = FolderTree(self.path, self.excluded)
        yield Snapshot(self.label, tree, names, lambda: names, head_of(self.path))

    def regular_files(self) -> Iterator[str]:
        found = walk(self.path, self._skips)
        return (name for name, entry in found if entry.is_file(follow_symlinks=False))

    def _skips(self, name: str) -> bool:
        return self.excluded(name) or f"{self.path}/{name}" == str(self.work_dir)

    def _large_files(self) -> Iterator[tuple[str, int]]:
        for name, entry in walk(self.path, self._skips):
            with contextlib.suppress(OSError):
                status = entry.stat(follow_symlinks=False)
                if status.st_size > MAX_FILE_BYTES:
                    yield name, status.st_ctime_ns


@dataclass(frozen=True)
class FileSource(Source):
    """Chosen files of one folder. They may include from it, but borrow only from each other."""

    names: tuple[str, ...]
    licence_files: Sequence[str]

    @property
    def identity(self) -> str:
        return str(self.path / self.names[0])

    def fingerprint(self, hashes: HashCache) -> str:
        files = {name: hashes.digest(self.path / name) for name in self.names}
        return digest_of(list(files.items()), self.licence_files)

    def snapshots(self, scratch: Path) -> Iterator[Snapshot]:
        listing = sorted({*self.names, *self.licence_files})
        yield Snapshot(
            self.label, WatchedFolder(self.path, self.excluded), self.names, lambda: listing
        )


class ArchiveSource(Source):
    def fingerprint(self, hashes: HashCache) -> str:
        return digest_of(hashes.archive_digest(self.path), debian_version(self.path))

    def snapshots(self, scratch: Path) -> Iterator[Snapshot]:
        with contextlib.closing(Spool(scratch)) as spool:
            tree = unpack(self.path, self.excluded, spool)
            version = debian_version(self.path) or _python_version(tree)
            yield Snapshot(self.label, tree, tree.names(), tree.names, version)


def _python_version(tree: IndexedTree[SpoolRange]) -> str | None:
    """Return the version of the wheel or source distribution, if the archive is one."""
    names = [name for name in tree.names() if name.count("/") == 1 and METADATA.search(name)]
    metadata = read_or_none(tree, names[0]) if len(names) == 1 else None
    found = re.search(r"(?m)^Version: *(\S+)", metadata or "")
    return found and found[1]
