"""Files that go with the chosen ones: what they include, and the notices around them."""

import posixpath
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache

from progsmith.history.rules import Rules, Selector, with_parents
from progsmith.history.source import ABSENT, FOLDER, Change, Entry, Source
from progsmith.store import decode_text

_INCLUDE = re.compile(r"""^[ \t]*#[ \t]*include[ \t]*["<]([^"<>\n]+)[">]""", re.MULTILINE)
_NOTICE = re.compile(rb"(?i)(?:README|(?:UN)?LICEN[CS]E|COPYING|COPYRIGHT|NOTICE)(?:[.-][^/]*)?")


class Companions:
    """They are found within each commit, so that later commits never change earlier ones."""

    def __init__(self, rules: Rules, selector: Selector, source: Source) -> None:
        self._rules, self._selector, self._source = rules, selector, source
        self._included_by = lru_cache(maxsize=1 << 16)(self._read_includes)
        self._sought: set[bytes] = set()  # the last part of every name that anything includes

    def may_change(self, changes: Sequence[Change], exported: Sequence[Change]) -> bool:
        """`exported` are those of a commit's changes that are to files of the export."""
        for change in exported:
            before, after = change.before, change.after
            if before.mode != after.mode or self._included_by(before) != self._included_by(after):
                return True
        added = (change.path for change in changes if change.before.mode == ABSENT)
        names = map(posixpath.basename, added)
        return any(name in self._sought or _NOTICE.fullmatch(name) for name in names)

    def of(self, files: dict[bytes, Entry], root: Entry) -> frozenset[bytes]:
        reached, waiting = dict(files), list(files)
        while waiting:
            includer = waiting.pop()
            for name in self._included_by(reached[includer]):
                found = next(self._files_at(_places(includer, name), root), None)
                if found and found[0] not in reached:
                    reached[found[0]] = found[1]
                    waiting.append(found[0])
        if self._rules.notices:
            folders = {
                folder for path in reached for folder in with_parents(posixpath.dirname(path))
            }
            reached.update(self._files_at(self._notices(folders, root), root))
        return frozenset(reached.keys() - files.keys())

    def _notices(self, folders: Iterable[bytes], root: Entry) -> Iterator[bytes]:
        for folder in folders:
            names = self._source.children(self._source.find(root, folder))
            yield from (posixpath.join(folder, name) for name in names if _NOTICE.fullmatch(name))

    def _files_at(self, paths: Iterable[bytes], root: Entry) -> Iterator[tuple[bytes, Entry]]:
        for path in paths:
            entry = self._source.find(root, path)
            if entry and entry.mode != FOLDER and self._selector.allows(path):
                yield path, entry

    def _read_includes(self, entry: Entry) -> tuple[bytes, ...]:
        if not (self._rules.includes and entry.mode.startswith(b"100")):
            return ()
        written = _INCLUDE.findall(decode_text(self._source.read(entry.id)))
        names = tuple(name.replace("\\", "/").encode(errors="replace") for name in written)
        self._sought.update(map(posixpath.basename, names))
        return names


def _places(includer: bytes, name: bytes) -> Iterator[bytes]:
    """Beside the includer and in each folder above it, and in their `include` folders."""
    if name.startswith(b"/"):
        return
    for folder in with_parents(posixpath.dirname(includer)):
        for inner in (b"", b"include"):
            yield posixpath.normpath(posixpath.join(folder, inner, name))
