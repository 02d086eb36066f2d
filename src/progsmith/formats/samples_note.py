"""Samples lie outside the work directory, which keeps a note of each folder that holds some."""

from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel

from progsmith.formats.versions import JsonFormat
from progsmith.store import digest_of
from progsmith.store.folders import children

_FORMAT = JsonFormat("progsmith samples", 1)


class SamplesNote(BaseModel):
    """Says where a folder of samples is, and what it came from."""

    folder: Path
    language: str | None = None
    run: str | None = None
    corpus: str | None = None
    sampling: dict[str, Any] = {}
    """The sampling settings that differ from their defaults."""

    @property
    def id(self) -> str:
        return digest_of(str(self.folder))[:16]

    def write(self, work_dir: Path) -> None:
        _FORMAT.write(work_dir / "samples" / f"{self.id}.json", self.model_dump())

    @classmethod
    def read(cls, path: Path) -> Self:
        return _FORMAT.load(path, cls)


def find_notes(work_dir: Path) -> list[Path]:
    return list(filter(_FORMAT.is_named_in, children(work_dir / "samples", r"[0-9a-f]{16}\.json")))
