"""Reads a git repository's objects and diffs. Ids are hexadecimal, and all is bytes, as in git."""

import os
import subprocess
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import IO, NamedTuple, cast

from progsmith.errors import SourceError
from progsmith.store.git import MissingObject, git_fields, start_git

FOLDER, SUBMODULE, SYMLINK, ABSENT = b"40000", b"160000", b"120000", b"000000"
MAX_CHANGES_PER_COMMIT = 5_000_000


class TreeEntry(NamedTuple):
    mode: bytes
    id: bytes


class FileChange(NamedTuple):
    path: bytes
    before: TreeEntry
    after: TreeEntry
    renamed_from: bytes | None


class ObjectReader:
    """Reads any number of objects through one git process, which starts on first use."""

    def __init__(self, git_dir: Path) -> None:
        self._git_dir = git_dir
        self._git: subprocess.Popen[bytes] | None = None

    def read(self, id_: bytes, most_bytes: int | None = None) -> bytes:
        """Return an object's content, or as much of it as `most_bytes` allows."""
        self._git = self._git or start_git(
            self._git_dir, "cat-file", "--batch", stdin=subprocess.PIPE, stderr=subprocess.DEVNULL
        )
        requests, replies = cast(IO[bytes], self._git.stdin), cast(IO[bytes], self._git.stdout)
        requests.write(id_ + b"\n")
        requests.flush()
        if (size := replies.readline().rpartition(b" ")[2].strip()).isdigit():
            wanted = min(int(size), most_bytes or int(size))
            data = replies.read(wanted + 1)  # A newline follows the content.
            if wanted < int(size):
                self.close()  # This is quicker than reading the rest.
            if len(data) > wanted:
                return data[:-1]
        raise MissingObject(f"{self._git_dir} lacks the object {os.fsdecode(id_)}")

    def close(self) -> None:
        if self._git:
            self._git.kill()
            self._git.communicate()
            self._git = None


def diff_commits(
    git_dir: Path, comparisons: Iterable[Sequence[bytes]], *options: str
) -> Iterator[tuple[bytes, list[FileChange]]]:
    """Yield each commit with its changes, as `git diff-tree` finds them under these options.

    A comparison is a commit, and then those to compare it with if not its parents.
    """
    command = ["diff-tree", "--stdin", "-r", "-z", "--raw", "--root", "--always", *options]
    with tempfile.TemporaryFile() as requests:
        requests.writelines(b" ".join(commits) + b"\n" for commits in comparisons)
        requests.seek(0)
        fields = git_fields(git_dir, *command, "--ignore-submodules=none", stdin=requests)
        commit = next(fields, None)
        while commit:
            changes = []
            while (field := next(fields, b"")).startswith(b":"):
                # There is a colon, a mode and an id for each parent. The commit's come last.
                parents, (*words, status) = field.count(b":"), field.lstrip(b":").split()
                before, *_, after = map(TreeEntry, words[: parents + 1], words[parents + 1 :])
                renamed_from = next(fields) if status.startswith(b"R") else None
                changes.append(FileChange(next(fields), before, after, renamed_from))
                if len(changes) > MAX_CHANGES_PER_COMMIT:
                    raise SourceError(f"a commit changes over {MAX_CHANGES_PER_COMMIT:,} files")
            yield commit.strip(), changes
            commit = field
