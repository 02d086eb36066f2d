"""Finds a corpus's files by name, outcome or cause, and its programs by hash."""

from bisect import bisect_right
from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from progsmith.dashboard.outcomes import outcome_of, rejections_of
from progsmith.formats.corpus import Corpus, NumberedRecords
from progsmith.formats.corpus_records import CorpusProgram, FileRecord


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
    """Counts the files by outcome. An accepted file has lost only a part."""

    @property
    def count(self) -> int:
        return self.files.total()


class Neighbour(NamedTuple):
    program: CorpusProgram
    file: int
    place: int
    """Its position among that file's programs."""


class CorpusIndex(NumberedRecords):
    """Making one reads the whole corpus. It keeps no text in memory."""

    def __init__(self, corpus: Corpus) -> None:
        super().__init__(corpus)
        self.corpus = corpus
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
        """The commonest cause comes first, and the causes of skipping come last."""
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

    def beside(self, record: FileRecord, path: str) -> int | None:
        """Find the number of another file of the same source."""
        return self._by_origin.get((f"{record.source}/{path}", record.revision))

    def place_of(self, program: int) -> tuple[int, int]:
        """Find a program's file, and its position among that file's programs."""
        file = bisect_right(self.rows, program, key=lambda row: row.first_program) - 1
        return file, program - self.rows[file].first_program

    def neighbour(self, sha256: str) -> Neighbour | None:
        if (number := self._by_hash.get(sha256)) is None:
            return None
        return Neighbour(self.program(number), *self.place_of(number))

    @cached_property
    def _by_origin(self) -> dict[tuple[str, str | None], int]:
        return {(row.origin, row.revision): row.number for row in self.rows}
