"""Folders and archives behind one face: files by name, and nothing outside them."""

import fnmatch
import os
import posixpath
import re
import stat
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Generic, Protocol, TypeVar

from progsmith.corpus.spool import Spool, Ticket
from progsmith.languages.protocol import Rejection
from progsmith.store import decode_text, digest_of, read_archive

MAX_FILE_BYTES = 8 << 20
_SNIFFED_BYTES = 8192
_MAX_LINKS = 40
_DOS_END_OF_FILE = "\x1a"
_NEVER_SOURCE = (".git", ".hg", ".svn")
Entry = TypeVar("Entry")


class Unreadable(Exception):
    """One file cannot be used. The build goes on."""

    def __init__(self, cause: str, detail: str = "") -> None:
        super().__init__(cause, detail)
        self.rejection = Rejection(cause, detail)


class Tree(Protocol):
    def read(self, name: str) -> str | None:
        """A file's text; None if it is binary or there is no such file. May raise Unreadable.

        As on Windows, a name in other letter case will do.
        """


def read_or_none(tree: Tree, name: str) -> str | None:
    """Read a file that the build can do without, so that an unreadable one counts as missing."""
    try:
        return tree.read(name)
    except Unreadable:
        return None


class Globs:
    """Globs that match any run of whole parts of a path, in any letter case."""

    def __init__(self, globs: Sequence[str]) -> None:
        tidy = [glob.removeprefix("./").removeprefix("**/").strip("/") for glob in globs]
        tidy += [glob.replace("/**/", "/") for glob in tidy if "/**/" in glob]
        patterns = (fnmatch.translate(f"*/{glob}/*") for glob in tidy)
        self._pattern = re.compile("|".join(patterns), re.IGNORECASE)

    def __call__(self, name: str) -> bool:
        """With no globs, every name matches."""
        return self._pattern.match(f"/{name}/") is not None


class Exclusions(Globs):
    """They take in version control's folders."""

    def __init__(self, globs: Sequence[str]) -> None:
        super().__init__([*globs, *_NEVER_SOURCE])


class Folder:
    """A folder on disk. Links are followed only while they stay inside it."""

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
                return _text(_unless_binary(iter(lambda: file.read(1 << 16), b"")))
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


class WatchedFolder(Folder):
    """A folder too wide to hash whole. It notes what was found, or not, under each name asked."""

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


class Index(Generic[Entry]):
    """The names in an archive or a commit, with what is stored under each and where links lead."""

    def __init__(self, files: Mapping[str, Entry], links: Mapping[str, str]) -> None:
        self._files = files
        self._links = links
        self._by_lower_case = {name.lower(): name for name in self.names()}

    def names(self) -> list[str]:
        return sorted(self._files)

    def find(self, name: str) -> Entry | None:
        name = self._resolve(name)
        if name not in self._files:
            name = self._by_lower_case.get(name.lower(), name)
        return self._files.get(name)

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


@dataclass(frozen=True)
class Spooled:
    """Files that were set aside in a spool, to be read in any order."""

    index: Index[Ticket]
    spool: Spool

    def names(self) -> list[str]:
        return self.index.names()

    def read(self, name: str) -> str | None:
        ticket = self.index.find(name)
        return as_text(self.spool.get(ticket)) if ticket else None


@dataclass(frozen=True)
class Text:
    """One file on its own."""

    name: str
    content: bytes

    def read(self, name: str) -> str | None:
        return as_text(self.content) if name == self.name else None


def unpack(archive: Path, excluded: Exclusions, spool: Spool) -> Spooled:
    files: dict[str, Ticket] = {}
    links: dict[str, str] = {}
    binary = spool.put(b"\0\0\0")  # Stands for all that cannot be read as text.
    for member in read_archive(archive):
        if excluded(member.name):
            continue
        links.pop(member.name, None)  # Of two members with one name, the last counts.
        files[member.name] = binary
        if member.kind == "symlink":
            links[member.name] = member.target
        elif member.kind == "hardlink":
            files[member.name] = files.get(member.target, binary)
        elif (data := _unless_binary(member.chunks)) is not None:
            files[member.name] = spool.put(data)
    return Spooled(Index(files, links), spool)


def as_text(data: bytes) -> str | None:
    """None if it is binary. Unreadable if it is too large."""
    return None if _is_binary(data) else _text(data)


def _names_by_lower_case(folder: Path) -> dict[str, str]:
    return {path.name.lower(): path.name for path in sorted(folder.iterdir())}


def _unless_binary(chunks: Iterable[bytes]) -> bytes | None:
    """The content, cut off soon after the size limit."""
    data = bytearray()
    for chunk in chunks:
        if not data and _is_binary(chunk):
            return None
        data += chunk
        if len(data) > MAX_FILE_BYTES:
            break
    return bytes(data)


def _is_binary(start: bytes) -> bool:
    # Source that was dumped from a C string often ends in a NUL.
    sniffed = start[:_SNIFFED_BYTES]
    return b"\0" in sniffed and "\0" in decode_text(sniffed).removesuffix("\0")


def _text(data: bytes | None) -> str | None:
    if data is None:
        return None
    if len(data) > MAX_FILE_BYTES:
        raise Unreadable("file too large", f"more than {MAX_FILE_BYTES >> 20} MiB")
    return decode_text(data).removesuffix("\0").rstrip(_DOS_END_OF_FILE)
