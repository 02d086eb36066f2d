"""Reads and checks the fields of a config's messages, with errors that name the line."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NoReturn

from progsmith.clgen.positions import FieldPath, TextPosition, numbered
from progsmith.errors import SettingsError

logger = logging.getLogger(__name__)

MICROS = 1_000_000


class DataMissing(SettingsError):
    """The config is sound, but the corpus or model that it names is not on this machine."""


@dataclass(frozen=True)
class Message:
    proto: Any
    file: Path
    positions: Mapping[FieldPath, TextPosition]
    path: FieldPath = ()
    needs_data: bool = True
    """Whether the corpus or model that the config names must be on this machine."""

    @property
    def kind(self) -> str:
        return str(self.proto.DESCRIPTOR.name)

    def has(self, name: str) -> bool:
        return bool(self.proto.HasField(name))

    def value(self, name: str, older_default: Any = None) -> Any:
        """Read a required field. If older configs lack it, warn and use `older_default`."""
        if self.has(name):
            value = getattr(self.proto, name)
            return self.fail(name, "is not UTF-8") if isinstance(value, bytes) else value
        if older_default is None:
            self.fail(name, "is required")
        self.warn(name, f"is missing, as in older configs; using {older_default!r}")
        return older_default

    def number(
        self, name: str, least: float, most: float = 2**31, older_default: Any = None
    ) -> Any:
        if not least <= (number := self.value(name, older_default)) <= most:
            limit = f"at most {most}" if number > most else f"at least {least}"
            self.fail(name, f"is {number}, but must be {limit}")
        return number

    def fraction(self, name: str, older_default: int | None = None) -> float:
        """Read a field that counts millionths and must stay below 1."""
        return float(self.number(name, 0, MICROS - 1, older_default) / MICROS)

    def text(self, name: str) -> str:
        return str(self.value(name) or self.fail(name, "must not be empty"))

    def texts(self, name: str) -> list[str]:
        texts = list(getattr(self.proto, name))
        return self.fail(name, "is not UTF-8") if bytes in map(type, texts) else texts

    def path_text(self, name: str) -> str:
        text = self.text(name)
        return self.fail(name, "must not hold a NUL") if "\0" in text else text

    def child(self, name: str) -> "Message":
        return replace(self, proto=self.value(name), path=(*self.path, name))

    def children(self, name: str) -> list["Message"]:
        return [
            replace(self, proto=proto, path=(*self.path, numbered(name, index)))
            for index, proto in enumerate(getattr(self.proto, name))
        ]

    def choice(self, oneof: str) -> str:
        """Return the name of the field of a oneof that is set."""
        fields = self.proto.DESCRIPTOR.oneofs_by_name[oneof].fields
        names = ", ".join(field.name for field in fields if field.number < 900)
        return str(self.proto.WhichOneof(oneof) or self.fail("", f"needs one of {names}"))

    def warn(self, name: str, message: str) -> None:
        logger.warning("%s %s", self._where(name), message)

    def fail(self, name: str, message: str) -> NoReturn:
        raise SettingsError(f"{self._where(name)} {message}")

    def lacks_data(self, name: str, message: str) -> None:
        if self.needs_data:
            raise DataMissing(f"{self._where(name)} {message}")
        self.warn(name, message)

    def _where(self, name: str) -> str:
        """Name a field with its line. A missing field gets the line of its message."""
        path = (*self.path, name) if name else self.path
        known = (self.positions.get(path[:length]) for length in range(len(path), 0, -1))
        line = next((f":{place.line}" for place in known if place), ":1" if self.positions else "")
        return f"{self.file}{line}: {'.'.join(path) or 'the config'}"
