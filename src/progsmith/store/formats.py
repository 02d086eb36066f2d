"""Versioned JSON files and digests of values."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from progsmith.errors import FormatError
from progsmith.store.files import atomic_write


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
