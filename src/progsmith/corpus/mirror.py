"""Keeps a bare copy of a repository, and reads it with git's plumbing.

It has none of the original's configuration and is never checked out, so no hook, filter, file
monitor or submodule of the original can run.
"""

import contextlib
import logging
import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

from progsmith.corpus.secrets import without_password
from progsmith.errors import SourceError
from progsmith.store import atomic_write, digest_of
from progsmith.store.archives import MAX_MEMBERS
from progsmith.store.git import find_commit, git_fields, run_git
from progsmith.store.git_objects import ABSENT, SUBMODULE, TreeEntry, diff_commits

logger = logging.getLogger(__name__)

FETCH_SECONDS = 3600
_ASK_SECONDS = 60
_NEEDS_EVERYTHING = re.compile(
    r"find remote ref|not our ref|unadvertised|invalid refspec|dumb http"
)
_HASH_NAMES = {40: "sha1", 64: "sha256"}  # by the length of an id


def head_of(work_tree: Path) -> str | None:
    """Return the commit that a work tree has checked out, if it is one and git is installed."""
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

    def entries(self, commit: str) -> dict[str, TreeEntry]:
        """Return the files and links of a commit."""
        entries = {}
        for count, line in enumerate(git_fields(self.path, "ls-tree", "-r", "-z", commit)):
            self._refuse_bomb(count)
            about, _, name = line.partition(b"\t")
            mode, _, blob = about.split()
            if mode != SUBMODULE:
                entries[os.fsdecode(name)] = TreeEntry(mode, blob)
        return entries

    def changes(self, tip: str) -> Iterator[tuple[str, dict[str, TreeEntry]]]:
        """Yield each commit, the newest first, with the files that differ from all its parents'."""
        commits = run_git(self.path, "rev-list", "--topo-order", tip).encode().split()
        for commit, changes in diff_commits(self.path, zip(commits), "-c", "--no-renames"):
            kept = [change for change in changes if change.after.mode not in (SUBMODULE, ABSENT)]
            self._refuse_bomb(len(kept))
            yield commit.decode(), {os.fsdecode(change.path): change.after for change in kept}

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
        options += ["--prune", "--update-head-ok", depth or "--update-shallow", "--", self._url]
        try:
            run_git(self.path, "fetch", *options, *refspecs, timeout_seconds=FETCH_SECONDS)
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
        """Return the original's hash function, if the mirror's differs, as git cannot mix them."""
        with contextlib.suppress(SourceError):
            refs = run_git(self.path, "ls-remote", "--", self._url, timeout_seconds=_ASK_SECONDS)
            theirs = _HASH_NAMES.get(refs.find("\t"))
            if theirs != run_git(self.path, "rev-parse", "--show-object-format"):
                return theirs
        return None

    def _refuse_bomb(self, files: int) -> None:
        if files > MAX_MEMBERS:
            raise SourceError(f"{self._shown} has a commit of more than {MAX_MEMBERS:,} files")
