"""Finding a corpus's files by name, outcome or cause, and its programs by hash."""

from bisect import bisect_right
from typing import NamedTuple

from progsmith.corpus import Corpus, CorpusProgram, FileRecord
from progsmith.corpus.folder import FILES, PROGRAMS
from progsmith.dashboard.lines import Lines


class FileRow(NamedTuple):
    number: int
    origin: str
    outcome: str
    causes: tuple[str, ...]
    first_program: int
    programs: int
    duplicates: int
    repairs: int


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
            causes = tuple(dict.fromkeys(rejection.cause for rejection in file.rejections))
            counts = (file.programs, file.duplicates, len(file.repairs))
            self.rows.append(FileRow(number, file.origin, file.outcome, causes, first, *counts))
            first += file.programs

    def search(self, name: str, outcome: str, cause: str) -> list[FileRow]:
        """Files that were no candidates are many and dull, so they have to be asked for."""
        name, outcomes = name.lower(), (outcome,) if outcome else ("accepted", "rejected")
        return [
            row
            for row in self.rows
            if (cause in row.causes if cause else True)
            and (row.outcome in outcomes or (bool(name or cause) and not outcome))
            and name in row.origin.lower()
        ]

    def file(self, number: int) -> FileRecord:
        return self._files.record(number, FileRecord)

    def program(self, number: int) -> CorpusProgram:
        return self._programs.record(number, CorpusProgram)

    def neighbour(self, sha256: str) -> Neighbour | None:
        if (number := self._by_hash.get(sha256)) is None:
            return None
        file = bisect_right(self.rows, number, key=lambda row: row.first_program) - 1
        return Neighbour(self.program(number), file, number - self.rows[file].first_program)
