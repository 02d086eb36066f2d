"""Writes to the destination repository, which gains objects first and moves its branch last."""

import os
import shutil
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import IO

from progsmith.errors import SettingsError, SourceError
from progsmith.formats import final_commit
from progsmith.history.packs import PackWriter
from progsmith.history.repository import Repository, git_dir_of
from progsmith.history.rules import with_parents
from progsmith.store.failures import naming
from progsmith.store.git import find_commit, run_git

# Files are checked out as they are stored, and the source's attributes start no filter.
_ATTRIBUTES = "* -text -eol -ident -filter -working-tree-encoding\n"


class Destination:
    """Nothing is written before `receive`."""

    def __init__(self, path: Path, branch: str | None, source: Repository) -> None:
        self.path, self._source = path.resolve(), source
        found = git_dir_of(self.path)
        self._exists, self._git_dir = found is not None, found or self.path / ".git"
        self._check_place()
        current = self._current_branch()
        self.branch = branch or current or "main"
        self._ref = f"refs/heads/{self.branch}"
        try:
            run_git(source.git_dir, "check-ref-format", self._ref)
            run_git(source.git_dir, "check-ref-format", "--branch", self.branch)
        except SourceError:
            raise SettingsError(f"{self.branch!r} cannot be the name of a branch") from None
        is_bare = self._exists and self._git("rev-parse", "--is-bare-repository") == "true"
        self._checks_out = not is_bare and (not self._exists or current == self.branch)
        if self._exists:
            self._check_work_trees()
        self.tip = find_commit(self._git_dir, self._ref) if self._exists else None

    def commits(self) -> set[bytes]:
        return set(self._git("rev-list", self.tip, "--").encode().split()) if self.tip else set()

    def exported_tip(self) -> bytes | None:
        """Return the branch's last commit, not counting the final one with the extra files."""
        if not self.tip:
            return None
        is_final = final_commit.is_final(self._git("cat-file", "commit", self.tip), self.path)
        return ((is_final and find_commit(self._git_dir, f"{self.tip}^")) or self.tip).encode()

    def check_clean(self, new_tip: str) -> None:
        """Refuse uncommitted changes, but not the new files that a killed run left checked out."""
        if not (self._exists and self._checks_out):
            return
        unstaged = self._in_work_tree("diff", "--name-only", "--no-ext-diff", "--no-textconv")
        if dirty := unstaged or (self._staged(new_tip) and self._staged(self.tip)):
            raise SettingsError(
                f"{self.path} has uncommitted changes, as in {dirty.splitlines()[0]}; "
                "commit them on another branch, or discard them"
            )

    def receive(self, objects: PackWriter, new_tip: str) -> None:
        wanted = b"".join(id_ + b"\n" for id_ in sorted(objects.source_blobs))
        with tempfile.TemporaryFile() as blobs:
            try:
                packing = ("pack-objects", "-q", "--stdout")
                run_git(self._source.git_dir, *packing, input=wanted, stdout=blobs)
            except SourceError as error:
                raise SourceError(
                    f"cannot pack files in {tempfile.gettempdir()}: {error}"
                ) from None
            blobs.seek(0)
            packs = blobs, objects.finish()
            try:
                with naming(self.path):
                    self._store(packs, new_tip)
            except SourceError as error:
                raise SettingsError(f"cannot write the export to {self.path}: {error}") from None

    def _store(self, packs: Iterable[IO[bytes]], new_tip: str) -> None:
        if not self._exists:
            self._create()
        for pack in packs:
            run_git(self._git_dir, "index-pack", "--stdin", stdin=pack)
        if self._checks_out:
            self._check_out(new_tip)
        self._git("update-ref", "-m", "progsmith history", self._ref, new_tip, self.tip or "")

    def _check_place(self) -> None:
        source = _common_dir(self._source.git_dir)
        if self.path.is_relative_to(source) or (
            self._exists and _common_dir(self._git_dir) == source
        ):
            raise SettingsError(f"the destination {self.path} is the source")
        if not self._exists:
            if self.path.exists() and (not self.path.is_dir() or any(self.path.iterdir())):
                raise SettingsError(f"{self.path} is neither a git repository nor an empty folder")
        elif (own := self._git("rev-parse", "--show-object-format")) != self._source.hash_name:
            raise SettingsError(
                f"{self.path} has {own} ids, and the source {self._source.hash_name}"
            )

    def _check_work_trees(self) -> None:
        """Moving the branch under a work tree that is not updated would make that look edited."""
        if self._checks_out and self.path == self._git_dir:
            raise SettingsError(f"{self.path} belongs to a work tree; name that instead")
        listed = (
            [] if self._checks_out else self._git("worktree", "list", "--porcelain").split("\n")
        )
        if f"branch {self._ref}" in listed:
            raise SettingsError(f"{self.branch} is checked out in another work tree of {self.path}")

    def _current_branch(self) -> str:
        return self._git("branch", "--show-current") if self._exists else ""

    def _create(self) -> None:
        options = [f"--object-format={self._source.hash_name}", f"--initial-branch={self.branch}"]
        self._git_dir.mkdir(parents=True)
        try:
            self._git("init", "--quiet", "--template=", *options, cwd=self.path)
            (self._git_dir / "info").mkdir(exist_ok=True)
            (self._git_dir / "info" / "attributes").write_text(_ATTRIBUTES, encoding="ascii")
        except BaseException:
            shutil.rmtree(self._git_dir)  # Half a repository would stop the next run.
            raise

    def _staged(self, commit: str | None) -> str:
        """List the names that differ between the index and a commit, which may not be here yet."""
        if commit and find_commit(self._git_dir, commit):
            return self._in_work_tree("diff-index", "--cached", "--name-only", commit, "--")
        return self._in_work_tree("ls-files")

    def _check_out(self, new_tip: str) -> None:
        added = self._paths("diff-index", "--cached", "--name-only", "--diff-filter=D", new_tip)
        self._check_nothing_is_in_the_way(added)
        self._in_work_tree("update-index", "-q", "--refresh")
        current = [self._git("write-tree")] if self._staged(None) else []
        self.check_clean(new_tip)  # again, so that undoing a checkout cannot lose a user's edit
        try:
            self._in_work_tree("read-tree", "-m", "-u", *current, new_tip)
        except BaseException:
            # The next run would take half-written files for the user's.
            with suppress(SourceError, OSError):
                for path in added & self._paths("ls-files", "--others"):
                    (self.path / os.fsdecode(path)).unlink()
                self._in_work_tree("checkout-index", "--all", "--force")
            raise

    def _check_nothing_is_in_the_way(self, added: set[bytes]) -> None:
        """Refuse to go over an untracked file, as git would if the file is ignored."""
        needed = {place for path in added for place in with_parents(path)}
        for path in sorted(self._paths("ls-files", "--others")):
            if path in needed or not added.isdisjoint(with_parents(path)):
                name = self.path / os.fsdecode(path)
                raise SettingsError(f"the untracked file {name} is in the way")

    def _paths(self, command: str, *arguments: str) -> set[bytes]:
        listing = os.fsencode(self._in_work_tree(command, "-z", *arguments, "--"))
        return {path.rstrip(b"/") for path in listing.split(b"\0") if path}

    def _in_work_tree(self, *arguments: str) -> str:
        return self._git(f"--work-tree={self.path}", *arguments, cwd=self.path)

    def _git(self, *arguments: str, cwd: Path | None = None) -> str:
        return run_git(self._git_dir, *arguments, cwd=cwd)


def _common_dir(git_dir: Path) -> Path:
    """Return the git directory that all work trees of a repository share."""
    return Path(
        run_git(git_dir, "rev-parse", "--path-format=absolute", "--git-common-dir")
    ).resolve()
