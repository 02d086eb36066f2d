"""Reads tar, zip and .deb files as streams. Nothing is ever written under a member's name."""

import bz2
import contextlib
import gzip
import importlib
import lzma
import posixpath
import re
import stat
import sys
import tarfile
import zipfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, Any, Literal, cast

from progsmith.errors import ProgsmithError, SourceError
from progsmith.store import debian

MAX_MEMBERS = 2_000_000
MAX_EXPANSION = 200
"""How many times its own size an archive may unpack to, once that is over `SMALL_BYTES`."""
SMALL_BYTES = 256 << 20

_CHUNK_BYTES = 1 << 20
_ZIP_MAGIC = (b"PK\x03\x04", b"PK\x05\x06")
_SUFFIXES = set(".tar .tgz .tbz2 .txz .gz .bz2 .xz .lzma .zst .zip .whl .deb".split())


@dataclass(frozen=True)
class ArchiveMember:
    """Describes a file or link. `chunks` can be read until the next member is asked for.

    A symlink's `target` is as written; a hard link's is the name of an earlier member.
    """

    name: str
    kind: Literal["file", "symlink", "hardlink"]
    size: int
    chunks: Iterator[bytes]
    target: str = ""


def is_archive(path: Path) -> bool:
    """Tell whether a file is an archive by its content, or claims to be one by its name."""
    head = _head(path)
    known = head.startswith((*_ZIP_MAGIC, debian.MAGIC)) or head[257:263] in (b"ustar\0", b"ustar ")
    return known or _decompressor(head) is not None or path.suffix.lower() in _SUFFIXES


def read_archive(path: Path) -> Iterator[ArchiveMember]:
    """Yield the files and links in order. A broken or unsafe archive raises SourceError."""
    with _explaining(path):
        unpacked = 0
        for count, member in enumerate(_members(path), 1):
            refuse_bomb(path, unpacked := unpacked + member.size)
            if count > MAX_MEMBERS:
                raise SourceError(f"{path} has more than {MAX_MEMBERS:,} members")
            yield _confined(member, path)


def debian_version(path: Path) -> str | None:
    """Read the version in a .deb's control file. Other archives have none."""
    if not _head(path).startswith(debian.MAGIC):
        return None
    with _explaining(path), debian.open_part(path, "control.tar") as part:
        for member in _tar_members(part, path):
            if posixpath.normpath(member.name) == "control":
                found = re.search(rb"(?m)^Version:\s*(\S+)", next(member.chunks, b""))
                return found[1].decode() if found else None
    return None


@contextlib.contextmanager
def open_compressed(path: Path) -> Iterator[IO[bytes]]:
    """Open a file that may be gzip, bzip2, xz or Zstandard. A broken one raises SourceError."""
    with _explaining(path, "broken"), path.open("rb") as file, _decompressed(file) as content:
        yield content


def refuse_bomb(path: Path, unpacked_bytes: int) -> None:
    if unpacked_bytes > SMALL_BYTES and unpacked_bytes > MAX_EXPANSION * path.stat().st_size:
        raise SourceError(
            f"{path} looks like an archive bomb: it unpacks to over {SMALL_BYTES >> 20} MiB "
            f"and {MAX_EXPANSION} times its size"
        )


def _members(path: Path) -> Iterator[ArchiveMember]:
    if _head(path).startswith(_ZIP_MAGIC):
        yield from _zip_members(path)
    elif _head(path).startswith(debian.MAGIC):
        with debian.open_part(path, "data.tar") as part:
            yield from map(_rooted, _tar_members(part, path))
    else:
        with path.open("rb") as file:
            yield from _tar_members(file, path)


def _rooted(member: ArchiveMember) -> ArchiveMember:
    """A package unpacks at the root, so an absolute link in it points inside it."""
    if member.kind != "symlink" or not member.target.startswith("/"):
        return member
    folder = posixpath.dirname(f"/{member.name}")
    return replace(member, target=posixpath.relpath(member.target, folder))


def _zip_members(path: Path) -> Iterator[ArchiveMember]:
    with zipfile.ZipFile(path) as archive:
        for info in archive.infolist():
            name = info.filename.replace("\\", "/")  # As some Windows tools write them.
            if name.endswith("/"):
                _inside(name, name, path)
                continue
            if info.flag_bits & 1:
                raise SourceError(f"{path} is encrypted; unpack it first")
            with archive.open(info) as file:
                if stat.S_ISLNK(info.external_attr >> 16):
                    yield ArchiveMember(name, "symlink", 0, iter(()), file.read(4096).decode())
                else:
                    yield ArchiveMember(name, "file", info.file_size, _chunks(file, path))


def _tar_members(packed: IO[bytes], path: Path) -> Iterator[ArchiveMember]:
    with _decompressed(packed) as file:
        stream = _TarStream(file)
        with tarfile.TarFile(fileobj=cast(IO[bytes], stream), encoding="utf-8") as archive:
            while info := archive.next():
                refuse_bomb(path, archive.offset)  # Headers count too.
                archive.members.clear()  # type: ignore[attr-defined]  # It keeps every header.
                if info.issym() or info.islnk():
                    kind: Literal["symlink", "hardlink"] = "symlink" if info.issym() else "hardlink"
                    yield ArchiveMember(info.name, kind, 0, iter(()), info.linkname)
                elif content := archive.extractfile(info):
                    yield ArchiveMember(info.name, "file", info.size, _chunks(content, path))
                else:
                    _inside(info.name, info.name, path)
        # tarfile takes a missing or garbled header for the end of the archive.
        if stream.last_read != bytes(tarfile.BLOCKSIZE):
            raise EOFError("it is cut short or garbled")
        file.read(16 * _CHUNK_BYTES)  # Past the padding lies the compressor's checksum.


class _TarStream:
    """Feeds tarfile, refuses huge headers, and keeps what was read last."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self.seek, self.tell, self.seekable = file.seek, file.tell, file.seekable
        self.last_read = b""

    def read(self, size: int) -> bytes:
        if not 0 <= size <= 16 * _CHUNK_BYTES:
            raise tarfile.ReadError("a header is too large")
        self.last_read = self._file.read(size)
        return self.last_read


def _chunks(file: IO[bytes], path: Path) -> Iterator[bytes]:
    with _explaining(path):
        while chunk := file.read(_CHUNK_BYTES):
            yield chunk


def _confined(member: ArchiveMember, path: Path) -> ArchiveMember:
    name, target = _inside(member.name, member.name, path), member.target
    if member.kind == "hardlink":
        target = _inside(target, f"{name} -> {target}", path)
    elif member.kind == "symlink":
        _inside(posixpath.join(posixpath.dirname(name), target), f"{name} -> {target}", path)
    return replace(member, name=name, target=target)


def _inside(name: str, shown: str, path: Path) -> str:
    normal = posixpath.normpath(name)
    if re.match(r"/|\.\.(/|$)|[A-Za-z]:[/\\]", normal):
        raise SourceError(f"{path}: the member {shown!r} points outside the archive")
    return normal


def _head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(tarfile.BLOCKSIZE)


def _decompressed(file: IO[bytes]) -> IO[bytes]:
    decompressor = _decompressor(file.read(tarfile.BLOCKSIZE))
    file.seek(0)
    return decompressor(file) if decompressor else file


def _decompressor(head: bytes) -> Callable[[IO[bytes]], Any] | None:
    if head.startswith(b"\x1f\x8b"):
        return gzip.open
    if re.match(rb"BZh[1-9]1AY&SY", head):
        return bz2.open
    if head.startswith((b"\xfd7zXZ\0", b"\x5d\0\0")):
        return lzma.open
    if head.startswith(b"\x28\xb5\x2f\xfd"):
        return _open_zstandard
    return None


def _open_zstandard(file: IO[bytes]) -> Any:
    package = "compression" if sys.version_info >= (3, 14) else "backports"
    return importlib.import_module(f"{package}.zstd").open(file)


@contextlib.contextmanager
def _explaining(
    path: Path, what: str = "a broken archive, or neither tar nor zip"
) -> Iterator[None]:
    try:
        yield
    except ProgsmithError:
        raise
    except Exception as error:  # Each decompressor has errors of its own, with no common base.
        raise SourceError(f"{path} is {what}: {error}") from error
