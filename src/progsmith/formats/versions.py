"""What all stored formats share: the version check, versioned JSON, and parsing into records."""

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from progsmith.errors import FormatError
from progsmith.store import atomic_write
from progsmith.store.files import head_contains

Record = TypeVar("Record")
_adapter = cache(TypeAdapter)


class NewerFormat(FormatError):
    """A later release wrote the file. It is probably whole, so it must not be replaced."""


def check_version(found: object, newest: int, origin: object) -> None:
    """Refuse a version that is missing, or is later than the newest that this release reads."""
    if not isinstance(found, int):
        raise FormatError(f"{origin} is damaged: it has no version")
    if found > newest:
        raise NewerFormat(
            f"{origin} is of a newer format (version {found}) than this progsmith reads "
            f"(version {newest}); upgrade progsmith"
        )


def parse(kind: type[Record], content: Any, origin: object) -> Record:
    """Turn a JSON value, or the bytes of one, into a record of the given type."""
    adapter = _adapter(kind)  # type: ignore[arg-type]
    check = adapter.validate_json if isinstance(content, bytes) else adapter.validate_python
    try:
        return check(content)
    except ValidationError as error:
        problem = error.errors()[0]
        detail = f"{'.'.join(map(str, problem['loc']))} {problem['msg']}".strip()
        raise FormatError(f"{origin} is damaged: {detail}") from None


@dataclass(frozen=True)
class JsonFormat:
    """A file of this format holds one JSON object, whose first keys are "format" and "version"."""

    name: str
    version: int

    def write(self, path: Path, content: Mapping[str, Any]) -> None:
        content = {"format": self.name, "version": self.version, **content}
        text = json.dumps(content, indent=2, default=os.fspath)
        with atomic_write(path) as temporary:
            temporary.write_text(text + "\n", encoding="utf-8")

    def read(self, path: Path) -> dict[str, Any]:
        """Return the content that `write` was given, in this release or an earlier one."""
        try:
            if not path.is_file():
                raise FormatError(f"{path} is missing")
            content = json.loads(path.read_bytes())
        except OSError as error:
            raise FormatError(f"cannot read {path}: {error.strerror}") from None
        except (ValueError, RecursionError) as error:
            raise FormatError(f"{path} is damaged: {error}") from None
        if not isinstance(content, dict) or content.pop("format", None) != self.name:
            raise FormatError(f"{path} is not a {self.name} file")
        check_version(content.pop("version", None), self.version, path)
        return content

    def load(self, path: Path, kind: type[Record]) -> Record:
        return parse(kind, self.read(path), path)

    def is_named_in(self, path: Path) -> bool:
        """Tell a file of this format, even a damaged or newer one, from anybody else's."""
        return head_contains(path, json.dumps(self.name).encode())
