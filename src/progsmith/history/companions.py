"""Finds the files that go with the chosen ones: what they include, and the notices around them."""

import posixpath
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache

from progsmith.history.repository import Repository
from progsmith.history.rules import PathSelector, Rules, with_parents
from progsmith.store import decode_text
from progsmith.store.git_objects import ABSENT, FOLDER, FileChange, TreeEntry
from progsmith.toolchain.includes import IncludeResolver, directive_names, with_slashes

_NOTICE = re.compile(rb"(?i)(?:README|(?:UN)?LICEN[CS]E|COPYING|COPYRIGHT|NOTICE)(?:[.-][^/]*)?")


class Companions:
    """Looks within each commit, so that later commits never change earlier ones."""

    def __init__(self, rules: Rules, selector: PathSelector, source: Repository) -> None:
        self._rules, self._selector, self._source = rules, selector, source
        self._included_by = lru_cache(maxsize=1 << 16)(self._read_includes)
        self._sought: set[bytes] = set()  # the last part of every name that anything includes

    def may_change(self, changes: Sequence[FileChange], exported: Sequence[FileChange]) -> bool:
        """Say whether a commit may change the companions. `exported` is part of its `changes`."""
        for change in exported:
            before, after = change.before, change.after
            if before.mode != after.mode or self._included_by(before) != self._included_by(after):
                return True
        added = (change.path for change in changes if change.before.mode == ABSENT)
        names = map(posixpath.basename, added)
        return any(name in self._sought or _NOTICE.fullmatch(name) for name in names)

    def of(self, files: dict[bytes, TreeEntry], root: TreeEntry) -> frozenset[bytes]:
        """Return the paths that go with these files in the commit whose tree is `root`."""

        def find(folder: bytes, name: str) -> bytes | None:
            path = posixpath.normpath(posixpath.join(folder, name.encode(errors="replace")))
            return path if not name.startswith("/") and self._file_at(path, root) else None

        def names_in(path: bytes) -> list[str]:
            return self._included_by(files.get(path) or self._file_at(path, root))

        headers = IncludeResolver(_search_path, find).dependencies(files, names_in)
        paths = {*files, *(header for _, header in headers if header)}
        if self._rules.notices:
            folders = {folder for path in paths for folder in with_parents(posixpath.dirname(path))}
            paths.update(path for path in self._notices(folders, root) if self._file_at(path, root))
        return frozenset(paths - files.keys())

    def _notices(self, folders: Iterable[bytes], root: TreeEntry) -> Iterator[bytes]:
        for folder in folders:
            names = self._source.children(self._source.find(root, folder))
            yield from (posixpath.join(folder, name) for name in names if _NOTICE.fullmatch(name))

    def _file_at(self, path: bytes, root: TreeEntry) -> TreeEntry | None:
        entry = self._source.find(root, path)
        return entry if entry and entry.mode != FOLDER and self._selector.allows(path) else None

    def _read_includes(self, entry: TreeEntry | None) -> list[str]:
        if not (self._rules.includes and entry and entry.mode.startswith(b"100")):
            return []
        names = list(
            map(with_slashes, directive_names(decode_text(self._source.objects.read(entry.id))))
        )
        self._sought.update(posixpath.basename(name).encode(errors="replace") for name in names)
        return names


def _search_path(includer: bytes) -> Iterator[bytes]:
    """Yield the includer's folder and each one above it, each followed by its `include` folder."""
    for folder in with_parents(posixpath.dirname(includer)):
        yield from (folder, posixpath.join(folder, b"include"))
