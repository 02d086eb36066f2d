"""The source repository, which is only ever read."""

import logging
import os
import shlex
import subprocess
import tempfile
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import IO, NamedTuple, Self, cast

from progsmith.errors import SourceError
from progsmith.store.git import MissingObject, find_commit, git_fields, run_git, start_git

logger = logging.getLogger(__name__)

FOLDER, SUBMODULE, SYMLINK, ABSENT = b"40000", b"160000", b"120000", b"000000"
MAX_CHANGES_PER_COMMIT = 5_000_000


class Entry(NamedTuple):
    mode: bytes
    id: bytes
    """In hex."""


class Change(NamedTuple):
    path: bytes
    before: Entry
    after: Entry
    renamed_from: bytes | None = None


Graph = dict[bytes, list[bytes]]
"""Each commit's parents. Parents come before their children."""


def git_dir_of(path: Path) -> Path | None:
    """Of a repository that is exactly here. A folder inside a work tree is none."""
    for candidate in (path / ".git", path):
        if candidate.exists():
            try:
                return Path(run_git(candidate, "rev-parse", "--absolute-git-dir"))
            except SourceError:
                continue
    return None


class Source:
    """A context manager, which explains an object that is missing from a partial clone."""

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
        self._reader = start_git(
            git_dir, "cat-file", "--batch", stdin=subprocess.PIPE, stderr=subprocess.DEVNULL
        )
        self._tree = lru_cache(maxsize=4096)(self._read_tree)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self._reader.kill()
        self._reader.communicate()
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
    ) -> Iterator[list[Change]]:
        """For each commit and the one to compare it with (none for a root), what changed."""
        options = ["-r", "-z", "--raw", "--root", "--always", "--ignore-submodules=none"]
        options += ["-M", "-l0"] if renames else ["--no-renames"]
        with tempfile.TemporaryFile() as requests:
            requests.writelines(b" ".join(commits) + b"\n" for commits in comparisons)
            requests.seek(0)
            fields = git_fields(self.git_dir, "diff-tree", "--stdin", *options, stdin=requests)
            if next(fields, None) is None:
                return
            changes: list[Change] = []
            for field in fields:
                if not field.startswith(b":"):
                    yield changes
                    changes = []
                    continue
                old_mode, mode, old_id, id_, status = field[1:].split()
                origin = next(fields) if status.startswith(b"R") else None
                changes.append(
                    Change(next(fields), Entry(old_mode, old_id), Entry(mode, id_), origin)
                )
                if len(changes) > MAX_CHANGES_PER_COMMIT:
                    raise SourceError(f"a commit changes over {MAX_CHANGES_PER_COMMIT:,} files")
            yield changes

    def read(self, id_: bytes) -> bytes:
        requests = cast(IO[bytes], self._reader.stdin)
        replies = cast(IO[bytes], self._reader.stdout)
        requests.write(id_ + b"\n")
        requests.flush()
        size = replies.readline().rpartition(b" ")[2].strip()
        if not size.isdigit() or len(data := replies.read(int(size) + 1)) <= int(size):
            raise MissingObject(f"{self.git_dir} lacks the object {os.fsdecode(id_)}")
        return data[:-1]

    def sizes(self, ids: Collection[bytes]) -> dict[bytes, int]:
        """Of those objects that are here."""
        # Asked for one that a partial clone lacks, git gives up.
        listing = ["--batch-all-objects", "--unordered"] if self._promisor else []
        with tempfile.TemporaryFile() as requests:
            requests.writelines(id_ + b"\n" for id_ in ids)
            requests.seek(0)
            options = ("--batch-check=%(objectname) %(objectsize)", "--buffer", *listing)
            said = run_git(self.git_dir, "cat-file", *options, stdin=requests)
        pairs = map(bytes.split, said.encode().splitlines())
        return {id_: int(size) for id_, size in pairs if size.isdigit() and id_ in ids}

    def root_of(self, commit: bytes) -> Entry:
        return Entry(FOLDER, self.read(commit).split(maxsplit=2)[1])

    def children(self, entry: Entry | None) -> dict[bytes, Entry]:
        return self._tree(entry.id) if entry and entry.mode == FOLDER else {}

    def find(self, root: Entry, path: bytes) -> Entry | None:
        entry: Entry | None = root
        for name in filter(None, path.split(b"/")):
            entry = self.children(entry).get(name)
        return entry

    def _read_tree(self, id_: bytes) -> dict[bytes, Entry]:
        data, entries, at = self.read(id_), {}, 0
        while at < len(data):
            end = data.index(b"\0", at)
            mode, name = data[at:end].split(b" ", 1)
            at = end + 1 + len(id_) // 2
            entries[name] = Entry(_canonical(mode), data[end + 1 : at].hex().encode())
        return entries


def _promisor_of(git_dir: Path) -> str | None:
    """The remote that holds what a partial clone has left out."""
    with suppress(SourceError):
        return run_git(git_dir, "config", "--local", "extensions.partialClone")
    with suppress(SourceError):
        keys = run_git(git_dir, "config", "--local", "--get-regexp", r"^remote\..*\.promisor$")
        return keys.removeprefix("remote.").partition(".promisor")[0]
    return None


def _canonical(mode: bytes) -> bytes:
    """Early versions of git stored other permissions and padding, which a diff hides."""
    if mode.startswith(b"100"):
        return b"100755" if int(mode, 8) & 0o100 else b"100644"
    return mode.lstrip(b"0")
