"""Keeping things on disk safely: atomic writes, versioned JSON, locks and digests."""

from progsmith.store.files import atomic_write, exclusive
from progsmith.store.formats import decode_text, digest_of, read_json, write_json

__all__ = ["atomic_write", "decode_text", "digest_of", "exclusive", "read_json", "write_json"]
