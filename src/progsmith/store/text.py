"""Turns the bytes of a user's file into text."""

import codecs
import io

_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "latin-1")


def encoding_of(data: bytes) -> str:
    """Name the encoding of Unicode or Latin-1 text. Binary data counts as Latin-1."""
    import chardet

    found = chardet.detect(
        data, include_encodings=_ENCODINGS, no_match_encoding="latin-1", max_bytes=len(data) + 1
    )
    return found["encoding"] or "latin-1"


def decode_text(data: bytes, newline: str | None = None) -> str:
    """Decode text. As with `open`, its lines end in LF unless `newline` is ""."""
    data = data.removeprefix(codecs.BOM_UTF8)  # Editors put one before Latin-1 text too.
    return io.TextIOWrapper(io.BytesIO(data), encoding_of(data), "replace", newline).read()
