"""Mining sources: which files are candidates, and what the front end makes of each."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from progsmith.corpus.extractor import EXTRACTION, Extractor, Task
from progsmith.corpus.records import FileRecord
from progsmith.corpus.spool import Spool, Ticket
from progsmith.corpus.trees import Tree, Unreadable
from progsmith.corpus.units import SOURCE_ROOT, UnitBuilder
from progsmith.corpus.writer import Mined
from progsmith.languages.protocol import Extraction, Language, Rejection, Unit
from progsmith.progress import Progress

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class OpenSource:
    label: str
    tree: Tree
    names: Sequence[str]


@dataclass(frozen=True)
class Miner:
    """Results arrive in any order, and wait in the spool to be handed on in the files' order."""

    language: Language
    include_dirs: Sequence[Tree]
    extractor: Extractor
    spool: Spool
    progress: Progress
    whole_files: bool

    def mine(self, source: OpenSource) -> Iterator[Mined]:
        tickets: dict[int, Ticket | None] = {}

        def settle(number: int, extraction: Extraction | None) -> None:
            tickets[number] = self._set_aside(extraction) if extraction else None
            self.progress(f"Mining {source.label}", len(tickets), len(source.names))

        def units() -> Iterator[Task]:
            builder = UnitBuilder(self.language, source.tree, self.include_dirs, source.names)
            for number, name in enumerate(source.names):
                found = self._examine(source.tree, name, builder)
                if isinstance(found, Unit):
                    yield Task(number, found, f"{source.label}/{name}")
                else:
                    settle(number, found)

        for number, extraction in self.extractor.run(units()):
            settle(number, extraction)
        if not any(tickets.values()):
            logger.warning("no file in %s defines a program", source.label)
        for number, name in enumerate(source.names):
            yield self._mined(source, name, tickets[number])

    def _examine(self, tree: Tree, name: str, builder: UnitBuilder) -> Unit | Extraction | None:
        """A unit to compile, a rejection, or None for a file that is no candidate."""
        text = None
        try:
            text = tree.read(name)
            suffixes = getattr(self.language, "suffixes", ()) or ""
            if text is None or not (
                self.whole_files
                or (name.lower().endswith(suffixes) and self.language.may_hold_programs(text))
            ):
                return None
            return builder.unit(name, text)
        except Unreadable as error:
            # Without its content, only a file's name can tell that it was meant to be mined.
            if text is None and not name.lower().endswith(self.language.suffix):
                return None
            return Extraction(False, rejections=(error.rejection,))

    def _set_aside(self, extraction: Extraction) -> Ticket:
        return self.spool.put(EXTRACTION.dump_json(extraction))

    def _mined(self, source: OpenSource, name: str, ticket: Ticket | None) -> Mined:
        if ticket is None:
            return Mined(FileRecord(source.label, name, "skipped"))
        found = EXTRACTION.validate_json(self.spool.get(ticket))
        rejections = tuple(
            Rejection(rejection.cause, rejection.detail.removeprefix(f"{SOURCE_ROOT}/"))
            for rejection in found.rejections
        )
        record = FileRecord(
            source.label,
            name,
            "accepted" if found.accepted else "rejected",
            rejections,
            repairs=found.repairs,
        )
        try:
            text = source.tree.read(name)
        except Unreadable:
            text = None
        return Mined(record, text, found.programs)
