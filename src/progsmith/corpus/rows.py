"""Reads sources that are tables, with a file's text in each row."""

import posixpath
from abc import abstractmethod
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from progsmith.corpus.secrets import without_password
from progsmith.corpus.sources import Snapshot, Source
from progsmith.corpus.spool import Spool, SpoolRange
from progsmith.corpus.trees import IndexedTree
from progsmith.formats.corpus_records import FileRecord
from progsmith.languages.protocol import Rejection


@dataclass(frozen=True)
class TableRow:
    number: int
    content: bytes | Rejection
    path: str | None = None
    repository: str | None = None
    revision: str | None = None
    licence: str | None = None


class RowSource(Source):
    """Rows of one repository can include each other, so those with a path wait on disk."""

    @abstractmethod
    def rows(self) -> Iterator[TableRow]: ...

    def snapshots(self, scratch: Path) -> Iterator[Snapshot | FileRecord]:
        files: dict[tuple[str, str | None], dict[str, SpoolRange]] = defaultdict(dict)
        licences: dict[tuple[str, str | None], dict[str, str]] = defaultdict(dict)
        with closing(Spool(scratch)) as spool:
            for row in self.rows():
                label, path = self._label(row), _relative(row.path or "")
                name, group = path or f"row-{row.number}", (label, row.revision)
                if name in files.get(group, ()):
                    name = f"row-{row.number}/{name}"
                licence = {name: row.licence} if row.licence else {}
                if self.excluded(name):
                    continue
                if isinstance(row.content, Rejection):
                    yield FileRecord(label, name, "rejected", (row.content,))
                elif path:
                    files[group][name] = spool.put(row.content)
                    licences[group] |= licence
                else:
                    alone = IndexedTree({name: row.content}, bytes)
                    yield Snapshot(label, alone, [name], list, row.revision, licence, named=False)
            for (label, revision), ranges in files.items():
                tree = IndexedTree(ranges, spool.get)
                names = tree.names()
                yield Snapshot(label, tree, names, tree.names, revision, licences[label, revision])

    def _label(self, row: TableRow) -> str:
        return f"{self.label}/{without_password(row.repository)}" if row.repository else self.label


def _relative(path: str) -> str:
    return posixpath.normpath("/" + path.replace("\\", "/")).lstrip("/")
