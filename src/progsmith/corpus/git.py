"""Reads a git repository as a source: the files of one commit, and perhaps all past versions."""

import os
import re
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from progsmith.config import Settings
from progsmith.corpus.mirror import Mirror
from progsmith.corpus.secrets import without_password
from progsmith.corpus.sources import Snapshot, Source
from progsmith.corpus.trees import MAX_FILE_BYTES, Exclusions, IndexedTree, as_text
from progsmith.errors import SourceError
from progsmith.store import HashCache
from progsmith.store.git import MissingObject
from progsmith.store.git_objects import SYMLINK, ObjectReader, TreeEntry

PREFIX = "git:"
# All of a URL that comes before its path, or the same of `user@host:path`.
_HOST = re.compile(r"\w[\w+.-]*://(?:[^/]*:(?!\d+/)[^@]*@)?[^/]*|[^/]*?:")


def is_bare(path: Path) -> bool:
    return (path / "HEAD").is_file() and (path / "objects").is_dir() and (path / "refs").is_dir()


def split_ref(address: str) -> tuple[str, str | None]:
    """Split `URL[@REF]` into its parts."""
    for end in (len(address), *(at.start() for at in re.finditer("@", address))):
        if end and (path := Path(address[:end]).expanduser()).is_dir():
            return str(path.resolve()), address[end + 1 :] or None
    if not (host := _HOST.match(address)):
        raise SourceError(f"the repository {without_password(address)!r} does not exist")
    at = re.compile(r"(?<!/)@").search(address, host.end())
    return (address[: at.start()], address[at.end() :] or None) if at else (address, None)


def fetch_repository(url: str, ref: str | None, settings: Settings) -> "GitSource":
    history = settings.corpus.git_history
    mirror = Mirror(url, settings.work_dir.absolute() / "downloads" / "git", whole=history)
    name = Path(url.removesuffix("/.git")).name if url.startswith("/") else without_password(url)
    excluded = Exclusions(settings.corpus.exclude)
    return GitSource(PREFIX + name, mirror.path, excluded, mirror, mirror.fetch(ref), history)


@dataclass(frozen=True)
class GitSource(Source):
    mirror: Mirror
    commit: str
    history: bool

    @property
    def identity(self) -> str:
        return f"{self.path}@{self.commit}"

    def fingerprint(self, hashes: HashCache) -> str:
        return self.commit

    def snapshots(self, scratch: Path) -> Iterator[Snapshot]:
        """Yield the commit first, so that it is the origin of all programs that it still has."""
        with closing(ObjectReader(self.path)) as blobs:
            seen: set[tuple[str, bytes]] = set()
            for commit, entries in self._versions():
                new = {
                    name: entry
                    for name, entry in entries.items()
                    if (name, entry.id) not in seen and not self.excluded(name)
                }
                seen.update((name, entry.id) for name, entry in new.items())
                tree = _Commit(self, commit, new, blobs)
                yield Snapshot(self.label, tree, sorted(new), tree.names, revision=commit)

    def _versions(self) -> Iterator[tuple[str, dict[str, TreeEntry]]]:
        yield self.commit, self.mirror.entries(self.commit)
        if self.history:
            yield from self.mirror.changes(self.commit)


class _Commit:
    """Reads a commit's tree, which is listed only if more than the `known` files are wanted."""

    def __init__(
        self, source: GitSource, commit: str, known: dict[str, TreeEntry], blobs: ObjectReader
    ) -> None:
        self._source = source
        self._commit = commit
        self._known = known
        self._blobs = blobs

    def names(self) -> list[str]:
        return self._whole.names()

    def read(self, name: str) -> str | None:
        entry = self._known.get(name)
        if entry is None or entry.mode == SYMLINK:
            return self._whole.read(name)
        return as_text(self._load(entry))

    def _load(self, entry: TreeEntry) -> bytes:
        try:
            return self._blobs.read(entry.id, MAX_FILE_BYTES + 1)
        except MissingObject:
            raise SourceError(f"the mirror {self._source.path} is damaged; delete it") from None

    @cached_property
    def _whole(self) -> IndexedTree[TreeEntry]:
        entries = self._source.mirror.entries(self._commit)
        entries = {name: e for name, e in entries.items() if not self._source.excluded(name)}
        links = {n: self._load(e)[:4096] for n, e in entries.items() if e.mode == SYMLINK}
        return IndexedTree(entries, self._load, {n: os.fsdecode(to) for n, to in links.items()})
