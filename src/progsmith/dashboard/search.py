"""Sorts and filters a folder's samples by a few columns of its manifest."""

from collections.abc import Container
from dataclasses import dataclass, field

import msgspec

from progsmith.formats.line_index import LineIndex

ORDERS = {
    "first": "First written",
    "last": "Last written",
    "similar": "Most like the corpus",
    "novel": "Least like the corpus",
    "large": "Largest",
    "small": "Smallest",
}
_LINES_PER_READ = 2000


class _Nearest(msgspec.Struct):
    similarity: float = 0


class _Line(msgspec.Struct):
    """Most of a line is its contract, which msgspec skips several times as fast as pydantic."""

    file: str
    tokens: int | None = None
    nearest: _Nearest | None = None
    outcome: str | None = None


_parse = msgspec.json.Decoder(_Line).decode


@dataclass(frozen=True)
class ManifestColumns:
    files: list[str] = field(default_factory=list)
    sizes: list[int] = field(default_factory=list)
    similarities: list[float] = field(default_factory=list)
    outcomes: dict[str, str] = field(default_factory=dict)

    def numbers(self, order: str, among: Container[str] | None) -> list[int]:
        """List the samples in one of `ORDERS`: all, or those of some files."""
        numbers = [n for n, file in enumerate(self.files) if among is None or file in among]
        if order in ("similar", "novel"):
            numbers.sort(key=self.similarities.__getitem__, reverse=order == "similar")
        elif order in ("large", "small"):
            numbers.sort(key=self.sizes.__getitem__, reverse=order == "large")
        return numbers[::-1] if order == "last" else numbers


def read_columns(manifest: LineIndex) -> ManifestColumns:
    columns, numbers = ManifestColumns(), range(len(manifest))
    for start in numbers[::_LINES_PER_READ]:
        for text in manifest.read(numbers[start : start + _LINES_PER_READ]):
            try:
                line = _parse(text)
            except (msgspec.DecodeError, ValueError, RecursionError):  # Its own card says why.
                line = _Line("")
            columns.files.append(line.file)
            columns.sizes.append(line.tokens or 0)
            columns.similarities.append(line.nearest.similarity if line.nearest else 0)
            if line.outcome:
                columns.outcomes[line.file] = line.outcome
    return columns
