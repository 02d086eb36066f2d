"""Handles things on disk: atomic writes, locks, caches, folders, archives and tables."""

from progsmith.store.archives import (
    debian_version,
    is_archive,
    open_compressed,
    read_archive,
    refuse_bomb,
)
from progsmith.store.cache import DiskCache
from progsmith.store.files import atomic_write
from progsmith.store.folders import walk
from progsmith.store.hashes import HashCache, digest_of
from progsmith.store.locks import exclusive
from progsmith.store.text import decode_text, encoding_of

__all__ = [
    "DiskCache",
    "HashCache",
    "atomic_write",
    "debian_version",
    "decode_text",
    "digest_of",
    "encoding_of",
    "exclusive",
    "is_archive",
    "open_compressed",
    "read_archive",
    "refuse_bomb",
    "walk",
]
