"""Reports exported entries that only point at content: submodules, LFS pointers and links."""

import logging
import os
import posixpath
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress

from progsmith.errors import SourceError
from progsmith.history.repository import Repository
from progsmith.history.rules import with_parents
from progsmith.history.trees import Edits, Tree
from progsmith.store.git import run_git
from progsmith.store.git_objects import SUBMODULE, SYMLINK

logger = logging.getLogger(__name__)

_MODULES = b".gitmodules"
_POINTER_BYTES = 1024  # Git LFS's specification keeps a pointer below this.
_POINTERS = {
    "Git LFS": (
        b"version https://git-lfs.github.com/spec/",
        b"version https://hawser.github.com/spec/",
    ),
    "git-annex": (b"/annex/objects/",),
}
_REMEDIES = {
    "Git LFS": "run `git lfs migrate export --everything --include='*'` in a copy of the source",
    "git-annex": "give their content with --extra",
}
_MOST_NAMES = 100


class PointerCheck:
    """Warns of pointers. Filling them in would publish what was not chosen, and change the ids."""

    def __init__(self, source: Repository) -> None:
        self._source = source
        self._paths: dict[bytes, set[bytes]] = {}  # by blob
        self._submodules: dict[bytes, tuple[bytes, Tree]] = {}  # the last commit that set each

    @property
    def blobs(self) -> Collection[bytes]:
        return self._paths.keys()

    def note(self, commit: bytes, edits: Edits, tree: Tree) -> None:
        for path, file in edits.items():
            if file and file.entry.mode == SUBMODULE:
                self._submodules[path] = commit, tree
            elif file:
                self._paths.setdefault(file.entry.id, set()).add(path)

    def report(
        self, last: Tree, sizes: Mapping[bytes, int], extras: Mapping[bytes, bytes]
    ) -> tuple[str, ...]:
        """Warn of each, and give their paths. `extras` holds the blobs that the source does not."""

        def read(blob: bytes) -> bytes:
            return extras.get(blob) or (self._source.objects.read(blob) if blob in sizes else b"")

        found = [*self._lost_submodules(last, read), *self._dangling_links(last, read)]
        small = (blob for blob, size in sizes.items() if size < _POINTER_BYTES)
        pointers: dict[str, set[bytes]] = {kind: set() for kind in _POINTERS}
        for blob in small:
            data = read(blob)
            for kind in (kind for kind, starts in _POINTERS.items() if data.startswith(starts)):
                pointers[kind] |= self._paths[blob]
        for kind, paths in pointers.items():
            if paths:
                logger.warning(
                    "the export holds only %s pointers, and not the content, of %s; --exclude "
                    "them, or %s",
                    *(kind, _listed(paths), _REMEDIES[kind]),
                )
                found += paths
        return tuple(map(os.fsdecode, sorted(set(found))))

    def _lost_submodules(self, last: Tree, read: Callable[[bytes], bytes]) -> Iterator[bytes]:
        for path, (commit, tree) in sorted(self._submodules.items()):
            if (file := last.get(path)) and file.entry.mode == SUBMODULE:
                commit, tree = self._source.tip, last
            listing = tree.get(_MODULES)
            url = self._urls(read(listing.entry.id)).get(path) if listing else None
            if url and not url.startswith(("./", "../")):
                continue
            if url:
                why = f"its URL, {url}, is relative to the source's"
            else:
                why = f"no exported .gitmodules lists it; {self._remedy(commit, tree, path)}"
            logger.warning("the submodule %s cannot be fetched: %s", os.fsdecode(path), why)
            yield path

    def _remedy(self, commit: bytes, tree: Tree, path: bytes) -> str:
        file = tree.get(path)
        listing = self._source.find(self._source.root_of(commit), _MODULES)
        if listing and file and file.origin == path:
            return "add --path .gitmodules"
        return "write one with this path, and add it with --extra FILE=.gitmodules"

    def _urls(self, listing: bytes) -> dict[bytes, str | None]:
        """Return the URL for each path in the content of a .gitmodules file."""
        settings: dict[str, str] = {}
        with suppress(SourceError):
            said = run_git(self._source.git_dir, "config", "--file=-", "-z", "-l", input=listing)
            settings = dict(line.partition("\n")[::2] for line in said.split("\0"))
        return {
            os.fsencode(value): settings.get(key.removesuffix("path") + "url")
            for key, value in settings.items()
            if key.startswith("submodule.") and key.endswith(".path")
        }

    def _dangling_links(self, last: Tree, read: Callable[[bytes], bytes]) -> list[bytes]:
        files = dict(last.files())
        places = {place for path in files for place in with_parents(path)} | {b"."}
        # What lies behind another link or in a submodule cannot be seen from here.
        opaque = {path for path, file in files.items() if file.entry.mode in (SYMLINK, SUBMODULE)}
        dangling = []
        for path, file in files.items():
            if file.entry.mode == SYMLINK:
                written = posixpath.join(posixpath.dirname(path), read(file.entry.id))
                target = posixpath.normpath(written)
                if target not in places and opaque.isdisjoint(with_parents(target)):
                    dangling.append(path)
        if dangling:
            logger.warning("these links lead to nothing in the export: %s", _listed(set(dangling)))
        return dangling


def _listed(paths: set[bytes]) -> str:
    more = f" and {len(paths) - _MOST_NAMES:,} more" if len(paths) > _MOST_NAMES else ""
    return os.fsdecode(b", ".join(sorted(paths)[:_MOST_NAMES])) + more
