"""Finding a corpus's files by name, outcome or cause, and its programs by hash."""

from bisect import bisect_right
from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from progsmith.corpus import Corpus, CorpusProgram, FileRecord
from progsmith.corpus.folder import FILES, PROGRAMS
from progsmith.dashboard.lines import Lines
from progsmith.dashboard.outcomes import outcome_of, rejections_of


class FileRow(NamedTuple):
    number: int
    origin: str
    revision: str | None
    outcome: str
    causes: tuple[str, ...]
    first_program: int
    programs: int
    duplicates: int
    repairs: int


@dataclass
class Cause:
    name: str
    example: FileRow
    files: Counter[str] = field(default_factory=Counter)
    """By outcome. An accepted file has lost only a part."""

    @property
    def count(self) -> int:
        return self.files.total()


class Neighbour(NamedTuple):
    program: CorpusProgram
    file: int
    place: int
    """Among that file's programs."""


class CorpusIndex:
    """Making one reads the whole corpus. It keeps no text in memory."""

    def __init__(self, corpus: Corpus) -> None:
        self.corpus = corpus
        self._files, self._programs = Lines(corpus.path / FILES), Lines(corpus.path / PROGRAMS)
        self._by_hash = {p.sha256: number for number, p in enumerate(corpus.programs())}
        self.rows: list[FileRow] = []
        first = 0
        for number, file in enumerate(corpus.files()):
            causes = tuple(dict.fromkeys(found.cause for found in rejections_of(file, corpus)))
            counts = (first, file.programs, file.duplicates, len(file.repairs))
            self.rows.append(
                FileRow(number, file.origin, file.revision, outcome_of(file), causes, *counts)
            )
            first += file.programs

    @cached_property
    def causes(self) -> list[Cause]:
        """The commonest first, and those for skipping last."""
        causes: dict[str, Cause] = {}
        for row in sorted(self.rows, key=lambda row: row.outcome != "rejected"):
            for name in row.causes:
                causes.setdefault(name, Cause(name, row)).files[row.outcome] += 1
        return sorted(causes.values(), key=lambda c: (c.example.outcome == "skipped", -c.count))

    def search(self, name: str, outcome: str, cause: str) -> list[FileRow]:
        """Skipped files can be many and dull, so they come last."""
        name = name.lower()
        found = (
            row
            for row in self.rows
            if outcome in ("", row.outcome)
            and (not cause or cause in row.causes)
            and name in row.origin.lower()
        )
        return sorted(found, key=lambda row: row.outcome == "skipped")

    def file(self, number: int) -> FileRecord:
        return self._files.record(number, FileRecord)

    def beside(self, record: FileRecord, path: str) -> int | None:
        """The number of another file of the same source."""
        return self._by_origin.get((f"{record.source}/{path}", record.revision))

    def program(self, number: int) -> CorpusProgram:
        return self._programs.record(number, CorpusProgram)

    def place_of(self, program: int) -> tuple[int, int]:
        """Its file, and its place among that file's programs."""
        file = bisect_right(self.rows, program, key=lambda row: row.first_program) - 1
        return file, program - self.rows[file].first_program

    def neighbour(self, sha256: str) -> Neighbour | None:
        if (number := self._by_hash.get(sha256)) is None:
            return None
        return Neighbour(self.program(number), *self.place_of(number))

    @cached_property
    def _by_origin(self) -> dict[tuple[str, str | None], int]:
        return {(row.origin, row.revision): row.number for row in self.rows}
