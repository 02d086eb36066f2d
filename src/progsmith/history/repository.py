"""Reads the source repository of an export, and never writes to it."""

import logging
import shlex
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Self

from progsmith.errors import SourceError
from progsmith.store.git import MissingObject, find_commit, run_git
from progsmith.store.git_objects import FOLDER, FileChange, ObjectReader, TreeEntry, diff_commits

logger = logging.getLogger(__name__)

Graph = dict[bytes, list[bytes]]
"""Maps each commit to its parents, which come before it."""


def git_dir_of(path: Path) -> Path | None:
    """Return the git directory of a repository whose root is exactly this path."""
    for candidate in (path / ".git", path):
        if candidate.exists():
            try:
                return Path(run_git(candidate, "rev-parse", "--absolute-git-dir"))
            except SourceError:
                continue
    return None


class Repository:
    """Reads a repository. Its `with` block explains objects that a partial clone lacks."""

    def __init__(self, path: Path, ref: str) -> None:
        if not (git_dir := git_dir_of(path)):
            state = "is not the root of a git repository" if path.exists() else "does not exist"
            raise SourceError(f"the source {path} {state}")
        if not (tip := find_commit(git_dir, ref)):
            raise SourceError(f"{path} has no commit" + ("" if ref == "HEAD" else f" named {ref}"))
        if run_git(git_dir, "rev-parse", "--is-shallow-repository") == "true":
            logger.warning(
                "%s is a shallow clone, so the export starts where it is cut off; "
                "`git fetch --unshallow` there brings the rest",
                path,
            )
        self.git_dir, self.tip = git_dir, tip.encode()
        self._path, self._promisor = path, _promisor_of(git_dir)
        self.hash_name = run_git(git_dir, "rev-parse", "--show-object-format")
        self.objects = ObjectReader(git_dir)
        self._tree = lru_cache(maxsize=4096)(self._read_tree)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self.objects.close()
        if self._promisor and isinstance(error, MissingObject):
            command = ["git", "-C", str(self._path), "fetch", "--refetch", "--no-filter"]
            raise SourceError(
                f"{self._path} is a partial clone, and lacks part of what the export needs. Run "
                f"`{shlex.join([*command, self._promisor])}`, or clone it again without --filter"
            ) from error

    def graph(self) -> Graph:
        options = ("--topo-order", "--reverse", "--parents")
        listing = run_git(self.git_dir, "rev-list", *options, self.tip.decode(), "--")
        return {
            commit: parents for commit, *parents in map(bytes.split, listing.encode().splitlines())
        }

    def diffs(
        self, comparisons: Iterable[Sequence[bytes]], *, renames: bool = False
    ) -> Iterator[list[FileChange]]:
        """Yield the changes of each commit from the one that it is paired with, if any."""
        options = ["-M", "-l0"] if renames else ["--no-renames"]
        return (changes for _, changes in diff_commits(self.git_dir, comparisons, *options))

    def sizes(self, ids: Collection[bytes]) -> dict[bytes, int]:
        """Return the size of each of these objects that the repository has."""
        # Asked for one that a partial clone lacks, git gives up.
        listing = ["--batch-all-objects", "--unordered"] if self._promisor else []
        options = ("--batch-check=%(objectname) %(objectsize)", "--buffer", *listing)
        said = run_git(self.git_dir, "cat-file", *options, input=b"\n".join(ids))
        pairs = map(bytes.split, said.encode().splitlines())
        return {id_: int(size) for id_, size in pairs if size.isdigit() and id_ in ids}

    def root_of(self, commit: bytes) -> TreeEntry:
        return TreeEntry(FOLDER, self.objects.read(commit).split(maxsplit=2)[1])

    def children(self, entry: TreeEntry | None) -> dict[bytes, TreeEntry]:
        return self._tree(entry.id) if entry and entry.mode == FOLDER else {}

    def find(self, root: TreeEntry, path: bytes) -> TreeEntry | None:
        entry: TreeEntry | None = root
        for name in filter(None, path.split(b"/")):
            entry = self.children(entry).get(name)
        return entry

    def _read_tree(self, id_: bytes) -> dict[bytes, TreeEntry]:
        data, entries, at = self.objects.read(id_), {}, 0
        while at < len(data):
            end = data.index(b"\0", at)
            mode, name = data[at:end].split(b" ", 1)
            at = end + 1 + len(id_) // 2
            entries[name] = TreeEntry(_canonical(mode), data[end + 1 : at].hex().encode())
        return entries


def _promisor_of(git_dir: Path) -> str | None:
    """Return the remote that holds what a partial clone has left out."""
    with suppress(SourceError):
        return run_git(git_dir, "config", "--local", "extensions.partialClone")
    with suppress(SourceError):
        keys = run_git(git_dir, "config", "--local", "--get-regexp", r"^remote\..*\.promisor$")
        return keys.removeprefix("remote.").partition(".promisor")[0]
    return None


def _canonical(mode: bytes) -> bytes:
    """Undo the other permissions and the padding of early versions of git, as a diff does."""
    if mode.startswith(b"100"):
        return b"100755" if int(mode, 8) & 0o100 else b"100644"
    return mode.lstrip(b"0")
