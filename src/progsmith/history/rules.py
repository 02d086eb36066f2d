"""Decides which paths are exported, and under which names. Paths are bytes, as in git."""

import fnmatch
import os
import posixpath
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import product
from pathlib import Path

from progsmith.arguments import checked
from progsmith.errors import SettingsError

_MOST_DOUBLE_STARS = 8


@dataclass(frozen=True, kw_only=True)
class Rules:
    """What to export. All paths are those of the source, and the order of rules never matters."""

    paths: Sequence[str] = ()
    """Files, folders and globs. As in git, `*` matches slashes too."""
    regexes: Sequence[str] = ()
    """Searched for in each path."""
    exclude: Sequence[str] = ()
    """Files, folders and globs that no other rule brings in."""
    always: Sequence[str] = ()
    """Files and folders that go with any choice. Each must exist at the ref."""
    includes: bool = False
    """Add what the chosen files `#include`, and what that includes."""
    notices: bool = False
    """Add the README, LICENSE, COPYING and NOTICE files beside and above the chosen files."""
    follow_renames: bool = False
    """Keep a chosen file under its earlier names too."""
    moves: Mapping[str, str] = field(default_factory=dict)
    """From a file or folder to its new path; the longest match wins. `.` is the root."""
    extra_files: Mapping[str, Path | bytes] = field(default_factory=dict)
    """For the final commit: from a path in the destination to a file, or to its content."""


# This also refuses a lone string, of which each letter would be a rule: `*` publishes every file.
Rules.__init__ = checked(Rules.__init__)  # type: ignore[method-assign]


def clean_path(text: str) -> bytes:
    """Normalise a path from a repository's root. The root itself is the empty path."""
    path = os.fsencode(posixpath.normpath(text.lstrip("/")))
    parts = path.lower().split(b"/")
    if not text or b".." in parts or b".git" in parts or b"\0" in path:
        raise SettingsError(f"{text!r} is not a path inside a repository")
    return b"" if path == b"." else path


def with_parents(path: bytes) -> Iterator[bytes]:
    """Yield the path, its folder, and so on up to the root."""
    while path:
        yield path
        path = path.rpartition(b"/")[0]
    yield b""


class _Patterns:
    """Matches paths. A glob is tried as a plain path too, as names may hold brackets and stars."""

    def __init__(self, patterns: Iterable[str], regexes: Iterable[str] = ()) -> None:
        self._plain = {clean_path(pattern): pattern for pattern in patterns}
        self._compiled = {
            pattern: _glob(os.fsdecode(path)).match
            for path, pattern in self._plain.items()
            if re.search(rb"[*?[]", path)
        }
        for regex in regexes:
            try:
                self._compiled[regex] = re.compile(regex).search
            except (re.error, RecursionError, OverflowError) as error:
                raise SettingsError(f"{regex!r} is not a regular expression: {error}") from None
        self.unused = {*self._plain.values(), *self._compiled}

    def match(self, path: bytes) -> bool:
        text = os.fsdecode(path)
        found = [self._plain[part] for part in with_parents(path) if part in self._plain]
        found += [pattern for pattern, matches in self._compiled.items() if matches(text)]
        self.unused.difference_update(found)
        return bool(found)


def _glob(glob: str) -> re.Pattern[str]:
    """Compile a glob. It matches all below a matching folder, and `**/` may stand for nothing."""
    first, *others = glob.split("**/", _MOST_DOUBLE_STARS)
    choices = product([first], *(("*/" + part, part) for part in others), ("", "/*"))
    return re.compile("|".join(fnmatch.translate("".join(parts)) for parts in choices))


class PathSelector:
    """Applies the rules that need only a path."""

    def __init__(self, rules: Rules) -> None:
        if not (rules.paths or rules.regexes):
            raise SettingsError("choose some files, with --path, --regex or --paths-from")
        self.chosen = _Patterns(rules.paths, rules.regexes)
        self._excluded, self._always = _Patterns(rules.exclude), _Patterns(rules.always)
        self._moves: dict[bytes, bytes] = {}
        for old, new in rules.moves.items():
            if self._moves.setdefault(clean_path(old), clean_path(new)) != clean_path(new):
                raise SettingsError(f"{old} is moved to two places")
        self.has_chosen = False
        self.takes = lru_cache(maxsize=1 << 20)(self._takes)

    def allows(self, path: bytes) -> bool:
        return not self._excluded.match(path)

    def destination(self, path: bytes) -> bytes:
        old = next((part for part in with_parents(path) if part in self._moves), None)
        if old is None:
            return path
        moved = posixpath.join(self._moves[old], path[len(old) :].lstrip(b"/")).rstrip(b"/")
        return moved or posixpath.basename(path)

    def _takes(self, path: bytes) -> bool:
        is_chosen = self.chosen.match(path) and self.allows(path)
        self.has_chosen |= is_chosen
        return is_chosen or (self._always.match(path) and self.allows(path))
