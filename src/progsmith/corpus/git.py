"""Git repositories as sources: the files of one commit, and perhaps all their past versions."""

import re
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from progsmith.config import Settings
from progsmith.corpus.mirror import Blobs, Entry, Mirror
from progsmith.corpus.secrets import without_password
from progsmith.corpus.sources import Snapshot, Source
from progsmith.corpus.trees import Exclusions, Index, as_text
from progsmith.errors import SourceError
from progsmith.store import HashCache

PREFIX = "git:"
# All of a URL that comes before its path, or the same of `user@host:path`.
_HOST = re.compile(r"\w[\w+.-]*://(?:[^/]*:(?!\d+/)[^@]*@)?[^/]*|[^/]*?:")


def is_bare(path: Path) -> bool:
    return (path / "HEAD").is_file() and (path / "objects").is_dir() and (path / "refs").is_dir()


def split_ref(address: str) -> tuple[str, str | None]:
    """`URL[@REF]` as its parts."""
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
        """The commit comes first, so that it is the origin of all programs that it still has."""
        with closing(self.mirror.blobs()) as blobs:
            seen: set[tuple[str, str]] = set()
            for commit, entries in self._versions():
                new = {
                    name: entry
                    for name, entry in entries.items()
                    if (name, entry.blob) not in seen and not self.excluded(name)
                }
                seen.update((name, entry.blob) for name, entry in new.items())
                tree = _Commit(self, commit, new, blobs)
                yield Snapshot(self.label, tree, sorted(new), tree.names, revision=commit)

    def _versions(self) -> Iterator[tuple[str, dict[str, Entry]]]:
        yield self.commit, self.mirror.entries(self.commit)
        if self.history:
            yield from self.mirror.changes(self.commit)


class _Commit:
    """A commit's tree. It is listed whole only when more than the `known` files are asked for."""

    def __init__(
        self, source: GitSource, commit: str, known: dict[str, Entry], blobs: Blobs
    ) -> None:
        self._source = source
        self._commit = commit
        self._known = known
        self._blobs = blobs

    def names(self) -> list[str]:
        return self._index.names()

    def read(self, name: str) -> str | None:
        entry = self._known.get(name)
        if entry is None or entry.is_link:
            entry = self._index.find(name)
        return as_text(self._blobs.read(entry.blob)) if entry else None

    @cached_property
    def _index(self) -> Index[Entry]:
        entries = self._source.mirror.entries(self._commit)
        entries = {name: e for name, e in entries.items() if not self._source.excluded(name)}
        links = {
            name: self._blobs.read(entry.blob)[:4096].decode(errors="surrogateescape")
            for name, entry in entries.items()
            if entry.is_link
        }
        return Index(entries, links)
