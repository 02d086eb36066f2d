"""Turns the bytes of a user's file into text."""

import codecs
import io

_ENCODINGS = ("utf-8", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "latin-1")


def decode_text(data: bytes, newline: str | None = None) -> str:
    """Decode Unicode or Latin-1. As with `open`, lines end in LF unless `newline` is ""."""
    import chardet

    data = data.removeprefix(codecs.BOM_UTF8)
    found = chardet.detect(
        data, include_encodings=_ENCODINGS, no_match_encoding="latin-1", max_bytes=len(data) + 1
    )
    # Binary data has no encoding, and Latin-1 keeps each of its bytes.
    encoding = found["encoding"] or "latin-1"
    return io.TextIOWrapper(io.BytesIO(data), encoding, "replace", newline).read()
