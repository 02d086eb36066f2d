"""Versioned JSON files, digests of values, and text as people save it."""

import codecs
import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from progsmith.errors import FormatError
from progsmith.store.files import atomic_write

# UTF-32 comes first, as its little-endian mark starts with that of UTF-16.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8-sig",
}


def write_json(path: Path, format_name: str, version: int, content: Mapping[str, Any]) -> None:
    """Write a JSON object atomically, with the keys "format" and "version" added."""
    if "format" in content or "version" in content:
        raise ValueError('the keys "format" and "version" are reserved')
    text = json.dumps({"format": format_name, "version": version, **content}, indent=2)
    with atomic_write(path) as temporary:
        temporary.write_text(text + "\n", encoding="utf-8")


def read_json(path: Path, format_name: str, version: int) -> dict[str, Any]:
    """The content that `write_json` was given, if it is of this format and no newer."""
    try:
        if not path.is_file():
            raise FormatError(f"{path} is missing")
        content = json.loads(path.read_bytes())
    except OSError as error:
        raise FormatError(f"cannot read {path}: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise FormatError(f"{path} is damaged: {error}") from None
    if not isinstance(content, dict) or content.pop("format", None) != format_name:
        raise FormatError(f"{path} is not a {format_name} file")
    found = content.pop("version", None)
    if not isinstance(found, int):
        raise FormatError(f"{path} is damaged: it has no version")
    if found > version:
        raise FormatError(
            f"{path} is of a newer format (version {found}) than this progsmith reads "
            f"(version {version}); upgrade progsmith"
        )
    return content


def digest_of(*parts: Any) -> str:
    """The SHA-256 of JSON values, in hex. The order of a mapping's keys does not matter."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


def decode_text(data: bytes) -> str:
    """Decode by the byte order mark, else as UTF-8, else as Latin-1. Lines end in "\\n".

    Binary data comes out as text that holds NUL characters.
    """
    if encoding := _wide_or_marked_encoding(data):
        text = data.decode(encoding, errors="replace")
    else:
        try:
            text = data.decode("utf-8")
        except UnicodeDecodeError:
            text = data.decode("latin-1")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _wide_or_marked_encoding(data: bytes) -> str | None:
    for mark, encoding in _MARKS.items():
        if data.startswith(mark):
            return encoding
    # Source code starts in ASCII, so in UTF-16 without a mark every other byte is zero.
    even, odd = data[0:8:2], data[1:8:2]
    if odd == bytes(4) and 0 not in even:
        return "utf-16-le"
    if even == bytes(4) and 0 not in odd:
        return "utf-16-be"
    return None
