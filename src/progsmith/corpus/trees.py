"""Reads the files of a folder, an archive or a commit by name, and nothing outside them."""

import fnmatch
import os
import posixpath
import re
import stat
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Generic, Protocol, TypeVar

from progsmith.corpus.spool import Spool, SpoolRange
from progsmith.languages.protocol import Rejection
from progsmith.store import decode_text, digest_of, read_archive

MAX_FILE_BYTES = 8 << 20
_SNIFFED_BYTES = 8192
_MAX_LINKS = 40
_DOS_END_OF_FILE = "\x1a"
_BINARY = b"\0\0\0"  # It stands for all that cannot be read as text.
_NEVER_SOURCE = (".git", ".hg", ".svn")
Entry = TypeVar("Entry")


class Unreadable(Exception):
    """One file cannot be used. The build goes on."""

    def __init__(self, cause: str, detail: str = "") -> None:
        super().__init__(cause, detail)
        self.rejection = Rejection(cause, detail)


class FileTree(Protocol):
    def read(self, name: str) -> str | None:
        """Return a file's text, or None if it is binary or missing. May raise Unreadable.

        As on Windows, a name in other letter case will do.
        """


def read_or_none(tree: FileTree, name: str) -> str | None:
    """Read a file that the build can do without, so that an unreadable one counts as missing."""
    try:
        return tree.read(name)
    except Unreadable:
        return None


class Globs:
    """Matches globs against any run of whole parts of a path, in any letter case."""

    def __init__(self, globs: Sequence[str]) -> None:
        tidy = [glob.removeprefix("./").removeprefix("**/").strip("/") for glob in globs]
        tidy += [glob.replace("/**/", "/") for glob in tidy if "/**/" in glob]
        patterns = (fnmatch.translate(f"*/{glob}/*") for glob in tidy)
        self._pattern = re.compile("|".join(patterns), re.IGNORECASE)

    def __call__(self, name: str) -> bool:
        """With no globs, every name matches."""
        return self._pattern.match(f"/{name}/") is not None


class Exclusions(Globs):
    """Matches the user's globs, and the folders of version control."""

    def __init__(self, globs: Sequence[str]) -> None:
        super().__init__([*globs, *_NEVER_SOURCE])


class FolderTree:
    """Reads a folder on disk, following links only while they stay inside it."""

    def __init__(self, root: Path, excluded: Exclusions) -> None:
        self.root = root.resolve()
        self._excluded = excluded
        self._listing = lru_cache(maxsize=256)(_names_by_lower_case)

    def read(self, name: str) -> str | None:
        try:
            path = Path(os.path.realpath(self._find(name), strict=True))
            if not path.is_relative_to(self.root):
                raise Unreadable("link that leads out of the source")
            if self._excluded(name) or self._excluded(path.relative_to(self.root).as_posix()):
                return None
            if not stat.S_ISREG(path.stat().st_mode):
                raise Unreadable("not a regular file")
            with path.open("rb") as file:
                return as_text(_enough_of(iter(lambda: file.read(1 << 16), b"")))
        except (FileNotFoundError, NotADirectoryError, ValueError):
            return None
        except OSError as error:
            raise Unreadable("unreadable file", error.strerror or "") from None

    def _find(self, name: str) -> Path:
        path = self.root
        for part in name.split("/"):
            exists = os.path.lexists(path / part)
            path /= part if exists else self._listing(path).get(part.lower(), part)
        return path


class WatchedFolder(FolderTree):
    """Notes what was found under each name asked for, in a folder too large to hash whole."""

    def __init__(self, root: Path, excluded: Exclusions) -> None:
        super().__init__(root, excluded)
        self.seen: dict[str, str] = {}

    def read(self, name: str) -> str | None:
        try:
            text = super().read(name)
        except Unreadable as error:
            self.seen.setdefault(name, error.rejection.cause)
            raise
        self.seen.setdefault(name, digest_of(text))
        return text

    def still_holds(self, seen: Mapping[str, str]) -> bool:
        for name in seen:
            read_or_none(self, name)
        return self.seen == seen


class IndexedTree(Generic[Entry]):
    """Reads the files of an archive, a table or a commit. `load` fetches an entry's content."""

    def __init__(
        self,
        files: Mapping[str, Entry],
        load: Callable[[Entry], bytes],
        links: Mapping[str, str] | None = None,
    ) -> None:
        self._files, self._load, self._links = files, load, links or {}
        self._by_lower_case = {name.lower(): name for name in self.names()}

    def names(self) -> list[str]:
        return sorted(self._files)

    def read(self, name: str) -> str | None:
        name = self._resolve(name)
        if name not in self._files:
            name = self._by_lower_case.get(name.lower(), name)
        return as_text(self._load(self._files[name])) if name in self._files else None

    def _resolve(self, name: str) -> str:
        for _ in range(_MAX_LINKS):
            parts = name.split("/")
            for end in range(1, len(parts) + 1):
                if target := self._links.get("/".join(parts[:end])):
                    name = posixpath.normpath("/".join([*parts[: end - 1], target, *parts[end:]]))
                    break
            else:
                return name
        raise Unreadable("unreadable file", "Too many levels of symbolic links")


def unpack(archive: Path, excluded: Exclusions, spool: Spool) -> IndexedTree[SpoolRange]:
    files: dict[str, SpoolRange] = {}
    links: dict[str, str] = {}
    binary = spool.put(_BINARY)
    for member in read_archive(archive):
        if excluded(member.name):
            continue
        links.pop(member.name, None)  # Of two members with one name, the last counts.
        files[member.name] = binary
        if member.kind == "symlink":
            links[member.name] = member.target
        elif member.kind == "hardlink":
            files[member.name] = files.get(member.target, binary)
        else:
            files[member.name] = spool.put(_enough_of(member.chunks))
    return IndexedTree(files, spool.get, links)


def as_text(data: bytes) -> str | None:
    """Decode a file, or return None if it is binary. Raises Unreadable if it is too large."""
    if _is_binary(data):
        return None
    if len(data) > MAX_FILE_BYTES:
        raise Unreadable("file too large", f"more than {MAX_FILE_BYTES >> 20} MiB")
    return decode_text(data).removesuffix("\0").rstrip(_DOS_END_OF_FILE)


def _names_by_lower_case(folder: Path) -> dict[str, str]:
    return {path.name.lower(): path.name for path in sorted(folder.iterdir())}


def _enough_of(chunks: Iterable[bytes]) -> bytes:
    """Join a file's chunks, but stop as soon as it proves to be binary or too large."""
    data = bytearray()
    for chunk in chunks:
        if not data and _is_binary(chunk):
            return _BINARY
        data += chunk
        if len(data) > MAX_FILE_BYTES:
            break
    return bytes(data)


def _is_binary(start: bytes) -> bool:
    # Source that was dumped from a C string often ends in a NUL.
    sniffed = start[:_SNIFFED_BYTES]
    return b"\0" in sniffed and "\0" in decode_text(sniffed).removesuffix("\0")
