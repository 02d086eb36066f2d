"""Computes digests of values, files, folders and archives. Only what may have changed is read."""

import hashlib
import json
import os
import stat
import time
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, Self

from progsmith.errors import SourceError
from progsmith.store.archives import read_archive
from progsmith.store.cache import DiskCache
from progsmith.store.folders import Skip, walk

_ATTEMPTS = 3


def digest_of(*parts: Any) -> str:
    """Hash JSON values with SHA-256, in hex. The order of a mapping's keys does not matter."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


class HashCache:
    """Remembers each file's digest with its size, times and inode, and checks those every time.

    A file changed in the last `settle_seconds` is not remembered: within one tick of the file
    system's clock (two seconds on FAT), another edit could leave its times as they are.
    """

    def __init__(self, path: Path, algorithm: str = "sha256", *, settle_seconds: float = 2) -> None:
        self._entries = DiskCache(path)
        self._algorithm = algorithm
        self._settle_ns = settle_seconds * 1e9

    def digest(self, path: Path, skip: Skip | None = None) -> str:
        """Hash a file's bytes, or the names and contents of a folder's files.

        In a folder, a link counts by where it points; special files and empty folders do not count.
        """
        if path.is_dir():
            return self._folder_digest(path.resolve(), skip)
        return self._remembered(Path(os.path.realpath(path)), "bytes", self._read_file)

    def archive_digest(self, path: Path) -> str:
        """Hash the folder that an archive would unpack to."""
        return self._remembered(Path(os.path.realpath(path)), "archive", self._read_archive)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._entries.close()

    def _folder_digest(self, root: Path, skip: Skip | None) -> str:
        tree = {}
        for name, entry in walk(root, skip):
            try:
                if entry.is_symlink():
                    tree[name] = f"-> {os.readlink(entry)}"  # noqa: PTH115 - Path would tidy it
                elif entry.is_file():
                    tree[name] = self._remembered(Path(entry), "bytes", self._read_file)
            except (OSError, SourceError):
                tree[name] = "unreadable"
        return self._tree_digest(tree)

    def _remembered(self, path: Path, kind: str, read: Callable[[Path], str]) -> str:
        key = digest_of(self._algorithm, kind, str(path))
        entry = self._entries.get(key)
        try:
            for _ in range(_ATTEMPTS):
                now, before = time.time_ns(), _signature(path)
                if entry and entry["signature"] == before:
                    return str(entry["digest"])
                digest = read(path)
                if _signature(path) == before:
                    if now - before["ctime"] > self._settle_ns:
                        self._entries.put(key, {"signature": before, "digest": digest})
                    return digest
        except OSError as error:
            raise SourceError(f"cannot read {path}: {error.strerror}") from None
        raise SourceError(f"{path} keeps changing while it is read")

    def _read_file(self, path: Path) -> str:
        with path.open("rb") as file:
            return self._hash(iter(lambda: file.read(1 << 18), b""))

    def _read_archive(self, path: Path) -> str:
        tree = {}
        for member in read_archive(path):
            if member.kind == "file":
                tree[member.name] = self._hash(member.chunks)
            elif member.kind == "symlink":
                tree[member.name] = f"-> {member.target}"
            elif member.target in tree:
                tree[member.name] = tree[member.target]
        return self._tree_digest(tree)

    def _tree_digest(self, tree: Mapping[str, str]) -> str:
        return self._hash(os.fsencode(f"{name}\0{tree[name]}\0") for name in sorted(tree))

    def _hash(self, chunks: Iterable[bytes]) -> str:
        state = hashlib.new(self._algorithm, usedforsecurity=False)
        for chunk in chunks:
            state.update(chunk)
        return state.hexdigest()


def _signature(path: Path) -> dict[str, int]:
    status = path.stat()
    if not stat.S_ISREG(status.st_mode):
        raise SourceError(f"{path} is not a regular file")
    return {
        "size": status.st_size,
        "mtime": status.st_mtime_ns,
        "ctime": status.st_ctime_ns,
        "inode": status.st_ino,
    }
