"""A bare copy of a repository, read with git's plumbing.

It has none of the original's configuration and is never checked out, so no hook, filter, file
monitor or submodule of the original can run.
"""

import contextlib
import logging
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any, NamedTuple, cast

from progsmith.corpus.secrets import without_password
from progsmith.corpus.trees import MAX_FILE_BYTES
from progsmith.errors import SourceError
from progsmith.store import atomic_write, digest_of
from progsmith.store.archives import MAX_MEMBERS
from progsmith.store.git import find_commit, git_fields, run_git, start_git

logger = logging.getLogger(__name__)

FETCH_SECONDS = 3600
_ASK_SECONDS = 60
_NEEDS_EVERYTHING = re.compile(
    r"find remote ref|not our ref|unadvertised|invalid refspec|dumb http"
)
_HASH_NAMES = {40: "sha1", 64: "sha256"}  # by the length of an id
_SUBMODULE, _LINK, _DELETED = "160000", "120000", "000000"


class Entry(NamedTuple):
    blob: str
    is_link: bool


def head_of(work_tree: Path) -> str | None:
    """The commit that a work tree has checked out, if it is one and git is installed."""
    if not (work_tree / ".git").exists() or not shutil.which("git"):
        return None
    with contextlib.suppress(SourceError):
        return run_git(work_tree / ".git", "rev-parse", "--verify", "HEAD", timeout_seconds=10)
    return None


class Mirror:
    """Unless it is `whole`, it holds only the commits that were asked for, where git allows."""

    def __init__(self, url: str, mirrors: Path, whole: bool) -> None:
        self._url = url
        self._shown = without_password(url)
        self._whole = whole
        self.path = mirrors / f"{digest_of(self._shown, whole)[:32]}.git"

    def fetch(self, ref: str | None) -> str:
        """Bring a branch, tag or commit up to date, or else HEAD, and return its commit."""
        import filelock

        ref = ref or "HEAD"
        if self._url.startswith("-") or not re.fullmatch(r"[^-+^:*\s][^:*\s]*", ref):
            raise SourceError(f"{self._shown}@{ref} is not a repository and a ref")
        kept = f"refs/progsmith/{digest_of(ref)[:32]}"
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with filelock.FileLock(self.path.with_suffix(".lock")):
            for stale in [*self.path.glob("*.lock"), *self.path.glob("refs/**/*.lock")]:
                stale.unlink()  # Left by a fetch that was killed.
            if not (self.path / "objects").is_dir():
                self._create("sha1")
            earlier = find_commit(self.path, kept)
            if earlier != ref:
                self._update(ref, kept, may_stay=bool(earlier) and not self._url.startswith("/"))
            if commit := find_commit(self.path, kept):
                return commit
        raise SourceError(f"{self._shown}: {ref} is not a commit")

    def entries(self, commit: str) -> dict[str, Entry]:
        """The files and links of a commit."""
        entries = {}
        for count, line in enumerate(self._fields("ls-tree", "-r", "-z", commit)):
            self._refuse_bomb(count)
            about, _, name = line.partition("\t")
            mode, _, blob = about.split()
            if mode != _SUBMODULE:
                entries[name] = Entry(blob, mode == _LINK)
        return entries

    def changes(self, tip: str) -> Iterator[tuple[str, dict[str, Entry]]]:
        """Each commit, the newest first, with the files that differ from all its parents'."""
        with tempfile.TemporaryFile("w+") as commits:
            print(run_git(self.path, "rev-list", "--topo-order", tip), file=commits, flush=True)
            commits.seek(0)
            options = ("--stdin", "-r", "-z", "-c", "--raw", "--root", "--no-renames")
            fields = self._fields("diff-tree", *options, stdin=commits)
            commit, entries = tip, cast(dict[str, Entry], {})
            for field in fields:
                if not field.startswith(":"):
                    yield commit, entries
                    commit, entries = field.strip(), {}
                    continue
                # A colon, a mode and a blob for each parent; the result's come after theirs.
                parents, words, name = field.count(":"), field.split(), next(fields)
                if words[parents] not in (_SUBMODULE, _DELETED):
                    entries[name] = Entry(words[-2], words[parents] == _LINK)
                self._refuse_bomb(len(entries))
            yield commit, entries

    def blobs(self) -> "Blobs":
        return Blobs(self.path)

    def _update(self, ref: str, kept: str, may_stay: bool) -> None:
        try:
            self._fetch(f"+{ref}:{kept}", depth=None if self._whole else "--depth=1")
        except SourceError as error:
            if _NEEDS_EVERYTHING.search(str(error)):  # Such as a short hash, or `main~2`.
                self._fetch_everything(ref, kept)
            elif may_stay:
                logger.warning("%s\nusing the commit that was fetched before", error)
            else:
                raise

    def _fetch_everything(self, ref: str, kept: str) -> None:
        refspecs = ["+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*"]
        if ref.startswith("HEAD"):
            refspecs.append("+HEAD:refs/progsmith/HEAD")
        self._fetch(*refspecs, depth="--unshallow" if (self.path / "shallow").exists() else None)
        if not (commit := find_commit(self.path, re.sub("^HEAD", "refs/progsmith/HEAD", ref))):
            raise SourceError(f"{self._shown} has no branch, tag or commit {ref}")
        run_git(self.path, "update-ref", kept, commit)

    def _fetch(self, *refspecs: str, depth: str | None) -> None:
        options = ["--quiet", "--no-tags", "--no-recurse-submodules", "--no-write-fetch-head"]
        options += ["--prune", "--update-head-ok", depth or "--update-shallow"]
        try:
            run_git(
                self.path,
                "fetch",
                *options,
                "--",
                self._url,
                *refspecs,
                timeout_seconds=FETCH_SECONDS,
            )
        except SourceError as error:
            if hash_name := self._other_hash():
                self._create(hash_name)
                return self._fetch(*refspecs, depth=depth)
            why = without_password(str(error).replace(self._url, self._shown))
            raise SourceError(f"cannot fetch {self._shown}: {why}") from None

    def _create(self, hash_name: str) -> None:
        with atomic_write(self.path) as draft:
            run_git(draft, "init", "-q", "--bare", "--template=", f"--object-format={hash_name}")

    def _other_hash(self) -> str | None:
        """That of the original's ids, if the mirror has another. git fetches only between like."""
        with contextlib.suppress(SourceError):
            refs = run_git(self.path, "ls-remote", "--", self._url, timeout_seconds=_ASK_SECONDS)
            theirs = _HASH_NAMES.get(refs.find("\t"))
            if theirs != run_git(self.path, "rev-parse", "--show-object-format"):
                return theirs
        return None

    def _fields(self, *arguments: str, **streams: Any) -> Iterator[str]:
        return map(os.fsdecode, git_fields(self.path, *arguments, **streams))

    def _refuse_bomb(self, files: int) -> None:
        if files > MAX_MEMBERS:
            raise SourceError(f"{self._shown} has a commit of more than {MAX_MEMBERS:,} files")


class Blobs:
    """Reads file contents through one git process."""

    def __init__(self, repository: Path) -> None:
        self._repository = repository
        self._git: subprocess.Popen[bytes] | None = None

    def read(self, blob: str) -> bytes:
        """The content, cut off just past the size limit."""
        self._git = self._git or start_git(
            self._repository, "cat-file", "--batch", stdin=subprocess.PIPE
        )
        requests, replies = cast(IO[bytes], self._git.stdin), cast(IO[bytes], self._git.stdout)
        requests.write(f"{blob}\n".encode())
        requests.flush()
        size = replies.readline().rpartition(b" ")[2].strip()
        if not size.isdigit():
            raise SourceError(f"the mirror {self._repository} is damaged; delete it")
        wanted = min(int(size), MAX_FILE_BYTES) + 1  # A newline follows the content.
        if len(data := replies.read(wanted)) < wanted:
            raise SourceError(f"git stopped while reading the mirror {self._repository}")
        if int(size) <= MAX_FILE_BYTES:
            return data[:-1]
        self.close()  # Quicker than reading the rest.
        return data

    def close(self) -> None:
        if self._git:
            self._git.kill()
            self._git.communicate()
            self._git = None
